"""The .origins files, which have the unit, file and line of every article in every record.

Each covers the shards of one writer, in blocks. A block is four 32-bit numbers (the shard's number
in the file, records, articles, and bytes) and then varints. An article's varint has the change of
line from the article before, a bit that says whether its file is another, and a bit that ends the
record. The changes of unit and file follow them all. So in input order, an article takes one byte.
"""

import struct
from collections.abc import Iterator

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of, ranges
from corpusmill.storage import Location, open_file

UNIT, FILE, LINE = range(3)  # an origin's columns. Line 0 stands in for a record that has none.

_HEADER = struct.Struct("<4I")
_ENDS_RECORD, _CHANGES_FILE = 1, 2


def encode_block(shard: int, origins: Ragged) -> bytes:
    empty = origins.offsets[:-1][origins.lengths == 0]
    rows = np.insert(origins.values, empty, 0, axis=0) if len(empty) else origins.values
    steps = np.diff(rows, axis=0, prepend=0)
    steps = steps << 1 ^ steps >> 63  # so that a small negative number is small too
    changes_file = (steps[:, UNIT] | steps[:, FILE]) != 0
    heads = steps[:, LINE] << 2 | changes_file * _CHANGES_FILE
    heads[np.maximum(origins.lengths, 1).cumsum() - 1] |= _ENDS_RECORD
    data = _to_varints(np.concatenate([heads, steps[changes_file, :LINE].ravel()]))
    return _HEADER.pack(shard, len(origins), len(rows), len(data)) + data


def read_blocks(path: Location, shard: int, skip: int = 0) -> Iterator[Ragged]:
    """The origins of a shard's records, after the first `skip`. Raises ValueError if damaged."""
    with open_file(path) as file:
        while header := file.read(_HEADER.size):
            number, records, articles, size = _HEADER.unpack(header.ljust(_HEADER.size, b"\xff"))
            if number == shard and skip < records:
                origins = _decode(file.read(size), articles)
                if len(origins) != records:
                    raise ValueError("a block has the wrong number of records")
                yield origins.take(np.arange(skip, records)) if skip else origins
            else:
                file.seek(size, 1)
            skip = max(skip - records, 0) if number == shard else skip


def _decode(data: bytes, articles: int) -> Ragged:
    heads, others = np.split(_from_varints(data), [articles])
    steps = np.zeros((len(heads), 3), np.int64)
    steps[:, LINE] = heads >> 2
    steps[heads & _CHANGES_FILE != 0, :LINE] = others.reshape(-1, 2)
    rows = (steps >> 1 ^ -(steps & 1)).cumsum(axis=0)
    bounds = np.append(0, np.flatnonzero(heads & _ENDS_RECORD) + 1)
    is_known = rows[:, LINE] != 0
    return Ragged(rows[is_known], offsets_of(is_known)[bounds])


def _to_varints(values: IntArray) -> bytes:
    """
    >>> _to_varints(np.array([1, 300])).hex(" "), _from_varints(bytes.fromhex("01 ac 02"))
    ('01 ac 02', array([  1, 300]))
    """
    rests = values[:, None] >> np.arange(0, int(values.max()).bit_length() + 1, 7)
    is_used = rests > 0
    is_used[:, 0] = True
    return bytes((rests & 127 | (rests > 127) << 7)[is_used].astype(np.uint8))


def _from_varints(data: bytes) -> IntArray:
    values = np.frombuffer(data, np.uint8).astype(np.int64)
    bounds = np.append(0, np.flatnonzero(values < 128) + 1)
    shifts = 7 * ranges(np.zeros_like(bounds[1:]), np.diff(bounds))
    sums: IntArray = offsets_of((values & 127) << shifts)[bounds]
    return np.diff(sums)
