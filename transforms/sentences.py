"""Articles to sentences."""

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.settings import Compat, SentenceRules, check_choice
from corpusmill.text.articles import Articles
from corpusmill.text.sentences import CUTTERS, Sentences
from transforms.step import Collection, Transform


class CutSentences(Transform):
    """Finds where sentences end. Only bert4keras's rules drop text, and they count it."""

    def __init__(self, *, compat: Compat | None = None, rules: SentenceRules | None = None) -> None:
        super().__init__()
        check_choice("compat", compat, Compat)
        check_choice("rules", rules, SentenceRules)
        self._compat, self._rules = compat, rules

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.Map(_cut, self._compat, self._rules)


def _cut(
    batch: Batch[Articles], compat: Compat | None, rules: SentenceRules | None
) -> Batch[Sentences]:
    sentences = CUTTERS[rules or compat or "default"](batch.data)
    batch = batch.noting(sentence_rules=rules) if rules else batch
    dropped = len(batch.data.codes) - len(sentences.articles.codes)
    counts = {"sentences": len(sentences.offsets) - 1, "characters_dropped": dropped}
    return batch.holding(sentences, counts).noting(compat=compat)
