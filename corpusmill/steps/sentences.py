"""Articles to sentences."""

from dataclasses import dataclass

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.settings import Compat, SentenceRules
from corpusmill.steps.step import Step
from corpusmill.text.sentences import CUTTERS, Sentences


@dataclass(frozen=True, kw_only=True)
class CutSentences(Step):
    """Finds where sentences end. Only bert4keras's rules drop text, and they count it."""

    compat: Compat | None = None
    rules: SentenceRules | None = None

    def process(self, batch: Batch[Articles], _: None) -> Batch[Sentences]:
        sentences = CUTTERS[self.rules or self.compat or "default"](batch.data)
        batch = batch.noting(sentence_rules=self.rules) if self.rules else batch
        dropped = len(batch.data.codes) - len(sentences.articles.codes)
        counts = {"sentences": len(sentences.offsets) - 1, "characters_dropped": dropped}
        return batch.holding(sentences, counts).noting(compat=self.compat)
