"""Cutting pieces into the parts that a cache of tokens is asked for, in one pass over the text.

The pass follows a split rule without ever looking back, cuts where no token joins two characters,
and writes each character's *name*. That is one byte for ASCII and two for most of Chinese, so a
usual part's names fit two numbers, which are its key in the cache.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import ByteArray, CodeArray, IdArray, IntArray, as_int
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.automaton import DEAD, NOTHING, START
from corpusmill.tokens.fast.characters import CODE_POINTS
from corpusmill.tokens.fast.joints import is_joint
from corpusmill.tokens.fast.pieces import Pieces
from corpusmill.tokens.fast.splitting import Rule, match_at

NO_JOINTS = 1 << 30  # as a floor: above every character

# The pages of 256 characters whose names have two bytes: alphabets, marks, ▁, kana and Chinese.
_SHORT_PAGES = [*range(0x10), 0x20, 0x21, 0x25, 0x30, *range(0x4E, 0xA0), 0xFF]
_LEADS = np.zeros(CODE_POINTS >> 8, np.int64)
_LEADS[_SHORT_PAGES] = 0x80 + np.arange(len(_SHORT_PAGES))
_FIRST_PLANE_LEAD = 0xEF
_SPARE_BYTES = 24  # which a key may read past the last name

# What to do before a character. The lowest bit of the two that cut is that of a part's mark.
_GO_ON, _CUT_INSIDE, _CUT, _LOOK_BACK = range(4)


class Parts(NamedTuple):
    starts: IntArray  # each part's offset into the text, and the text's end
    marks: IntArray  # twice the same for the names, plus one if it is inside a word
    names: IntArray  # the eight bytes from each byte on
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
        self._entries = np.zeros(
            CODE_POINTS, np.int64
        )  # a name, its size and a kind, in 32 + 8 + 8
        self.masks = np.zeros((CODE_POINTS, 2), np.int64)
        self._stream = _streamed(self._rule.table)

    def learn(self, codes: CodeArray, masks: IntArray) -> None:
        """`cut` must be told of each character before it meets it."""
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

    def cut(self, text: Pieces) -> Parts:
        following, actions, start, start_of_plain = self._stream
        start = start if self._has_rule else start_of_plain
        room = np.empty(3 * len(text) + _SPARE_BYTES, np.uint8)
        names = np.ndarray(len(room) - 7, np.dtype("<i8"), room, strides=(1,))
        starts, marks = np.empty((2, len(text) + 1), np.int64)
        firsts = np.empty(len(text.offsets), np.int64)
        rule = self._rule.kinds, self._rule.table, following, actions, start, start_of_plain
        joints = self._pairs, self.masks, self._floor
        _cut(*rule, *joints, self._entries, text.codes, text.offsets, starts, marks, names, firsts)
        marks[0] |= not text.opens
        marks[firsts[-1]] |= not text.closes
        return Parts(starts[: firsts[-1] + 1], marks[: firsts[-1] + 1], names, firsts)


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
def _word_end(kinds: ByteArray, table: IdArray, codes: CodeArray, start: int, end: int) -> int:
    """The end of the match at `start`, or if there is none, where the next begins."""
    for place in range(start, end):
        stop, _ = match_at(kinds, table, codes, place, end)
        if stop > place:
            return stop if place == start else place
    return end


@kernel
def _cut(
    kinds: ByteArray,
    table: IdArray,
    following: NDArray[np.uint16],
    actions: ByteArray,
    start_state: int,
    start_of_plain: int,
    pairs: ByteArray,
    masks: IntArray,
    floor: int,
    entries: IntArray,
    codes: CodeArray,
    offsets: IntArray,
    starts: IntArray,
    marks: IntArray,
    names: IntArray,
    firsts: IntArray,
) -> None:
    count = size = before = 0
    for piece in range(len(offsets) - 1):
        index, end, firsts[piece] = offsets[piece], offsets[piece + 1], count
        limit, state = end, np.uint64(start_state)
        while index < end:
            while index < limit:
                code = as_int(codes[np.uint64(index)])
                entry = entries[np.uint64(code)]
                step = state + np.uint64(entry & 0xFF)
                action = as_int(actions[step])
                if action == _LOOK_BACK:
                    break
                state = np.uint64(following[step])
                if code | before >= floor:
                    action |= (action == _GO_ON) & (not is_joint(pairs, masks, before, code))
                # These are kept only if the count grows, which needs no branch.
                starts[np.uint64(count)], marks[np.uint64(count)] = index, 2 * size + (action & 1)
                names[np.uint64(size)] = entry >> 16
                count, size = count + (action != _GO_ON), size + (entry >> 8 & 0xFF)
                index, before = index + 1, code
            if index == limit and actions[state + np.uint64(NOTHING)] != _LOOK_BACK:
                limit, state = end, np.uint64(start_state)
                continue
            count -= 1  # back to where the word began, to go over it again knowing its end
            while marks[count] & 1:
                count -= 1
            index, size = starts[count], marks[count] >> 1
            limit, state = _word_end(kinds, table, codes, index, end), np.uint64(start_of_plain)
    firsts[-1], starts[count], marks[count] = count, len(codes), 2 * size
