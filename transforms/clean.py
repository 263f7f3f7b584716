"""Articles to fewer and cleaner articles."""

from collections.abc import Iterator

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.building.assets import Deferred, Staged
from corpusmill.curating.cleaner import Cleaner, Folding
from corpusmill.curating.options import CleanPolicy
from corpusmill.flags import check_choice
from corpusmill.settings import Script
from corpusmill.tokens.tokenizer import Tokenizer
from transforms.step import Step


class CleanArticles(Step):
    """With a `tokenizer`, `normalize` also does at once what `FoldCharacters` does."""

    def __init__(
        self, policy: CleanPolicy, tokenizer: Tokenizer | Staged[Tokenizer] | None = None
    ) -> None:
        super().__init__()
        self._policy, self._clean = policy, Deferred(Cleaner, policy)
        self._fold = (
            Deferred(Folding, tokenizer, policy.script) if policy.normalize and tokenizer else None
        )

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        batch = self._clean(batch)
        yield self._fold(batch) if self._fold else batch


class FoldCharacters(Step):
    """Replaces each character that the tokenizer lacks by a plainer one that it has.

    After `HoldOut`, it leaves the tokenizer no say in which articles are kept or held out.
    """

    def __init__(
        self, tokenizer: Tokenizer | Staged[Tokenizer], script: Script | None = None
    ) -> None:
        super().__init__()
        check_choice("script", script, Script)
        self._fold = Deferred(Folding, tokenizer, script)

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield self._fold(batch)
