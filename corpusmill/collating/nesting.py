"""Taking one field's values apart, into the lengths of its lists and the numbers in them."""

import struct
import sys
from array import array as typed_array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import countOf, iconcat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray
from corpusmill.collating import MAX_DEPTH, TooDeepError, UnpaddableError
from corpusmill.collating.backends import FRAMEWORKS, framework_of
from corpusmill.collating.dtypes import NUMERIC, common_dtype, tensor_dtype

# CPython fills an array of unsigned longs three times as fast as a signed one, or as NumPy does.
_UNSIGNED = "L" if typed_array("L").itemsize == 8 else "Q"


@dataclass(frozen=True)
class Leaves:
    """What the innermost lists hold: numbers, arrays or tensors."""

    arrays: list[NDArray[Any]]  # one for each leaf, or if the leaves are scalars one for all
    dtype: np.dtype[Any] | None  # None if there is nothing to tell it by
    depth: int = 0  # the dimensions of each leaf
    tensors: tuple[str, str] | None = None  # their framework and dtype, if all leaves share them


def take_apart(column: list[Any]) -> tuple[list[list[int]], Leaves]:
    """The lengths of all lists, level by level from the outside, and their leaves.

    It walks a level at a time, so that no Python code runs for each number.

    >>> lengths, leaves = take_apart([[[1, 2], [3]], [[4]]])
    >>> lengths, leaves.arrays
    ([[2, 1], [2, 1, 1]], [array([1, 2, 3, 4])])
    """
    lengths: list[list[int]] = []
    rows: list[Any] = [column]
    while (integers := _joined_integers(rows)) is None:
        level: list[Any] = reduce(iconcat, rows, [])
        kinds = _kinds(level)
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            leaves = _read_leaves(level, kinds)
            _check_depth(len(lengths) + leaves.depth)
            return lengths, leaves
        _check_depth(len(lengths) + 1)
        rows = [item if isinstance(item, list | tuple) else _as_row(item) for item in level]
        lengths.append(list(map(len, rows)))
    return lengths, Leaves([integers], integers.dtype)


def _joined_integers(rows: Sequence[Any]) -> IntArray | None:
    """The rows end to end, or None unless they start with an int and all fit int64 exactly.

    This is the fast path for lists of Python ints, which are most of the cost of a batch.

    >>> _joined_integers([[1, 2], [], [-100]])
    array([   1,    2, -100])
    >>> _joined_integers([[1, 2], [3.0]]) is None
    True
    """
    if type(next((row[0] for row in rows if row), None)) is not int:
        return None
    # Both ways take only what has __index__. Floats lack it, but not these frameworks' tensors.
    suspect = "paddle" in sys.modules or "jittor" in sys.modules
    try:
        if suspect and type(sum(map(sum, rows))) is not int:
            return None
        try:
            return _unsigned(rows)
        except (OverflowError, TypeError):  # a negative number, or a row that is a tuple
            return _signed(rows)
    except Exception:  # each framework's __index__ raises its own; the slow path finds the reason
        return None


def _unsigned(rows: Sequence[Any]) -> IntArray | None:
    buffer = typed_array(_UNSIGNED)
    for row in rows:
        buffer.fromlist(row)
    flat = np.frombuffer(buffer, np.int64)
    return flat if flat.min() >= 0 else None  # those from 2**63 up look negative


def _signed(rows: Sequence[Any]) -> IntArray:
    packed = [struct.Struct(f"{len(row)}q").pack(*row) for row in rows]
    return np.frombuffer(bytearray().join(packed), np.int64)


def _kinds(level: list[Any]) -> set[type]:
    if level and countOf(map(type, level), type(level[0])) == len(level):
        return {type(level[0])}  # counting is faster than filling a set
    return set(map(type, level))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooDeepError(f"lists are nested more than {MAX_DEPTH} deep")


def _as_row(item: Any) -> list[Any]:
    if _is_array(type(item)) and (array := _read_array(item)).ndim:
        return list(array)
    raise UnpaddableError(f"it has both lists and {type(item).__name__} values at one depth")


def _is_array(kind: type) -> bool:
    return framework_of(kind) is not None or hasattr(kind, "__array__")


def _read_array(value: Any) -> NDArray[Any]:
    framework = None if type(value) is np.ndarray else framework_of(type(value))
    try:
        array = np.asarray(FRAMEWORKS[framework].read(value) if framework else value)
    except (TypeError, ValueError, RuntimeError) as error:  # a sparse tensor, for one
        raise UnpaddableError(f"NumPy cannot read its {type(value).__name__} values") from error
    if array.dtype.kind not in NUMERIC:
        raise UnpaddableError(f"it holds {array.dtype} values, which are not numbers")
    return array


def _read_leaves(values: list[Any], kinds: set[type]) -> Leaves:
    if not values:
        return Leaves([np.zeros(0, np.bool_)], None)
    if all(issubclass(kind, int | float | complex | np.generic) for kind in kinds):
        return _scalars(values, kinds)
    for kind in kinds:
        if not (issubclass(kind, int | float | complex) or _is_array(kind)):
            raise UnpaddableError(f"it holds {kind.__name__} values, which are not numbers")
    arrays = [_read_array(value) for value in values]
    depths = {array.ndim for array in arrays}
    if len(depths) > 1:
        raise UnpaddableError(f"its values have {min(depths)} to {max(depths)} dimensions")
    # np.array([]) is float64, which must not turn ids into floats.
    dtype = common_dtype({array.dtype for array in arrays if array.size} or {arrays[0].dtype})
    (depth,) = depths
    if not depth:
        arrays = [np.array([array.item() for array in arrays], object)]
    return Leaves(arrays, dtype, depth, _shared_origin(values, kinds))


def _scalars(values: list[Any], kinds: set[type]) -> Leaves:
    dtype = common_dtype({_scalar_dtype(kind) for kind in kinds})
    if kinds == {float}:  # twice as fast as fromiter
        packed = bytearray(struct.Struct(f"{len(values)}d").pack(*values))
        return Leaves([np.frombuffer(packed, dtype)], dtype)
    if len(kinds) == 1:
        with suppress(OverflowError):
            return Leaves([np.fromiter(values, dtype, len(values))], dtype)
    # As Python objects they stay exact until the dtype is known.
    exact = [value.item() if isinstance(value, np.generic) else value for value in values]
    return Leaves([np.array(exact, object)], dtype)


def _scalar_dtype(kind: type) -> np.dtype[Any]:
    if not issubclass(kind, np.generic):
        return np.dtype(next(base for base in kind.__mro__ if base in (bool, int, float, complex)))
    if np.dtype(kind).kind not in NUMERIC:
        raise UnpaddableError(f"it holds {kind.__name__} values, which are not numbers")
    return np.dtype(kind)


def _shared_origin(values: list[Any], kinds: set[type]) -> tuple[str, str] | None:
    framework, *others = set(map(framework_of, kinds))
    if framework is None or others:
        return None
    dtypes = {tensor_dtype(value.dtype) for value in values}
    return (framework, dtypes.pop()) if len(dtypes) == 1 else None
