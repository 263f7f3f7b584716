"""A cache of the tokens of short parts of text. Most words repeat, and so are one look away.

Its size is fixed, and what it holds never changes a result.
"""

from functools import partial

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IdArray, IntArray, as_int, offsets_of
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.model import Ids, Spelled
from corpusmill.tokens.fast.parts import KEY_BYTES, Parts, span_of
from corpusmill.tokens.fast.rare_parts import RareParts, Speller
from corpusmill.vectors import get_eight, prefetch, put_eight

# A line is one of the processor's cache lines, and has two entries, the newer first. An entry is
# four numbers. Two hold up to 15 bytes of names, and in their last byte the size, whether it is
# inside a word, and the number of tokens less one. Two hold the tokens, each with its place.
_LINE_BITS = 18  # 16 MB
_LINE, _ENTRY = 8, 4
_MOST_TOKENS = 4
_SIZE_SHIFT, _INSIDE_SHIFT, _COUNT_SHIFT = 56, 61, 62
_PLACE_SHIFT = 27
_ID_MASK = (1 << _PLACE_SHIFT) - 1
_OTHER_MIXER = 0x3C79AC492BA7B653
_KEY_MASKS = (np.tri(KEY_BYTES + 2, KEY_BYTES + 1, -1, np.uint8) * 0xFF).view("<i8")
_KEY_MASKS[-1] = 0  # too long, so that its size alone is its key, which no entry has
_AHEAD = 128  # parts whose lines are fetched before the first is looked at


class Cache:
    def __init__(self, spell: Speller) -> None:
        room = np.zeros(_LINE + (_LINE << _LINE_BITS), np.int64)
        first = -room.ctypes.data // room.itemsize % _LINE
        self._spell, self._lines = spell, room[first : first - _LINE]
        self._keys, self._rare = np.empty(3 * _AHEAD, np.int64), RareParts(spell)

    def __call__(self, codes: CodeArray, parts: Parts) -> Ids:
        starts, marks, names, firsts = parts
        known = np.empty(_MOST_TOKENS * len(starts), np.int32)
        ends, missed = np.empty(len(starts), np.uint32), np.empty(len(starts), np.int64)
        missed = missed[: _look_up(self._lines, self._keys, marks, names, known, ends, missed)]

        which, new = self._rare.spelled(codes, parts, missed)
        _remember(self._lines, marks, names, missed, which, *new)
        if is_last_use := self._rare.is_full:
            self._rare = RareParts(self._spell)

        sizes = new.bounds[which + 1] - new.bounds[which]
        added = offsets_of(sizes)
        splice = partial(
            _spliced, known[: ends[-1]], ends[missed], which, new, int(added[-1]), is_last_use
        )

        def places() -> IntArray:
            counts = np.diff(ends)
            counts[missed] = sizes
            return np.add(starts[:-1].repeat(counts), splice(of_places=True), dtype=np.int64)

        return Ids(
            splice(of_places=False), ends[firsts] + added[missed.searchsorted(firsts)], places
        )


def _spliced(
    known: IdArray,
    gaps: CodeArray,
    which: IntArray,
    new: Spelled,
    added: int,
    is_last_use: bool,
    *,
    of_places: bool,
) -> IdArray:
    values, shift = (new.places, _PLACE_SHIFT) if of_places else (new.ids, 0)
    if is_last_use and not len(known) and len(which) == 1:  # an endless word is not copied
        return values[new.bounds[which[0]] : new.bounds[which[0] + 1]]
    result = np.empty(len(known) + added, np.int32)
    _splice(known, shift, gaps, which, values, new.bounds, result)
    return result


@kernel
def _key(marks: CodeArray, names: ByteArray, part: int) -> tuple[int, int, int]:
    """Its two numbers, and its line."""
    at, size, inside = span_of(marks, part)
    size = min(size, KEY_BYTES + 1)
    low = get_eight(names, at) & _KEY_MASKS[np.uint64(size), 0]
    high = get_eight(names, at + 8) & _KEY_MASKS[np.uint64(size), 1]
    high |= size << _SIZE_SHIFT | inside << _INSIDE_SHIFT
    line = np.uint64(low * MIXER + high * _OTHER_MIXER) >> np.uint64(64 - _LINE_BITS)
    return low, high, as_int(line) * _LINE


@kernel
def _look_up(
    lines: IntArray,
    keys: IntArray,
    marks: CodeArray,
    names: ByteArray,
    known: IdArray,
    ends: CodeArray,
    missed: IntArray,
) -> int:
    """Writes the tokens that it finds, and their offsets. Gives how many parts it has `missed`."""
    count = misses = 0
    for first in range(0, len(marks) - 1, _AHEAD):
        size = min(_AHEAD, len(marks) - 1 - first)
        for step in range(size):
            low, high, at = _key(marks, names, first + step)
            prefetch(lines, at)
            put_eight(keys, 3 * step, low)
            put_eight(keys, 3 * step + 1, high)
            put_eight(keys, 3 * step + 2, at)
        # Some processors hold each load back until all earlier stores know their addresses. So no
        # address here depends on what is found, and the tokens are closed up afterwards.
        for step in range(size):
            low, high = get_eight(keys, 3 * step), get_eight(keys, 3 * step + 1)
            at = get_eight(keys, 3 * step + 2)
            at += _ENTRY * (get_eight(lines, at + _ENTRY) == low)
            stored, ends[np.uint64(first + step)] = get_eight(lines, at + 1), count
            if get_eight(lines, at) ^ low | (stored ^ high) << 64 - _COUNT_SHIFT:
                missed[misses], misses = first + step, misses + 1
                continue
            put_eight(keys, 3 * step, get_eight(lines, at + 2))
            put_eight(keys, 3 * step + 1, get_eight(lines, at + 3))
            count += (stored >> _COUNT_SHIFT & 3) + 1
        for step in range(size):
            at = as_int(ends[np.uint64(first + step)])
            low, high = get_eight(keys, 3 * step), get_eight(keys, 3 * step + 1)
            put_eight(known, at, low)
            put_eight(known, at + 2, high)
    ends[-1] = count
    return misses


@kernel
def _remember(
    lines: IntArray,
    marks: CodeArray,
    names: ByteArray,
    parts: IntArray,
    which: IntArray,
    ids: IdArray,
    places: IdArray,
    bounds: IntArray,
) -> None:
    for number in range(len(parts)):
        low, high, at = _key(marks, names, parts[number])
        first, count = bounds[which[number]], bounds[which[number] + 1] - bounds[which[number]]
        is_there = lines[at] == low and (lines[at + 1] ^ high) << 64 - _COUNT_SHIFT == 0
        if high >> _SIZE_SHIFT & 0x1F > KEY_BYTES or not 0 < count <= _MOST_TOKENS or is_there:
            continue
        for step in range(_ENTRY):  # a look takes the older entry if its first number fits
            lines[at + _ENTRY + step] = -1 if lines[at] == low else lines[at + step]
        lines[at], lines[at + 1] = low, high | count - 1 << _COUNT_SHIFT
        lines[at + 2] = lines[at + 3] = 0
        for step in range(count):
            token = as_int(ids[first + step]) | as_int(places[first + step]) << _PLACE_SHIFT
            lines[at + 2 + (step >> 1)] |= token << 32 * (step & 1)


@kernel
def _splice(
    known: IdArray,
    shift: int,
    gaps: CodeArray,
    which: IntArray,
    values: IdArray,
    bounds: IntArray,
    result: IdArray,
) -> None:
    done = count = 0
    for gap in range(len(gaps) + 1):
        stop = as_int(gaps[gap]) if gap < len(gaps) else len(known)
        for step in range(stop - done):
            result[np.uint64(count + step)] = known[np.uint64(done + step)] >> shift & _ID_MASK
        count, done = count + stop - done, stop
        if gap < len(gaps):
            for index in range(bounds[which[gap]], bounds[which[gap] + 1]):
                result[np.uint64(count)] = values[np.uint64(index)]
                count += 1
