"""Cutting pieces into parts that BPE can merge one at a time.

A piece of Chinese is a whole clause, which is slow to merge and seldom repeats. But no merge can
join two characters that stand side by side in no token. Cutting at each such place changes no id,
and leaves parts of a character or two, which repeat, and so are worth caching.
"""

from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IntArray
from corpusmill.kernel import kernel

_PAIR_BITS = 21
_MIXER = 0x2545F4914F6CDD1D


class Joints(NamedTuple):
    """Where a token joins two characters. Any doubt counts as a joint, which only costs time.

    A token may hold just part of one of them. Such a joint is a bit that the first character has in
    `torn_after` and the second in `torn_before`.
    """

    pairs: ByteArray  # a bit for the hash of each two whole characters
    torn_after: IntArray  # by code point
    torn_before: IntArray


def find_joints(token_bytes: ByteArray, token_offsets: IntArray, spellings: CodeArray) -> Joints:
    """`spellings` are those of `utf8_by_code`."""
    joints = Joints(
        np.zeros(1 << _PAIR_BITS >> 3, np.uint8), *np.zeros((2, len(spellings)), np.int64)
    )
    _note_joints(*joints, token_bytes, token_offsets, spellings)
    return joints


@kernel
def _pair_bit(before: int, after: int) -> int:
    return int(np.uint64((before << 32 | after) * _MIXER) >> np.uint64(64 - _PAIR_BITS))


@kernel
def _code_at(data: ByteArray, start: int, end: int) -> int:
    """The character that starts at `start`, or -1 if that is inside one, or it goes past `end`."""
    first = int(data[start])
    more = (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
    if first & 0xC0 == 0x80 or first > 0xF4 or start + more >= end:
        return -1
    code = np.int64(first & 0x7F >> more)
    for index in range(start + 1, start + 1 + more):
        code = code << 6 | data[index] & 0x3F
    return int(code)


@kernel
def _note_joints(
    pairs: ByteArray,
    torn_after: IntArray,
    torn_before: IntArray,
    data: ByteArray,
    offsets: IntArray,
    spellings: CodeArray,
) -> None:
    by_last_byte, by_first_byte = np.zeros(256, np.int64), np.zeros(256, np.int64)
    for token in range(len(offsets) - 1):
        start, end = offsets[token], offsets[token + 1]
        for index in range(start + 1, end):
            if data[index] & 0xC0 == 0x80:  # inside a character
                continue
            before, after = _code_at(data, start, index), _code_at(data, index, end)
            start, last_byte, first_byte = index, data[index - 1], data[index]
            if max(before, after) >= len(spellings):
                continue
            if min(before, after) >= 0:
                bit = _pair_bit(before, after)
                pairs[bit >> 3] |= 1 << (bit & 7)
                continue
            # The torn side marks all characters with that byte, so it alone picks the bit.
            torn = 1 << (first_byte % 32 if after < 0 else 32 + last_byte % 32)
            if before < 0:
                by_last_byte[last_byte] |= torn
            else:
                torn_after[before] |= torn
            if after < 0:
                by_first_byte[first_byte] |= torn
            else:
                torn_before[after] |= torn
    for code, spelling in enumerate(spellings):
        shift = 8 * ((code >= 0x80) + (code >= 0x800) + (code >= 0x10000))
        torn_after[code] |= by_last_byte[spelling & 0xFF]
        torn_before[code] |= by_first_byte[spelling >> shift]


@kernel
def cut_parts(
    pairs: ByteArray,
    torn_after: IntArray,
    torn_before: IntArray,
    codes: CodeArray,
    starts_piece: BoolArray,
) -> IntArray:
    """The offsets of the pieces, and those between characters that no token joins."""
    offsets, count, before = np.empty(len(codes) + 1, np.int64), 0, np.int64(0)
    for index in range(len(codes)):
        code = np.int64(codes[index])
        bit = np.uint64(_pair_bit(int(before), int(code)))
        joins = pairs[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1) != 0
        joins |= torn_after[np.uint64(before)] & torn_before[np.uint64(code)] != 0
        offsets[np.uint64(count)] = index  # and kept only if the count grows, which needs no branch
        count, before = count + (starts_piece[index] | (not joins)), code
    offsets[count] = len(codes)
    return offsets[: count + 1]
