"""A cache of the tokens of short parts of text. Most words repeat, and so are one look away.

Its size is fixed, and what it holds never changes a result.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, as_int, offsets_of
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.model import Ids, Spelled
from corpusmill.tokens.fast.parts import Parts

# Gives the tokens of the stretches with these starts and ends, and told which are whole words.
Speller = Callable[[CodeArray, IntArray, IntArray, BoolArray], Spelled]

# A line is one of the processor's cache lines, and has two entries, the newer first. An entry is
# four numbers. Two hold up to 15 bytes of names, and in their last byte the size, whether it is
# only part of a word, and the number of tokens less one. Two hold the tokens, each with its place.
_LINE_BITS = 18  # 16 MB
_LINE, _ENTRY = 8, 4
_KEY_BYTES, _MOST_TOKENS = 15, 4
_SIZE_SHIFT, _INSIDE_SHIFT, _COUNT_SHIFT = 56, 61, 62
_PLACE_SHIFT = 27
_ID_MASK = (1 << _PLACE_SHIFT) - 1
_OTHER_MIXER = 0x3C79AC492BA7B653
_KEY_MASKS = (np.tri(_KEY_BYTES + 2, _KEY_BYTES + 1, -1, np.uint8) * 0xFF).view("<i8")
_KEY_MASKS[-1] = 0  # too long, so that its size alone is its key, which no entry has


class Cache:
    """With `minds_words`, a whole word may have other tokens than the same text inside one."""

    def __init__(self, spell: Speller, *, minds_words: bool = False) -> None:
        self._spell, self._inside = spell, int(minds_words)
        room = np.zeros(_LINE + (_LINE << _LINE_BITS), np.int64)
        first = -room.ctypes.data // room.itemsize % _LINE
        self._lines = room[first : first - _LINE]

    def __call__(self, codes: CodeArray, parts: Parts) -> Ids:
        starts, marks, names, firsts = parts
        known = np.empty(_MOST_TOKENS * len(starts), np.int32)
        twos = np.ndarray(len(known) - 1, np.int64, known, strides=known.strides)
        ends, missed = np.empty((2, len(starts)), np.int64)
        missed = missed[: _look_up(self._lines, self._inside, marks, names, twos, ends, missed)]

        table = np.full(2 << len(missed).bit_length(), -1, np.int64)
        which, distinct = np.empty((2, len(missed)), np.int64)
        distinct = distinct[: _number(self._inside, marks, names, missed, table, which, distinct)]
        is_word = (marks[distinct] | marks[distinct + 1]) & 1 == 0
        new = self._spell(codes, starts[distinct], starts[distinct + 1], is_word)
        _remember(self._lines, self._inside, marks, names, distinct, *new)

        sizes = np.diff(new.bounds)[which]
        added = offsets_of(sizes)
        splice = partial(_spliced, known[: ends[-1]], ends[missed], which, new, int(added[-1]))

        def places() -> IntArray:
            counts = np.diff(ends)
            counts[missed] = sizes
            found: IntArray = starts[:-1].repeat(counts) + splice(of_places=True)
            return found

        return Ids(
            splice(of_places=False), ends[firsts] + added[missed.searchsorted(firsts)], places
        )


def _spliced(
    known: IdArray, gaps: IntArray, which: IntArray, new: Spelled, added: int, *, of_places: bool
) -> IdArray:
    values, shift = (new.places, _PLACE_SHIFT) if of_places else (new.ids, 0)
    if not len(known) and len(values) == added:  # such as one endless word, which is not copied
        return values
    result = np.empty(len(known) + added, np.int32)
    _splice(known, shift, gaps, which, values, new.bounds, result)
    return result


@kernel
def _key(inside: int, marks: IntArray, names: IntArray, part: int) -> tuple[int, int, int]:
    """Its two numbers, and its line."""
    mark, next_mark = marks[np.uint64(part)], marks[np.uint64(part + 1)]
    at, size = mark >> 1, min((next_mark >> 1) - (mark >> 1), _KEY_BYTES + 1)
    low = names[np.uint64(at)] & _KEY_MASKS[np.uint64(size), 0]
    high = names[np.uint64(at + 8)] & _KEY_MASKS[np.uint64(size), 1]
    high |= size << _SIZE_SHIFT | ((mark | next_mark) & inside) << _INSIDE_SHIFT
    line = np.uint64(low * MIXER + (high ^ low >> 32) * _OTHER_MIXER) >> np.uint64(64 - _LINE_BITS)
    return low, high, as_int(line) * _LINE


@kernel
def _look_up(
    lines: IntArray,
    inside: int,
    marks: IntArray,
    names: IntArray,
    twos: IntArray,
    ends: IntArray,
    missed: IntArray,
) -> int:
    """Writes the tokens that it finds, and their offsets. Gives how many parts it has `missed`.

    The loop has no branch, so the processor fetches many lines at once.
    """
    count = misses = 0
    for part in range(len(marks) - 1):
        low, high, at = _key(inside, marks, names, part)
        at += _ENTRY * (lines[np.uint64(at + _ENTRY)] == low)
        stored = lines[np.uint64(at + 1)]
        is_hit = lines[np.uint64(at)] ^ low | (stored ^ high) << 64 - _COUNT_SHIFT == 0
        twos[np.uint64(count)] = lines[np.uint64(at + 2)]
        twos[np.uint64(count + 2)] = lines[np.uint64(at + 3)]
        ends[np.uint64(part)], missed[np.uint64(misses)] = count, part
        count, misses = count + is_hit * ((stored >> _COUNT_SHIFT & 3) + 1), misses + 1 - is_hit
    ends[-1] = count
    return misses


@kernel
def _eight(marks: IntArray, names: IntArray, part: int, skipped: int) -> int:
    """The next eight bytes of a part's names, or as many as it has."""
    at = (marks[part] >> 1) + skipped
    return int(names[at] & _KEY_MASKS[min((marks[part + 1] >> 1) - at, 8), 0])


@kernel
def _number(
    inside: int,
    marks: IntArray,
    names: IntArray,
    missed: IntArray,
    table: IntArray,
    which: IntArray,
    distinct: IntArray,
) -> int:
    """Finds the `distinct` parts among the missed, and `which` of those each is. Gives how many.

    Two that collide in the table may both be counted, which only costs time.
    """
    count = 0
    for miss in range(len(missed)):
        part = missed[miss]
        size = mixed = (marks[part + 1] >> 1) - (marks[part] >> 1)
        for skipped in range(0, size, 8):
            mixed = (mixed ^ mixed >> 29 ^ _eight(marks, names, part, skipped)) * MIXER
        slot = (mixed ^ mixed >> 29) * MIXER >> 32 & len(table) - 1
        other = distinct[table[slot]] if table[slot] >= 0 else part
        sides = (marks[part] | marks[part + 1]) ^ (marks[other] | marks[other + 1])
        differs = sides & inside | size ^ (marks[other + 1] >> 1) - (marks[other] >> 1)
        for skipped in range(0, 0 if differs else size, 8):
            differs |= _eight(marks, names, part, skipped) ^ _eight(marks, names, other, skipped)
        if differs or other == part:
            table[slot], distinct[count], count = count, part, count + 1
        which[miss] = table[slot]
    return count


@kernel
def _remember(
    lines: IntArray,
    inside: int,
    marks: IntArray,
    names: IntArray,
    parts: IntArray,
    ids: IdArray,
    places: IdArray,
    bounds: IntArray,
) -> None:
    for number in range(len(parts)):
        low, high, at = _key(inside, marks, names, parts[number])
        first, count = bounds[number], bounds[number + 1] - bounds[number]
        if high >> _SIZE_SHIFT & 0x1F > _KEY_BYTES or not 0 < count <= _MOST_TOKENS:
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
    gaps: IntArray,
    which: IntArray,
    values: IdArray,
    bounds: IntArray,
    result: IdArray,
) -> None:
    done = count = 0
    for gap in range(len(gaps) + 1):
        stop = gaps[gap] if gap < len(gaps) else len(known)
        for step in range(stop - done):
            result[np.uint64(count + step)] = known[np.uint64(done + step)] >> shift & _ID_MASK
        count, done = count + stop - done, stop
        if gap < len(gaps):
            for index in range(bounds[which[gap]], bounds[which[gap] + 1]):
                result[np.uint64(count)] = values[np.uint64(index)]
                count += 1
