"""The fast path from lists of Python ints to an array, which is most of the cost of a batch."""

import struct
import sys
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray

# CPython fills an array of unsigned longs three times as fast as a signed one, or as NumPy does.
_UNSIGNED = "L" if array("L").itemsize == 8 else "Q"


def joined_integers(rows: Sequence[Any]) -> IntArray | None:
    """The rows end to end, or None unless they start with an int and all fit int64 exactly.

    >>> joined_integers([[1, 2], [], [-100]])
    array([   1,    2, -100])
    >>> joined_integers([[1, 2], [3.0]]) is None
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
    buffer = array(_UNSIGNED)
    for row in rows:
        buffer.fromlist(row)
    flat = np.frombuffer(buffer, np.int64)
    return flat if flat.min() >= 0 else None  # those from 2**63 up look negative


def _signed(rows: Sequence[Any]) -> IntArray:
    packed = [struct.Struct(f"{len(row)}q").pack(*row) for row in rows]
    return np.frombuffer(bytearray().join(packed), np.int64)
