"""Array types, and the flat-array-plus-offsets idiom that all batches use.

`offsets` has one entry more than there are items: item i is `flat[offsets[i] : offsets[i + 1]]`.
"""

import math
import sys
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

BoolArray = NDArray[np.bool_]
ByteArray = NDArray[np.uint8]
CodeArray = NDArray[np.uint32]  # Unicode code points
FloatArray = NDArray[np.float64]
IdArray = NDArray[np.int32]  # token ids
IntArray = NDArray[np.int64]
RandomStates = NDArray[np.uint64]

# For kernels, in which a value keeps the width of the array that it was read from.
as_int = cast(Callable[[Any], int], np.int64)

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples, less their whole parts, spread most evenly


def offsets_of(lengths: ArrayLike) -> IntArray:
    """Offsets of consecutive items with these lengths.

    >>> offsets_of([2, 0, 3])
    array([0, 2, 2, 5])
    """
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def lengths_of(items: Sequence[Sized]) -> IntArray:
    return np.fromiter(map(len, items), np.int64, len(items))


def join_offsets(parts: Sequence[IntArray]) -> IntArray:
    """
    >>> join_offsets([np.array([0, 2, 3]), np.array([0]), np.array([0, 4])])
    array([0, 2, 3, 7])
    """
    steps = np.diff(np.concatenate(parts))
    seams = offsets_of([*map(len, parts)])[1:-1] - 1
    return offsets_of(np.delete(steps, seams))


def end_to_end(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate`, with no copy of parts that already follow each other in one array.

    >>> whole = np.arange(5)
    >>> end_to_end([whole[1:2], whole[2:4]]).base is whole, end_to_end([whole[3:], whole[:1]])
    (True, array([3, 4, 0]))
    """
    first, sizes = parts[0], offsets_of([each.nbytes for each in parts])
    whole = first.base
    if not isinstance(whole, np.ndarray) or (whole.dtype, whole.ndim) != (first.dtype, 1):
        return np.concatenate(parts)
    for each, size in zip(parts, sizes.tolist(), strict=False):
        is_next = each.ctypes.data == first.ctypes.data + size and each.flags.c_contiguous
        if each.base is not whole or not is_next:
            return np.concatenate(parts)
    start = (first.ctypes.data - whole.ctypes.data) // first.itemsize
    return whole[start : start + sizes[-1] // first.itemsize]


def distinct(values: IntArray) -> IntArray:
    """What np.unique gives. That hashes the values, which for millions is slower than sorting."""
    values = np.sort(values)
    return np.delete(values, np.flatnonzero(values[1:] == values[:-1]))


def codes_of(text: str) -> CodeArray:
    """The code points of a text, in a writable array so that kernels see one array type."""
    return np.frombuffer(bytearray(text, "utf-32-le"), np.uint32)


def text_of(codes: CodeArray) -> str:
    return codes.tobytes().decode("utf-32-le")


def ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Several ranges, end to end.

    >>> ranges(np.array([7, 0, 3]), np.array([2, 0, 3]))
    array([7, 8, 3, 4, 5])
    """
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths.

    >>> Ragged(np.array([5, 6, 7]), np.array([0, 1, 3])).take(np.array([1, 0])).padded(3, -1)
    array([[ 6,  7, -1],
           [ 5, -1, -1]])
    """

    values: NDArray[Any]
    offsets: IntArray

    @classmethod
    def of(cls, rows: "NDArray[Any] | Ragged") -> "Ragged":
        if isinstance(rows, Ragged):
            return rows
        return cls(rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def shape(self) -> tuple[int, None]:
        return len(self), None

    @property
    def lengths(self) -> IntArray:
        return np.diff(self.offsets)

    def between(self, first: int, stop: int) -> "Ragged":
        bounds = self.offsets[first : stop + 1]
        return Ragged(self.values[bounds[0] : bounds[-1]], bounds - bounds[0])

    @staticmethod
    def join(parts: "Sequence[Ragged]") -> "Ragged":
        values = np.concatenate([part.values for part in parts])
        return Ragged(values, join_offsets([part.offsets for part in parts]))

    def take(self, rows: IntArray, most: int | IntArray = sys.maxsize) -> "Ragged":
        """These rows, each cut to `most` values."""
        starts = self.offsets[rows]
        lengths = np.minimum(self.offsets[rows + 1] - starts, most)
        return Ragged(self.values.take(ranges(starts, lengths), axis=0), offsets_of(lengths))

    def padded(self, width: int, pad: int) -> NDArray[Any]:
        matrix = np.full((len(self), width), pad, self.values.dtype)
        matrix[np.arange(width) < self.lengths[:, None]] = self.values
        return matrix


class Growing:
    """An array that is extended where it lies, so that a huge one is never held twice.

    >>> numbers = Growing(np.int64)
    >>> numbers.extend(np.array([1])), numbers.extend(np.array([2, 3])), numbers.values
    (None, None, array([1, 2, 3]))
    """

    def __init__(self, dtype: type[np.generic]) -> None:
        self.values: NDArray[Any] = np.empty(0, dtype)
        self._is_own = False

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: NDArray[Any]) -> None:
        if not (size := len(self)):
            self.values = more
        elif self._is_own:
            self.values.resize(size + len(more), refcheck=False)
            self.values[size:] = more
        else:
            self.values, self._is_own = np.concatenate([self.values, more]), True
