"""Gathering a unit's articles into batches, and counting every one of them."""

from collections.abc import Iterable
from dataclasses import replace

from corpusmill.batch import Batch, Ledger, Reject
from corpusmill.text.articles import Articles

# Masks depend on where batches end, so changing these changes the bytes of a dataset.
_BATCH_CHARACTERS = 400_000
_BATCH_ARTICLES = 20_000


class Batcher:
    """Makes the children of `unit`, an otherwise empty batch that stands for the whole unit."""

    def __init__(self, unit: Batch[None], *, keep_empty: bool = False) -> None:
        self._unit, self._keep_empty = unit, keep_empty
        self._index = 0
        self._start_batch()

    def _start_batch(self) -> None:
        self._texts: list[str] = []
        self._characters = self._empty = 0
        self.ledger = Ledger()

    def fill(self, articles: Iterable[str | Reject]) -> bool:
        """Take articles until the batch is full. False if they ran out first."""
        texts, rejects = self._texts, self.ledger.rejects
        for article in articles:
            if isinstance(article, Reject):
                rejects.append(article)
            elif article and not article.isspace():
                texts.append(article)
                self._characters += len(article)
            else:
                self._empty += 1
                if self._keep_empty:
                    texts.append("")
            if (
                self._characters >= _BATCH_CHARACTERS
                or len(texts) + len(rejects) >= _BATCH_ARTICLES
            ):
                return True
        return False

    def take(self, *, last: bool) -> Batch[Articles]:
        articles, ledger = Articles.from_texts(self._texts), self.ledger
        used = len(articles) - (self._empty if self._keep_empty else 0)
        read = used + self._empty + len(ledger.rejects)
        ledger.count_reading(read, used, self._characters, len(articles.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(articles)
        self._index += 1
        self._start_batch()
        return batch
