"""Which two characters a token can join.

A piece of Chinese is a whole clause, which is slow to merge and seldom repeats. But no merge can
join two characters that stand side by side in no token. Cutting at each such place changes no id,
and leaves parts of a character or two, which repeat, and so are worth caching.
"""

from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IntArray, as_int
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.characters import CODE_POINTS

_PAIR_BITS = 21
_BYTE_BITS = 31  # in a mask: for a character's first byte, and as many for its last
_LOSSY_FIRST, _LOSSY_SECOND = 1 << 62, -1 << 63
_TORN = -1  # in place of a code point: only some of a character's bytes

AFTER, BEFORE = range(2)  # the columns of the masks


class Joints(NamedTuple):
    """Any doubt counts as a joint, which only costs time.

    A token may hold just part of one of the two. Such a joint is a bit that the first character has
    in its mask for what comes after it, and the second in its mask for what comes before.
    """

    pairs: ByteArray  # a bit for the hash of each two whole characters
    torn_codes: IntArray  # the characters that a token joins to part of another, in order
    torn_masks: IntArray
    byte_masks: IntArray  # for every character that ends, or begins, with each byte

    def masks(self, codes: CodeArray, is_lossy: BoolArray, is_fused: BoolArray) -> IntArray:
        """A character `is_lossy` if some of its bytes are dropped, so that its neighbours meet. Two
        that are both `is_fused` make one unknown token.
        """
        spellings = [chr(code).encode() for code in codes.tolist()]
        ends = np.array([(each[-1], each[0]) for each in spellings])
        masks: IntArray = self.byte_masks[ends, [AFTER, BEFORE]] | [_LOSSY_SECOND, _LOSSY_FIRST]
        is_torn = np.isin(codes, self.torn_codes)
        masks[is_torn] |= self.torn_masks[self.torn_codes.searchsorted(codes[is_torn])]
        masks[is_lossy] = -1
        masks[is_fused] |= 1
        return masks


def joints_of_characters(codes: CodeArray, offsets: IntArray) -> Joints:
    """For tokens that are spelled in whole characters."""
    return _joints(codes.astype(np.int64), offsets, *np.zeros((2, len(codes)), np.int64))


def joints_of_bytes(data: ByteArray, offsets: IntArray) -> Joints:
    """For tokens that are spelled in UTF-8, and may begin or end inside a character."""
    is_start = np.append(data & 0xC0 != 0x80, True)
    is_start[offsets] = True
    bounds = np.flatnonzero(is_start)
    starts, sizes, values = bounds[:-1], np.diff(bounds), np.append(data, [0] * 3).astype(np.int64)
    firsts = values[starts]
    needed = np.array([1, 0, 2, 3, 4, 0])[np.digitize(firsts, [0x80, 0xC0, 0xE0, 0xF0, 0xF5])]
    codes = np.where(needed > 1, firsts & 0x7F >> needed, firsts)
    for step in 1, 2, 3:
        codes = np.where(needed > step, codes << 6 | values[starts + step] & 0x3F, codes)
    codes[(sizes != needed) | (codes >= CODE_POINTS)] = _TORN
    return _joints(codes, bounds.searchsorted(offsets), firsts, values[bounds[1:] - 1])


def _joints(codes: IntArray, offsets: IntArray, firsts: IntArray, lasts: IntArray) -> Joints:
    """`firsts` and `lasts` are each character's first and last byte."""
    follows = np.ones(len(codes) + 1, bool)
    follows[offsets] = False
    seconds = np.flatnonzero(follows)
    before, after = codes[seconds - 1], codes[seconds]
    is_whole = (before != _TORN) & (after != _TORN)
    is_pair = np.zeros(1 << _PAIR_BITS, bool)
    is_pair[(before << 32 | after)[is_whole] * MIXER >> 64 - _PAIR_BITS & len(is_pair) - 1] = True

    before, after, seconds = before[~is_whole], after[~is_whole], seconds[~is_whole]
    first, last = firsts[seconds], lasts[seconds - 1]
    # The torn side marks all characters with that byte, so it alone picks the bit.
    bits = 1 << np.where(after == _TORN, first % _BYTE_BITS, _BYTE_BITS + last % _BYTE_BITS)
    torn_codes = np.setdiff1d([before, after], [_TORN])
    torn_masks, byte_masks = np.zeros((len(torn_codes), 2), np.int64), np.zeros((256, 2), np.int64)
    for column, its_codes, its_bytes in (AFTER, before, last), (BEFORE, after, first):
        is_torn = its_codes == _TORN
        np.bitwise_or.at(byte_masks[:, column], its_bytes[is_torn], bits[is_torn])
        rows = torn_codes.searchsorted(its_codes[~is_torn])
        np.bitwise_or.at(torn_masks[:, column], rows, bits[~is_torn])
    return Joints(np.packbits(is_pair, bitorder="little"), torn_codes, torn_masks, byte_masks)


@kernel
def is_pair(pairs: ByteArray, before: int, after: int) -> bool:
    bit = np.uint64((before << 32 | after) * MIXER) >> np.uint64(64 - _PAIR_BITS)
    return bool(pairs[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1))


@kernel
def is_joint(pairs: ByteArray, masks: IntArray, before: int, after: int) -> bool:
    is_torn = masks[np.uint64(before), AFTER] & masks[np.uint64(after), BEFORE] != 0
    return bool(is_torn | is_pair(pairs, before, after))


@kernel
def last_gap(pairs: ByteArray, masks: IntArray, codes: CodeArray, start: int) -> int:
    """The last place after `start` that is no joint, or else `start`."""
    place = len(codes) - 1
    while place > start and is_joint(pairs, masks, as_int(codes[place - 1]), as_int(codes[place])):
        place -= 1
    return max(place, start)
