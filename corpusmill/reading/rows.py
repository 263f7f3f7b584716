"""Input with more structure than an article: a dialogue, a labelled text, a line with its end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from corpusmill.batch import Batch, Ledger, Reject
from corpusmill.text.articles import Articles

_BATCH_CHARACTERS = 400_000
_BATCH_ROWS = 20_000


class Row(NamedTuple):
    file: str
    line: int
    texts: Sequence[str]  # none, if the row is empty
    value: Any = None  # whatever else its task needs


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    numbers: list[int]  # each one's place in its unit, where empty and rejected rows count too

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def articles(self) -> Articles:
        """All the rows' texts."""
        return Articles.from_texts([*chain.from_iterable(row.texts for row in self.rows)])

    def where(self, keep: Iterable[bool]) -> "Rows":
        places = [place for place, kept in enumerate(keep) if kept]
        return Rows([self.rows[n] for n in places], [self.numbers[n] for n in places])


class RowBatcher:
    """Makes the children of `unit`, an otherwise empty batch that stands for the whole unit."""

    def __init__(self, unit: Batch[None]) -> None:
        self._unit = unit
        self._index = self._before = 0
        self._start_batch()

    def _start_batch(self) -> None:
        self._rows = Rows([], [])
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
                self._characters += sum(map(len, row.texts))
            self._read += 1
            if self._characters >= _BATCH_CHARACTERS or self._read >= _BATCH_ROWS:
                return True
        return False

    def take(self, *, last: bool) -> Batch[Rows]:
        rows, ledger = self._rows, self.ledger
        ledger.count_reading(self._read, len(rows), self._characters, len(rows.articles.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(rows)
        self._index, self._before = self._index + 1, self._before + self._read
        self._start_batch()
        return batch
