"""Padding one field: choose the dtype, fill one NumPy array, and hand it to the backend."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.collating import UnpaddableError
from corpusmill.collating.backends import FRAMEWORKS, convert
from corpusmill.collating.dtypes import BFLOAT16, FLOAT, cast
from corpusmill.collating.fields import Padding
from corpusmill.collating.nesting import Leaves, take_apart


def pad(column: list[Any], padding: Padding, backend: str) -> Any:
    """The values of one field, as the backend's kind of array.

    >>> pad([[1, 2], [3]], Padding(value=-100), "raw")
    [[1, 2], [3, -100]]
    """
    levels, leaves = take_apart(column)
    name = padding.dtype or _own_dtype(leaves, backend)
    dtype = _named(name, backend) if name else _inferred(leaves, padding.value, backend)
    arrays = [cast(array, dtype, round_integers=bool(padding.dtype)) for array in leaves.arrays]
    block = arrays[0]
    if leaves.depth or levels:  # a column of scalars has no use for a pad value
        fill = _fill(padding.value, dtype)
        if leaves.depth:
            block = _stack(arrays, fill)
        for lengths in reversed(levels):
            block = _group(block, lengths, fill)
    return convert(block, backend, bfloat16=name == BFLOAT16)


def _own_dtype(leaves: Leaves, backend: str) -> str | None:
    """A framework's tensors come back to it with the dtype that they had."""
    return leaves.tensors[1] if leaves.tensors and leaves.tensors[0] == backend else None


def _named(name: str, backend: str) -> np.dtype[Any]:
    framework = FRAMEWORKS.get(backend)
    if name in (framework.lacks if framework else [BFLOAT16]):
        raise UnpaddableError(f"{backend} has no {name}")
    return np.dtype("float32" if framework and name in (FLOAT, BFLOAT16) else name)


def _inferred(leaves: Leaves, pad_value: Any, backend: str) -> np.dtype[Any]:
    dtype = leaves.dtype
    if dtype is None:
        dtype = np.dtype(np.float64 if isinstance(pad_value, float) else np.int64)
    framework = FRAMEWORKS.get(backend)
    widened = framework and framework.widens_arrays and leaves.depth
    if dtype.kind == "f" and framework and (widened or dtype.itemsize > 4):
        return np.dtype(np.float32)
    if dtype.kind in "iu" and dtype != np.int64:
        limits = np.iinfo(dtype)
        outgrown = leaves.depth and not limits.min <= pad_value.real <= limits.max
        if widened or outgrown or (framework and dtype.name in framework.lacks):
            return np.dtype(np.int64)
    return _named(dtype.name, backend) if dtype.kind == "c" else dtype


def _fill(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if value == 0:
        return np.zeros((), dtype)
    try:
        return cast(np.array([value]), dtype, round_integers=True).reshape(())
    except UnpaddableError as error:
        raise UnpaddableError(f"{error}, its pad_val") from None


def _stack(arrays: list[NDArray[Any]], fill: NDArray[Any]) -> NDArray[Any]:
    """One array of arrays, which are padded along every axis.

    >>> _stack([np.array([1, 2]), np.array([3])], np.array(-1)).tolist()
    [[1, 2], [3, -1]]
    """
    if arrays[0].ndim == 1:  # the usual case, and faster
        return _group(np.concatenate(arrays), list(map(len, arrays)), fill)
    shape = map(max, zip(*(array.shape for array in arrays), strict=True))
    block = np.full((len(arrays), *shape), fill)
    for slot, array in zip(block, arrays, strict=True):
        slot[tuple(map(slice, array.shape))] = array
    return block


def _group(items: NDArray[Any], lengths: list[int], fill: NDArray[Any]) -> NDArray[Any]:
    """Deals items out to rows of these lengths, and pads the rows.

    >>> _group(np.array([1, 2, 3]), [2, 0, 1], np.array(-1)).tolist()
    [[1, 2], [-1, -1], [3, -1]]
    """
    shape = (len(lengths), max(lengths), *items.shape[1:])
    if min(lengths) == shape[1]:
        return items.reshape(shape)
    block = np.full(shape, fill)
    start = 0
    for row, length in enumerate(lengths):
        block[row, :length] = items[start : start + length]
        start += length
    return block
