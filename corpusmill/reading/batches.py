"""Gathering a unit's articles into batches, and counting every one of them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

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
        self._left_over: list[Articles] = []  # of those that came together and did not all fit
        self._start_batch()

    def _start_batch(self) -> None:
        self._parts: list[Articles] = []
        self._texts: list[str] = []  # that follow the parts
        self._characters = self._empty = self._places = 0
        self.ledger = Ledger()

    def fill(self, articles: Iterable[Articles | str | Reject]) -> bool:
        """Take articles until the batch is full. False if they ran out first."""
        waiting, self._left_over = self._left_over, []
        for article in chain(waiting, articles):
            if isinstance(article, Articles):
                self._add_many(article)
            elif isinstance(article, Reject):
                self.ledger.rejects.append(article)
                self._places += 1
            elif article and not article.isspace():
                self._texts.append(article)
                self._characters += len(article)
                self._places += 1
            else:
                self._empty += 1
                if self._keep_empty:
                    self._texts.append("")
                    self._places += 1
            if self._characters >= _BATCH_CHARACTERS or self._places >= _BATCH_ARTICLES:
                return True
        return False

    def _add_many(self, articles: Articles) -> None:
        """As many as would have been taken one by one. None of them is empty."""
        characters, places = _BATCH_CHARACTERS - self._characters, _BATCH_ARTICLES - self._places
        if len(articles.codes) >= characters or len(articles) > places:
            taken = min(int(articles.offsets.searchsorted(characters)), places)
            self._left_over = [articles.between(taken, len(articles))]
            articles = articles.between(0, taken)
        self._close_texts()
        self._parts.append(articles)
        self._characters += len(articles.codes)
        self._places += len(articles)

    def _close_texts(self) -> None:
        if self._texts:
            self._parts.append(Articles.from_texts(self._texts))
            self._texts = []

    def take(self, *, last: bool) -> Batch[Articles]:
        self._close_texts()
        articles, ledger = Articles.join(self._parts or [Articles.from_texts([])]), self.ledger
        used = len(articles) - (self._empty if self._keep_empty else 0)
        read = used + self._empty + len(ledger.rejects)
        ledger.count_reading(read, used, self._characters, len(articles.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(articles)
        self._index += 1
        self._start_batch()
        return batch
