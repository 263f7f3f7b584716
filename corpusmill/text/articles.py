"""A batch of articles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from corpusmill.arrays import CodeArray, IntArray, codes_of, join_offsets, offsets_of, text_of

_SURROGATE = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    r"""Remove halves of surrogate pairs, which are not characters and cannot be encoded.

    >>> without_surrogates("好\ud83d")
    '好'
    """
    return _SURROGATE.sub("", text)


@dataclass(frozen=True)
class Articles:
    """The code points of several articles, end to end.

    >>> Articles.from_texts(["你好", "", "abc"]).offsets
    array([0, 2, 2, 5])
    """

    codes: CodeArray
    offsets: IntArray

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
        return Articles(self.codes[bounds[0] : bounds[-1]], bounds - bounds[0])

    @staticmethod
    def join(parts: Sequence["Articles"]) -> "Articles":
        if len(parts) == 1:
            return parts[0]
        codes = [part.codes for part in parts]
        return Articles(np.concatenate(codes), join_offsets([part.offsets for part in parts]))

    def texts(self) -> list[str]:
        text = text_of(self.codes)
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]
