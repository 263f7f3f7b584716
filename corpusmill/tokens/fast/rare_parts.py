"""The parts that the cache has lately missed: new ones, long ones, and those of many tokens.

Each goes to the model once, however often it comes, until there are too many and all are forgotten.
"""

from collections.abc import Callable

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, Growing, IdArray, IntArray
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.model import Spelled
from corpusmill.tokens.fast.parts import Parts, span_of
from corpusmill.vectors import get_eight

# Gives the tokens of the stretches with these starts and ends, told which are not inside a word.
Speller = Callable[[CodeArray, IntArray, IntArray, BoolArray], Spelled]

_SLOTS = 1 << 18
_MOST_NUMBERS = 1 << 19  # 4 MB


class RareParts:
    """A part is kept as numbers: its own number, its size and kind, and then its names."""

    def __init__(self, spell: Speller) -> None:
        self._spell, self._slots = spell, np.zeros(_SLOTS, np.int32)  # where each is kept
        self._kept, self._size = np.zeros(2, np.int64), 2  # an empty slot leads to an empty part
        self._ids, self._places = Growing(np.int32), Growing(np.int32)
        self._bounds = Growing(np.int64)
        self._bounds.extend(np.zeros(1, np.int64))

    @property
    def is_full(self) -> bool:
        return self._size > _MOST_NUMBERS

    def spelled(self, codes: CodeArray, parts: Parts, missed: IntArray) -> tuple[IntArray, Spelled]:
        """The number of each of these parts, and the tokens by number."""
        starts, marks, names, _ = parts
        most = (
            self._size + 3 * len(missed) + int((marks[missed + 1] - marks[missed]).sum()) // 16 + 1
        )
        if most > len(self._kept):
            kept, self._kept = self._kept[: self._size], np.empty(2 * most, np.int64)
            self._kept[: self._size] = kept
        which, new = np.empty((2, len(missed)), np.int64)
        state = self._slots, self._kept, self._size, len(self._bounds) - 1
        self._size, count = _number(*state, marks, names, missed, which, new)
        if count:
            new = new[:count]
            is_whole = (marks[new] | marks[new + 1]) & 1 == 0
            lows, highs = starts[new].astype(np.int64), starts[new + 1].astype(np.int64)
            ids, places, bounds = self._spell(codes, lows, highs, is_whole)
            self._bounds.extend(len(self._ids) + bounds[1:])
            self._ids.extend(ids)
            self._places.extend(places)
        return which, Spelled(self._ids.values, self._places.values, self._bounds.values)


@kernel
def _number(
    slots: IdArray,
    kept: IntArray,
    size: int,
    known: int,
    marks: CodeArray,
    names: ByteArray,
    missed: IntArray,
    which: IntArray,
    new: IntArray,
) -> tuple[int, int]:
    """Gives the size of what is kept, and how many parts are `new`.

    One whose slot another has taken is new again, which only costs time.
    """
    count = 0
    for miss in range(len(missed)):
        start, length, inside = span_of(marks, missed[miss])
        kept[size + 1] = mixed = 2 * length + inside
        end = size + 2
        for done in range(0, length, 8):
            kept[end] = get_eight(names, start + done) << 8 * max(done + 8 - length, 0)
            mixed, end = (mixed ^ mixed >> 29 ^ kept[end] ^ kept[end] >> 32) * MIXER, end + 1
        slot = mixed >> 40 & _SLOTS - 1
        other, same = slots[slot], size + 1
        while same < end and kept[same] == kept[other + same - size]:
            same += 1
        if same < end:
            kept[size], slots[slot], new[count] = known + count, size, missed[miss]
            size, count = end, count + 1
        which[miss] = kept[slots[slot]]
    return size, count
