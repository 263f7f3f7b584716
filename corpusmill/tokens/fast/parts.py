"""Cutting pieces into the parts that a cache of tokens is asked for, in one pass over the text.

The pass also writes each character's *name*. That is one byte for ASCII and two for most of
Chinese, so a usual part's names fit two numbers, which are its key in the cache.

Plain ASCII is taken 64 characters at a time, and cut only where the split rule surely cuts, as
between a letter and a space. Such a part may be several words, which matters only if the cache
lacks it. Other text follows the rule's states, and is also cut where no token joins two characters.
"""

import string
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IdArray, IntArray, as_int
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.automaton import DEAD, NOTHING, START
from corpusmill.tokens.fast.characters import CODE_POINTS
from corpusmill.tokens.fast.joints import is_joint
from corpusmill.tokens.fast.pieces import Pieces
from corpusmill.tokens.fast.splitting import Rule, match_at
from corpusmill.vectors import (
    LANES,
    bit_count,
    bit_length,
    copy_lanes,
    lowest_bit,
    put_eight,
    within_byte,
)

NO_JOINTS = 1 << 30  # as a floor: above every character
KEY_BYTES = 15

# The pages of 256 characters whose names have two bytes: alphabets, marks, ▁, kana and Chinese.
_SHORT_PAGES = [*range(0x10), 0x20, 0x21, 0x25, 0x30, *range(0x4E, 0xA0), 0xFF]
_LEADS = np.zeros(CODE_POINTS >> 8, np.int64)
_LEADS[_SHORT_PAGES] = 0x80 + np.arange(len(_SHORT_PAGES))
_FIRST_PLANE_LEAD = 0xEF
_AT_ONCE = 16  # parts
_MOST_CHARACTERS = (1 << 32) // 6  # for a mark to hold

# What to do before a character. The lowest bit of the two that cut is that of a part's mark.
_GO_ON, _CUT_INSIDE, _CUT, _LOOK_BACK = range(4)

_LF, _SPACE, _APOSTROPHE, _ZERO, _NINE, _CAPITAL_A, _CAPITAL_Z, _A, _Z, _TILDE = b"\n '09AZaz~"
_ASCII = bytes(range(0x80))
_LETTERS, _DIGITS = string.ascii_letters.encode(), string.digits.encode()
_VISIBLE = _ASCII[_SPACE + 1 : _TILDE + 1]
# The cuts that `_cuts_among` can find: after any of the first characters, and before what the rest
# spell.
_ASCII_CUTS = (
    (_LETTERS, _ASCII.translate(None, _LETTERS + b"'")),
    (_DIGITS, _ASCII.translate(None, _DIGITS)),
    (_DIGITS, _DIGITS),
    (_VISIBLE, b" "),
    (b" \n", b" ", _VISIBLE),
)


class Parts(NamedTuple):
    starts: CodeArray  # each part's offset into the text, and the text's end
    marks: CodeArray  # twice the same for the names, plus one if it is inside a word
    names: ByteArray
    firsts: IntArray  # the pieces' offsets into the parts


class _Stream(NamedTuple):
    """A rule that begins its next match by itself. A state is the offset of its row."""

    following: NDArray[np.uint16]
    actions: ByteArray
    start: int
    start_of_plain: int  # from which it makes one word of all that follows


class Cutter:
    """Joints are looked for only beside characters from `floor` on."""

    def __init__(self, pattern: str | None, pairs: ByteArray, floor: int) -> None:
        self._rule, self._has_rule = Rule(pattern or r"[\s\S]"), pattern is not None
        self._pairs, self._floor = pairs, floor
        self._entries = np.zeros(CODE_POINTS, np.int64)  # a name, and below it its size and a kind
        self.masks = np.zeros((CODE_POINTS, 2), np.int64)
        self._stream, self._ascii_cuts = _streamed(self._rule.table), 0

    def learn(self, codes: CodeArray, masks: IntArray) -> None:
        """All of ASCII must be among the first."""
        table, wide = self._rule.table, codes.astype(np.int64)
        if self._has_rule:
            self._rule.learn(codes)
        leads = _LEADS[wide >> 8]
        sizes = np.select([wide < 0x80, leads > 0], [1, 2], 3)
        long = _FIRST_PLANE_LEAD + (wide >> 16) | (wide & 0xFFFF) << 8
        names = np.choose(sizes - 1, [wide, leads | (wide & 0xFF) << 8, long])
        self._entries[codes] = names << 16 | sizes << 8 | self._rule.kinds[codes]
        self.masks[codes] = masks
        if self._rule.table is not table:
            self._stream = _streamed(self._rule.table)
            are_sure = (self._rule.surely_cuts(*each) for each in _ASCII_CUTS)
            self._ascii_cuts = sum(is_sure << bit for bit, is_sure in enumerate(are_sure))

    def cut(self, text: Pieces) -> Parts | None:
        """None if it meets a character that it has yet to learn."""
        if len(text) > _MOST_CHARACTERS:
            raise MemoryError(f"a word of {len(text):,} characters")
        following, actions, start, start_of_plain = self._stream
        start = start if self._has_rule else start_of_plain
        names = np.empty(3 * len(text) + LANES, np.uint8)
        starts, marks = (np.empty(len(text) + _AT_ONCE, np.uint32) for _ in range(2))
        firsts = np.empty(len(text.offsets), np.int64)
        rule = self._rule.kinds, self._rule.table, following, actions, start, start_of_plain
        tables = *rule, self._ascii_cuts, self._pairs, self.masks, self._floor, self._entries
        if not _cut(*tables, text.codes, text.offsets, starts, marks, names, firsts):
            return None
        marks[0] |= not text.opens
        marks[firsts[-1]] |= not text.closes
        return Parts(starts[: firsts[-1] + 1], marks[: firsts[-1] + 1], names, firsts)

    def words_in(
        self, codes: CodeArray, starts: IntArray, ends: IntArray, is_whole: BoolArray
    ) -> tuple[IntArray, IntArray, IntArray]:
        """The starts and ends of the words of the whole parts, and the parts' offsets into those.

        A word by itself is split as it was among its neighbours, since no rule looks back.
        """
        if not self._ascii_cuts:
            return starts, ends, np.arange(len(starts) + 1)
        lows, highs = (np.empty((ends - starts).sum(), np.int64) for _ in range(2))
        firsts = np.empty(len(starts) + 1, np.int64)
        _find_words(
            self._rule.kinds, self._rule.table, codes, starts, ends, is_whole, lows, highs, firsts
        )
        return lows[: firsts[-1]], highs[: firsts[-1]], firsts


def _streamed(table: IdArray) -> _Stream:
    """Where a match dies at its very end, as most do, the next begins at once."""
    states, width = table.shape
    following, ends = table >> 1, table & 1
    actions = np.select([following != DEAD, ends == 1], [_GO_ON, _CUT], _LOOK_BACK)
    following = np.where(following != DEAD, following, following[START])
    actions[START] = _CUT
    following = np.vstack([following, np.full((2, width), states + 1)]) * width
    actions = np.vstack([actions, np.full((2, width), [[_CUT], [_GO_ON]])])
    arrays = following.astype(np.uint16).ravel(), actions.astype(np.uint8).ravel()
    return _Stream(*arrays, START * width, states * width)


@kernel
def span_of(marks: CodeArray, part: int) -> tuple[int, int, int]:
    """Where its names start, their size, and 1 if it is inside a word."""
    mark, next_mark = as_int(marks[np.uint64(part)]), as_int(marks[np.uint64(part + 1)])
    return mark >> 1, (next_mark >> 1) - (mark >> 1), (mark | next_mark) & 1


@kernel
def _word_end(kinds: ByteArray, table: IdArray, codes: CodeArray, start: int, end: int) -> int:
    """The end of the match at `start`, or if there is none, where the next begins."""
    for place in range(start, end):
        stop, _ = match_at(kinds, table, codes, place, end)
        if stop > place:
            return stop if place == start else place
    return end


@kernel
def _find_words(
    kinds: ByteArray,
    table: IdArray,
    codes: CodeArray,
    starts: IntArray,
    ends: IntArray,
    is_whole: BoolArray,
    lows: IntArray,
    highs: IntArray,
    firsts: IntArray,
) -> None:
    count = 0
    for part in range(len(starts)):
        start, end, firsts[part] = starts[part], ends[part], count
        while start < end:
            stop = _word_end(kinds, table, codes, start, end) if is_whole[part] else end
            lows[count], highs[count], start, count = start, stop, stop, count + 1
    firsts[-1] = count


@kernel
def _cuts_among(ascii_cuts: int, codes: CodeArray, at: int, end: int) -> int:
    """A bit for each place where the rule surely cuts, up to the first character beyond ASCII."""
    letters = within_byte(codes, at, _A, _Z) | within_byte(codes, at, _CAPITAL_A, _CAPITAL_Z)
    digits, visible = (
        within_byte(codes, at, _ZERO, _NINE),
        within_byte(codes, at, _SPACE + 1, _TILDE),
    )
    spaces = within_byte(codes, at, _SPACE, _SPACE)
    # What is past the end does not count, and neither does the sign that a shift brings in.
    precede_visible = visible >> 1 & ~(-1 << min(end - at, LANES) - 1)
    found = (
        letters << 1 & ~letters & ~within_byte(codes, at, _APOSTROPHE, _APOSTROPHE),
        digits << 1 & ~digits,
        digits << 1 & digits,
        visible << 1 & spaces,
        (spaces | within_byte(codes, at, _LF, _LF)) << 1 & spaces & precede_visible,
    )
    cuts = 0
    for bit in range(len(found)):
        cuts |= found[bit] & -(ascii_cuts >> bit & 1)
    others = ~within_byte(codes, at, 0, 0x7F)
    if end - at < min(lowest_bit(others) + 1, LANES):
        return cuts & (1 << end - at) - 1 | 1 << end - at
    return cuts & (others & -others) - 1


@kernel
def _before_a_long_part(cuts: int) -> int:
    """The cuts up to the first that no other follows within KEY_BYTES."""
    gaps = ~cuts
    for shift in (1, 2, 4, KEY_BYTES - 8):
        gaps &= gaps >> shift
    return cuts & (gaps & -gaps) - 1


@kernel
def _cut(
    kinds: ByteArray,
    table: IdArray,
    following: NDArray[np.uint16],
    actions: ByteArray,
    start_state: int,
    start_of_plain: int,
    ascii_cuts: int,
    pairs: ByteArray,
    masks: IntArray,
    floor: int,
    entries: IntArray,
    codes: CodeArray,
    offsets: IntArray,
    starts: CodeArray,
    marks: CodeArray,
    names: ByteArray,
    firsts: IntArray,
) -> bool:
    count = size = before = 0
    for piece in range(len(offsets) - 1):
        index, end, firsts[piece] = offsets[piece], offsets[piece + 1], count
        while index < end:
            done = 1
            while ascii_cuts and done and index < min(end, len(codes) - LANES):
                cuts = _before_a_long_part(_cuts_among(ascii_cuts, codes, index, end) | 1)
                copy_lanes(codes, index, names, size)
                at, done, count = count, bit_length(cuts) - 1, count + bit_count(cuts) - 1
                while at < count:  # too many are cheaper than a branch for each
                    for spare in range(_AT_ONCE):
                        place, cuts = lowest_bit(cuts), cuts & cuts - 1
                        starts[np.uint64(at + spare)] = index + place
                        marks[np.uint64(at + spare)] = 2 * (size + place)
                    at += _AT_ONCE
                index, size = index + done, size + done

            first, limit, state = index, end, np.uint64(start_state)
            while index < limit:
                code = as_int(codes[np.uint64(index)])
                entry = entries[np.uint64(code)]
                if not entry:
                    return False
                step = state + np.uint64(entry & 0xFF)
                action = as_int(actions[step])
                if action != _LOOK_BACK:
                    if code | before >= floor:
                        action |= (action == _GO_ON) & (not is_joint(pairs, masks, before, code))
                    elif code == _SPACE and action == _CUT and ascii_cuts and index > first:
                        break
                    # These are kept only if the count grows, which needs no branch.
                    starts[np.uint64(count)], marks[np.uint64(count)] = (
                        index,
                        2 * size + (action & 1),
                    )
                    put_eight(names, size, entry >> 16)
                    count, size = count + (action != _GO_ON), size + (entry >> 8 & 0xFF)
                    index, before, state = index + 1, code, np.uint64(following[step])
                    if index < limit or actions[state + np.uint64(NOTHING)] != _LOOK_BACK:
                        continue
                count -= 1  # back to where the word began, to go over it again knowing its end
                while marks[count] & 1:
                    count -= 1
                first = index = as_int(starts[count])
                size, state = as_int(marks[count]) >> 1, np.uint64(start_of_plain)
                limit = _word_end(kinds, table, codes, index, end)
    firsts[-1], starts[count], marks[count] = count, len(codes), 2 * size
    return True
