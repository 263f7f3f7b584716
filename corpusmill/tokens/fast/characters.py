"""Learning about characters as they first appear, since Unicode has too many to ask about all."""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from corpusmill.arrays import ByteArray, CodeArray, IntArray
from corpusmill.kernel import kernel
from corpusmill.vectors import LANES, lowest_bit, within

CODE_POINTS = sys.maxunicode + 1

_UNSEEN = 0xFF
_ASCII = 0x80


class Marks:
    """A byte for each character, which `learn` gives when it is first seen. Most should get 0.

    >>> marks = Marks(lambda codes: codes == ord("的"))
    >>> marks.find(np.array([ord("的"), ord("a"), ord("的")], np.uint32))
    array([0, 2])
    """

    def __init__(self, learn: Callable[[CodeArray], ArrayLike]) -> None:
        self._learn, self.table = learn, np.full(CODE_POINTS, _UNSEEN, np.uint8)
        self.table[:_ASCII] = learn(np.arange(_ASCII, dtype=np.uint32))
        self.learned = _ASCII  # how many characters
        self._floor = 0 if self.table[:_ASCII].any() else _ASCII

    def find(self, codes: CodeArray) -> IntArray:
        """The places of those that are marked. From now on, `learn` has seen them all."""
        places = np.empty(len(codes), np.int64)
        places = places[: _find_marked(self.table, self._floor, codes, places)]
        found = codes[places]
        if (is_new := self.table[found] == _UNSEEN).any():
            new = np.flatnonzero(np.bincount(found[is_new])).astype(np.uint32)
            self.table[new], self.learned = self._learn(new), self.learned + len(new)
            places = places[self.table[found] != 0]
        return places


@kernel
def _find_marked(table: ByteArray, floor: int, codes: CodeArray, places: IntArray) -> int:
    """Gives how many it has put in `places`. No character below `floor` is marked."""
    count = 0
    for first in range(0, len(codes), LANES):
        size = min(LANES, len(codes) - first)
        bits = within(codes, first, floor, CODE_POINTS) if size == LANES else (1 << size) - 1
        while bits:
            index, bits = first + lowest_bit(bits), bits & bits - 1
            places[np.uint64(count)] = index
            count += table[codes[np.uint64(index)]] != 0
    return count
