"""Articles to sentences."""

from collections.abc import Iterator

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.flags import check_choice
from corpusmill.settings import Compat, SentenceRules
from corpusmill.text.sentences import CUTTERS, Sentences
from transforms.step import Step


class CutSentences(Step):
    """Finds where sentences end. Only bert4keras's rules drop text, and they count it."""

    def __init__(self, *, compat: Compat | None = None, rules: SentenceRules | None = None) -> None:
        super().__init__()
        check_choice("compat", compat, Compat)
        check_choice("rules", rules, SentenceRules)
        self._compat, self._rules = compat, rules

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Sentences]]:
        sentences = CUTTERS[self._rules or self._compat or "default"](batch.data)
        batch = batch.noting(sentence_rules=self._rules) if self._rules else batch
        dropped = len(batch.data.codes) - len(sentences.articles.codes)
        counts = {"sentences": len(sentences.offsets) - 1, "characters_dropped": dropped}
        yield batch.holding(sentences, counts).noting(compat=self._compat)
