"""Writing whole numbers as protobuf does: seven bits a byte, the lowest first."""

import numpy as np

from corpusmill.arrays import ByteArray, IdArray, IntArray, as_int
from corpusmill.kernel import kernel
from corpusmill.vectors import put_eight

MOST_BYTES = 10  # which is what any negative number takes
SPARE_BYTES = 8  # that `put_lists` may write past its end

_BLOCK = 512


@kernel
def varint_size(value: int) -> int:
    size = 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21) + (value >= 1 << 28)
    return MOST_BYTES if value < 0 else size


@kernel
def put_varint(out: ByteArray, at: int, value: int) -> int:
    """Gives the place after it."""
    bits = np.uint64(value)
    while bits >= np.uint64(0x80):
        out[at] = bits | np.uint64(0x80)
        at, bits = at + 1, bits >> np.uint64(7)
    out[at] = bits
    return at + 1


def put_lists(out: ByteArray, at: int, values: IdArray, offsets: IntArray) -> IntArray:
    """Writes each list from `at` on, and gives their offsets.

    >>> out = np.zeros(20, np.uint8)
    >>> put_lists(out, 1, np.array([1, 300, 2], np.int32), np.array([0, 2, 3])), out[1:5]
    (array([1, 4, 5]), array([  1, 172,   2,   2], dtype=uint8))
    """
    bounds = np.empty(len(offsets), np.int64)
    _put_lists(out, at, values, offsets, np.empty(_BLOCK, np.int32), bounds)
    return bounds


@kernel
def _put_lists(
    out: ByteArray, at: int, values: IdArray, offsets: IntArray, words: IdArray, bounds: IntArray
) -> None:
    """An id's size is hard to predict, so its bytes and size are worked out with no branch."""
    for row in range(len(offsets) - 1):
        bounds[row] = at
        for first in range(offsets[row], offsets[row + 1], _BLOCK):
            size, bits = min(_BLOCK, offsets[row + 1] - first), np.int32(0)
            for step in range(size):  # the compiler makes vector instructions of this
                value = values[np.uint64(first + step)]
                word = value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000
                word |= 0x3008080 if value >= 1 << 14 else 0x2000080 if value >= 1 << 7 else 1 << 24
                words[np.uint64(step)], bits = word, np.int32(bits | value)
            if bits >> 21:
                for step in range(size):
                    at = put_varint(out, at, as_int(values[first + step]))
                continue
            for step in range(size):
                word = words[np.uint64(step)]
                put_eight(out, at, word)
                at += word >> 24
    bounds[-1] = at
