"""Gathering a unit's articles or rows into batches, and counting every one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from corpusmill.articles import Articles, Origins
from corpusmill.batch import Batch, Ledger, Reject
from corpusmill.rows import Row, Rows

# Masks depend on where batches end, so changing these changes the bytes of a dataset.
_BATCH_CHARACTERS = 400_000
_BATCH_ARTICLES = 20_000


class Article(NamedTuple):
    """One that was read by itself. `Origins` says how its file and line are numbered."""

    text: str
    file: int = 0
    line: int = 0
    fields: Sequence[object] = ()  # the values of the other fields that were asked for


def _together(articles: Sequence[Article], fields: Sequence[str]) -> Articles:
    texts, files, lines, values = zip(*articles, strict=True) if articles else ((), (), (), ())
    columns = {
        name: np.fromiter((row[number] for row in values), object, len(values))
        for number, name in enumerate(fields)
    }
    origins = Origins(np.array(files, np.int64), np.array(lines, np.int64), columns)
    return replace(Articles.from_texts(texts), origins=origins)


class Batcher:
    """Makes the children of `unit`, an otherwise empty batch that stands for the whole unit."""

    def __init__(
        self, unit: Batch[None], *, keep_empty: bool = False, fields: Sequence[str] = ()
    ) -> None:
        self._unit, self._keep_empty, self._fields = unit, keep_empty, fields
        self._index = 0
        self._left_over: list[Articles] = []  # of those that came together and did not all fit
        self._start_batch()

    def _start_batch(self) -> None:
        self._parts: list[Articles] = []
        self._singles: list[Article] = []  # that follow the parts
        self._characters = self._empty = self._places = 0
        self.ledger = Ledger()

    def fill(self, articles: Iterable[Articles | Article | Reject]) -> bool:
        """Take articles until the batch is full. False if they ran out first."""
        waiting, self._left_over = self._left_over, []
        for article in chain(waiting, articles):
            if isinstance(article, Articles):
                self._add_many(article)
            elif isinstance(article, Reject):
                self.ledger.rejects.append(article)
                self._places += 1
            elif article.text and not article.text.isspace():
                self._singles.append(article)
                self._characters += len(article.text)
                self._places += 1
            else:
                self._empty += 1
                if self._keep_empty:
                    self._singles.append(article._replace(text=""))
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
        self._close_singles()
        self._parts.append(articles)
        self._characters += len(articles.codes)
        self._places += len(articles)

    def _close_singles(self) -> None:
        if self._singles:
            self._parts.append(_together(self._singles, self._fields))
            self._singles = []

    def take(self, *, last: bool) -> Batch[Articles]:
        self._close_singles()
        articles, ledger = Articles.join(self._parts or [_together([], self._fields)]), self.ledger
        used = len(articles) - (self._empty if self._keep_empty else 0)
        read = used + self._empty + len(ledger.rejects)
        ledger.count_reading(read, used, self._characters, len(articles.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(articles)
        self._index += 1
        self._start_batch()
        return batch


def text_in(item: object) -> str:
    """All the text of whatever a reader gave."""
    if isinstance(item, Row):
        return "".join(item.texts)
    return item.text if isinstance(item, Article) else ""


class RowBatcher:
    """A `Batcher` for rows."""

    def __init__(self, unit: Batch[None], fields: Sequence[str] = ()) -> None:
        self._unit, self._fields = unit, fields
        self._index = self._before = 0
        self.file = 0  # the number of the one that is being read
        self._start_batch()

    def _start_batch(self) -> None:
        self._rows = Rows([], [], [], self._fields)
        self._characters = self._read = 0
        self.ledger = Ledger()

    def fill(self, rows: Iterable[Row | Reject]) -> bool:
        """Take rows until the batch is full. False if they ran out first."""
        for row in rows:
            if isinstance(row, Reject):
                self.ledger.rejects.append(row)
            elif row.texts:
                self._rows.rows.append(row)
                self._rows.numbers.append(self._before + self._read)
                self._rows.files.append(self.file)
                self._characters += sum(map(len, row.texts))
            self._read += 1
            if self._characters >= _BATCH_CHARACTERS or self._read >= _BATCH_ARTICLES:
                return True
        return False

    def take(self, *, last: bool) -> Batch[Rows]:
        rows, ledger = self._rows, self.ledger
        ledger.count_reading(self._read, len(rows), self._characters, len(rows.parts.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(rows)
        self._index, self._before = self._index + 1, self._before + self._read
        self._start_batch()
        return batch
