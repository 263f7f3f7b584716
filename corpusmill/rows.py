"""A batch of rows: input with more structure than articles, such as dialogues or labelled texts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, IntArray
from corpusmill.articles import Articles, Origins
from corpusmill.batch import TRAIN


class Row(NamedTuple):
    file: str
    line: int
    texts: Sequence[str]  # none, if the row is empty
    value: Any = None  # whatever else its task needs
    fields: Sequence[object] = ()  # the values of the other fields that were asked for
    is_ids: bool = False  # written out as a text, which no step may rewrite
    preamble: int = 0  # its first texts that many rows may share, such as a system prompt


@dataclass(frozen=True)
class Rows:
    """A step that rewrites takes each of a row's texts alone. One that judges takes them all."""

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
        kept = [*keep]
        rows, numbers = [*compress(self.rows, kept)], [*compress(self.numbers, kept)]
        return Rows(rows, numbers, [*compress(self.files, kept)], self.field_names)

    @cached_property
    def as_articles(self) -> Articles:
        """Each row's texts, a line each."""
        return self._holding(["\n".join(row.texts) for row in self.rows])

    @property
    def row_of_each_part(self) -> IntArray:
        return np.arange(len(self)).repeat(np.array([len(r.texts) for r in self.rows], np.int64))

    def rows_with(self, parts: BoolArray) -> BoolArray:
        """Which rows have any of these parts."""
        return np.bincount(self.row_of_each_part[parts], minlength=len(self)) > 0

    @property
    def without_preambles(self) -> "Rows":
        """What makes each row itself, for telling near copies and for choosing its split."""
        if not any(row.preamble for row in self.rows):
            return self
        return replace(
            self, rows=[row._replace(texts=row.texts[row.preamble :]) for row in self.rows]
        )

    def judged_in(self, split: str) -> Articles:
        """Filters spare blank lines, and the splits that the user gave to measure a model by."""
        if split != TRAIN:
            return self._holding([""] * len(self))
        texts = ("\n".join(row.texts) for row in self.rows)
        return self._holding(["" if text.isspace() else text for text in texts])

    def rewritten(self, parts: Articles) -> "Rows":
        texts = iter(parts.texts())
        new = [(row, [*islice(texts, len(row.texts))]) for row in self.rows]
        return replace(self, rows=[r if r.is_ids else r._replace(texts=t) for r, t in new])

    def with_fields(self, fields: Mapping[str, Sequence[object]]) -> "Rows":
        names = [*dict.fromkeys([*self.field_names, *fields])]
        columns = {**self.origins.fields, **fields}
        values = zip(*map(columns.__getitem__, names), strict=True)
        rows = [row._replace(fields=own) for row, own in zip(self.rows, values, strict=False)]
        return replace(self, rows=rows, field_names=names)

    def _holding(self, texts: Sequence[str]) -> Articles:
        return replace(Articles.from_texts(texts), origins=self.origins)
