"""A Parquet writer for one kind of table: columns of 32-bit integers, or of lists of them.

pyarrow works out the nesting of a list one value at a time, and with it a roberta job took 1.9
times as long as for TFRecords. Here it is two runs a row. The numbers that name fields and
encodings are those of parquet.thrift, in Apache's specification.
"""

import gzip
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from corpusmill.arrays import ByteArray, IdArray, Ragged, as_int
from corpusmill.kernel import kernel
from corpusmill.varints import put_varint

Words = NDArray[np.uint64]
Struct = dict[int, Any]  # Thrift's: by field number, in rising order

_MAGIC = b"PAR1"
_INT32, _LIST, _DATA_PAGE = 1, 3, 0
_REQUIRED, _REPEATED = 0, 2
_RUN_LENGTHS, _DELTAS = 3, 5
_CODECS = {"none": 0, "gzip": 2}
_BLOCK, _MINIBLOCK = 1024, 128  # values


class Long(int):
    """An i64. A plain int is an i32."""


_TYPES = {int: 5, Long: 6, str: 8, list: 9, dict: 12}


class IntegerWriter:
    """Gives a file's bytes in turn. A vector is a column of numbers. No list may be empty."""

    def __init__(self, compression: str) -> None:
        self._compression, self._position = compression, 0
        self._schema: list[Struct] = []
        self._groups: list[Struct] = []

    def row_group(self, columns: Mapping[str, IdArray | Ragged]) -> bytes:
        pieces = [] if self._groups else [_MAGIC]
        self._position += sum(map(len, pieces))
        self._schema = [{4: "schema", 5: len(columns)}]
        chunks, plain_size = [], 0
        for name, rows in columns.items():
            path, elements = _schema_of(name, is_list=len(rows.shape) > 1)
            values = rows.values if isinstance(rows, Ragged) else rows
            header, page, size = self._page(values, _levels(rows))
            facts: Struct = {1: _INT32, 2: [_RUN_LENGTHS, _DELTAS], 3: path}
            facts |= {4: _CODECS[self._compression], 5: Long(values.size)}
            facts |= {6: Long(len(header) + size), 7: Long(len(header) + len(page))}
            chunks.append({2: Long(0), 3: facts | {9: Long(self._position)}})
            self._schema += elements
            self._position += len(header) + len(page)
            plain_size += len(header) + size
            pieces += [header, page]
        self._groups.append({1: chunks, 2: Long(plain_size), 3: Long(len(rows))})
        return b"".join(pieces)

    def footer(self) -> bytes:
        rows = Long(sum(group[3] for group in self._groups))
        footer = _thrift({1: 2, 2: self._schema, 3: rows, 4: self._groups, 6: "corpusmill"})
        return footer + struct.pack("<I", len(footer)) + _MAGIC

    def _page(self, values: IdArray, levels: bytes) -> tuple[bytes, bytes, int]:
        """Its header, its content as stored, and the size of that before compression."""
        plain = levels + _packed_deltas(np.ascontiguousarray(values, np.int32).ravel()).data
        page = gzip.compress(plain, 1, mtime=0) if self._compression == "gzip" else plain
        checksum = int(np.uint32(crc32(page)).view(np.int32))
        encodings = {1: values.size, 2: _DELTAS, 3: _RUN_LENGTHS, 4: _RUN_LENGTHS}
        header = _thrift({1: _DATA_PAGE, 2: len(plain), 3: len(page), 4: checksum, 5: encodings})
        return header, page, len(plain)


def _schema_of(name: str, *, is_list: bool) -> tuple[list[str], list[Struct]]:
    """The path to a column's values, and the elements of the schema along it."""
    number: Struct = {1: _INT32, 3: _REQUIRED, 4: "element" if is_list else name}
    if not is_list:
        return [name], [number]
    outer: Struct = {3: _REQUIRED, 4: name, 5: 1, 6: _LIST, 10: {_LIST: {}}}
    return [name, "list", "element"], [outer, {3: _REPEATED, 4: "list", 5: 1}, number]


def _levels(rows: IdArray | Ragged) -> bytes:
    """As runs: 0 where a value begins a row and otherwise 1, and then 1 for "not null"."""

    def run(length: int, level: int) -> bytes:
        return _varint(length << 1) + bytes([level]) if length else b""

    if isinstance(rows, Ragged):
        starts = b"".join(run(1, 0) + run(width - 1, 1) for width in rows.lengths.tolist())
        parts = starts, run(len(rows.values), 1)
    elif rows.ndim > 1:
        parts = (run(1, 0) + run(rows.shape[1] - 1, 1)) * len(rows), run(rows.size, 1)
    else:
        return b""
    return b"".join(struct.pack("<I", len(part)) + part for part in parts)


def _varint(value: int) -> bytes:
    return bytes([value & 127 | 128]) + _varint(value >> 7) if value > 127 else bytes([value])


def _thrift(value: Any) -> bytes:
    """Thrift's compact encoding, as far as Parquet's headers and footers need it.

    >>> _thrift({1: -2, 3: ["a"]}).hex(" ")
    '15 03 29 18 01 61 00'
    """
    if isinstance(value, int):
        return _varint(value << 1 ^ value >> 63)
    if isinstance(value, str):
        return _varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        head = bytes([min(len(value), 15) << 4 | _TYPES[type(value[0])]])
        long_size = _varint(len(value)) if len(value) >= 15 else b""
        return head + long_size + b"".join(map(_thrift, value))
    pieces, before = [], 0
    for number, field in value.items():
        pieces += [bytes([number - before << 4 | _TYPES[type(field)]]), _thrift(field)]
        before = number
    return b"".join([*pieces, b"\0"])


@kernel
def _packed_deltas(values: IdArray) -> ByteArray:
    """DELTA_BINARY_PACKED. A block has its least step between values, and for each of its
    miniblocks, the steps above that in as few bits as they need.
    """
    out = np.empty(5 * len(values) + 8 * _BLOCK, np.uint8)
    at = 0
    for number in (_BLOCK, _BLOCK // _MINIBLOCK, len(values)):
        at = put_varint(out, at, number)
    at = put_varint(out, at, as_int(values[0]) << 1 ^ as_int(values[0]) >> 63)
    steps, scratch = np.empty(_BLOCK, np.int32), np.empty(_MINIBLOCK, np.uint64)
    for first in range(0, len(values) - 1, _BLOCK):
        block = values[first : first + _BLOCK + 1]
        count, least = len(block) - 1, np.int32(0x7FFFFFFF)
        for index in range(count):
            steps[index] = block[index + 1] - block[index]
            least = min(least, steps[index])
        steps[count:] = least
        widths_at = put_varint(out, at, as_int(least) << 1 ^ as_int(least) >> 63)
        at = widths_at + _BLOCK // _MINIBLOCK
        for part in range(_BLOCK // _MINIBLOCK):
            its_steps = steps[part * _MINIBLOCK : (part + 1) * _MINIBLOCK]
            bits, width = np.uint32(0), 0
            for index in range(_MINIBLOCK):
                bits |= np.uint32(its_steps[index] - least)
            while bits >> width:
                width += 1
            out[widths_at + part] = width
            if width:
                size = _MINIBLOCK * width // 8
                _pack(its_steps, least, width, scratch, out[at : at + size])
                at += size
    return out[:at]


@kernel
def _pack(steps: IdArray, least: Any, width: int, scratch: Words, out: ByteArray) -> None:
    """Four steps at a time are joined into one number, since few are over 16 bits wide."""
    if width <= 16:
        for group in range(_MINIBLOCK // 4):
            joined = np.uint64(0)
            for place in range(4):
                step = np.uint64(np.uint32(steps[4 * group + place] - least))
                joined |= step << np.uint64(place * width)
            scratch[group] = joined
        _join(scratch[: _MINIBLOCK // 4], 4 * width, out)
    else:
        for group in range(_MINIBLOCK // 2):
            low = np.uint64(np.uint32(steps[2 * group] - least))
            high = np.uint64(np.uint32(steps[2 * group + 1] - least))
            scratch[group] = low | high << np.uint64(width)
        _join(scratch[: _MINIBLOCK // 2], 2 * width, out)


@kernel
def _join(numbers: Words, width: int, out: ByteArray) -> None:
    """End to end, from each word's lowest bit. They fill whole words."""
    words = out.view(np.uint64)
    held, filled, count = np.uint64(0), 0, 0
    for number in numbers:
        held |= number << np.uint64(filled)
        words[np.uint64(count)] = held
        if filled + width >= 64:
            held, count = number >> np.uint64(1) >> np.uint64(63 - filled), count + 1
        filled = filled + width & 63
