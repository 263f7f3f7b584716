"""A batch of rows: input with more structure than articles, such as dialogues or labelled texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from corpusmill.articles import Articles, Origins


class Row(NamedTuple):
    file: str
    line: int
    texts: Sequence[str]  # none, if the row is empty
    value: Any = None  # whatever else its task needs
    fields: Sequence[object] = ()  # the values of the other fields that were asked for


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    numbers: list[int]  # each one's place in its unit, where empty and rejected rows count too
    files: list[int]  # the number of each one's file among its unit's
    field_names: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def parts(self) -> Articles:
        """All the rows' texts, one after another."""
        return Articles.from_texts([*chain.from_iterable(row.texts for row in self.rows)])

    @property
    def origins(self) -> Origins:
        lines = np.array([row.line for row in self.rows], np.int64)
        fields = {
            name: np.fromiter((row.fields[number] for row in self.rows), object, len(self))
            for number, name in enumerate(self.field_names)
        }
        return Origins(np.array(self.files, np.int64), lines, fields)

    def where(self, keep: Iterable[bool]) -> "Rows":
        chosen = [*keep]
        kept: Any = ([*compress(each, chosen)] for each in (self.rows, self.numbers, self.files))
        return replace(self, **dict(zip(("rows", "numbers", "files"), kept, strict=True)))
