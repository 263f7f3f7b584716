"""The part of --normalize that depends on the tokenizer."""

from dataclasses import dataclass
from typing import Any

from corpusmill.batch import Batch
from corpusmill.curating.folding import Folder
from corpusmill.settings import Script
from corpusmill.steps.step import Step
from corpusmill.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class FoldCharacters(Step):
    """Replaces each character that the tokenizer lacks by a plainer one that it has.

    After `HoldOut`, it leaves the tokenizer no say in which articles are kept or held out.
    """

    script: Script | None = None

    def prepare(self, _: None, tokenizer: Tokenizer) -> Folder:
        return Folder(tokenizer, self.script)

    def process(self, batch: Batch[Any], fold: Folder) -> Batch[Any]:
        return batch.rewriting(fold(batch.data.parts), "articles_folded")
