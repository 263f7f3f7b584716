"""A batch of articles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from operator import ne
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import (
    BoolArray,
    CodeArray,
    IntArray,
    codes_of,
    join_offsets,
    offsets_of,
    text_of,
)

_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])  # none is beyond U+3000
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_space(codes: CodeArray) -> BoolArray:
    return _IS_SPACE.take(codes, mode="clip")


def without_surrogates(text: str) -> str:
    r"""Remove halves of surrogate pairs, which are not characters and cannot be encoded.

    >>> without_surrogates("好\ud83d")
    '好'
    """
    return _SURROGATE.sub("", text)


@dataclass(frozen=True)
class Origins:
    """Where each of some articles was read, and any other fields that were read with it.

    Both numbers are local to the work unit, which cannot know how many lines precede its part of
    a file. `dataset.origins` turns them into a file's name and line.
    """

    files: IntArray  # from 0, among the unit's files
    lines: IntArray  # from 1, in the unit's part of the file; a row or record in a binary format
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # None where one is missing

    @property
    def places(self) -> IntArray:
        """A row of the file and the line for each."""
        return np.column_stack([self.files, self.lines])

    def values_of(self, name: str) -> NDArray[Any] | None:
        """As a reader finds a row's own fields, so those that steps write: in any letter case."""
        alike = (values for own, values in self.fields.items() if own.casefold() == name.casefold())
        return self.fields[name] if name in self.fields else next(alike, None)

    def __getitem__(self, chosen: slice | BoolArray) -> "Origins":
        fields = {name: values[chosen] for name, values in self.fields.items()}
        return Origins(self.files[chosen], self.lines[chosen], fields)

    @staticmethod
    def join(parts: Sequence["Origins"]) -> "Origins":
        return Origins(
            np.concatenate([part.files for part in parts]),
            np.concatenate([part.lines for part in parts]),
            {name: np.concatenate([p.fields[name] for p in parts]) for name in parts[0].fields},
        )


@dataclass(frozen=True)
class Articles:
    """The code points of several articles, end to end.

    >>> Articles.from_texts(["你好", "", "abc"]).offsets
    array([0, 2, 2, 5])
    """

    codes: CodeArray
    offsets: IntArray
    origins: Origins | None = None  # None for text that no reader gave, such as single words

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> "Articles":
        try:
            codes = codes_of("".join(texts))
        except UnicodeEncodeError:
            return cls.from_texts([without_surrogates(text) for text in texts])
        return cls(codes, offsets_of([len(text) for text in texts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def between(self, first: int, stop: int) -> "Articles":
        bounds = self.offsets[first : stop + 1]
        origins = self.origins and self.origins[first:stop]
        return Articles(self.codes[bounds[0] : bounds[-1]], bounds - bounds[0], origins)

    @property
    def known_origins(self) -> Origins:
        assert self.origins, "a step has lost the articles' origins"
        return self.origins

    @property
    def lengths(self) -> IntArray:
        return np.diff(self.offsets)

    def where(self, keep: BoolArray) -> "Articles":
        lengths, origins = self.lengths, self.origins and self.origins[keep]
        return Articles(self.codes[keep.repeat(lengths)], offsets_of(lengths[keep]), origins)

    @staticmethod
    def join(parts: Sequence["Articles"]) -> "Articles":
        if len(parts) == 1:
            return parts[0]
        origins = [part.origins for part in parts if part.origins]
        return Articles(
            np.concatenate([part.codes for part in parts]),
            join_offsets([part.offsets for part in parts]),
            Origins.join(origins) if len(origins) == len(parts) else None,
        )

    def texts(self) -> list[str]:
        text = text_of(self.codes)
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]

    def openings(self, count: int, length: int) -> list[str]:
        """The first `length` characters of each of the first `count`."""
        bounds = pairwise(self.offsets[: count + 1].tolist())
        return [text_of(self.codes[start:end][:length]) for start, end in bounds]

    def differs_from(self, others: "Articles") -> BoolArray:
        return np.fromiter(map(ne, self.texts(), others.texts()), bool, len(self))

    # What the steps that curate ask of their rows. See `Rows`: an article is a row of one part.

    @property
    def parts(self) -> "Articles":
        return self

    @property
    def as_articles(self) -> "Articles":
        return self

    @property
    def row_of_each_part(self) -> IntArray:
        return np.arange(len(self))

    @property
    def without_preambles(self) -> "Articles":
        return self

    def rows_with(self, parts: BoolArray) -> BoolArray:
        return parts

    def judged_in(self, split: str) -> "Articles":
        return self

    def rewritten(self, parts: "Articles") -> "Articles":
        return replace(parts, origins=self.origins)

    def with_fields(self, fields: Mapping[str, Sequence[object]]) -> "Articles":
        origins = self.known_origins
        more = {name: np.fromiter(values, object, len(self)) for name, values in fields.items()}
        return replace(self, origins=replace(origins, fields={**origins.fields, **more}))
