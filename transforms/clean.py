"""Articles to fewer and cleaner articles."""

from collections.abc import Iterator

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.curating.cleaner import Cleaner
from corpusmill.dataset.briefing import Staged
from corpusmill.settings import CleanPolicy
from corpusmill.text.articles import Articles
from corpusmill.tokens.tokenizer import Tokenizer
from transforms.step import Collection, Transform


class CleanArticles(Transform):
    """With a `tokenizer`, `normalize` also folds the characters that it lacks to ones it has."""

    def __init__(
        self, policy: CleanPolicy, tokenizer: Tokenizer | Staged[Tokenizer] | None = None
    ) -> None:
        super().__init__()
        self._clean = _Clean(policy, tokenizer)

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.ParDo(self._clean)


class _Clean(beam.DoFn):
    def __init__(
        self, policy: CleanPolicy, tokenizer: Tokenizer | Staged[Tokenizer] | None
    ) -> None:
        self._policy, self._tokenizer = policy, tokenizer
        self._cleaner: Cleaner | None = None

    def process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        if self._cleaner is None:
            given = self._tokenizer
            self._cleaner = Cleaner(
                self._policy, given.load() if isinstance(given, Staged) else given
            )
        yield self._cleaner(batch)
