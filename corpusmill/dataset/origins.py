"""Where each record's articles came from. The .origins files have the unit, file and line of every
article, and origins.json turns those into the name of a file and a line in it.

A .origins file covers one writer's shards, in blocks. A block is four 32-bit numbers (the shard's
number in the file, records, articles, and bytes) and then varints. An article's varint has the
change of line from the article before, a bit that says whether its file is another, and a bit that
ends the record. The changes of unit and file follow them all. So in input order, an article takes
one byte.
"""

import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, IntArray, Ragged, offsets_of, ranges
from corpusmill.dataset.names import ORIGINS, is_dataset_file
from corpusmill.errors import DatasetError
from corpusmill.kernel import kernel
from corpusmill.reading.input_file import short_names
from corpusmill.storage import Location, open_file, read_bytes
from corpusmill.varints import MOST_BYTES, put_varint

Origin = dict[str, str | int | None]  # a "file" and a "line"
UNIT, FILE, LINE = range(3)  # an origin's columns. Line 0 stands in for a record that has none.

_HEADER = struct.Struct("<4I")
_ENDS_RECORD, _CHANGES_FILE = 1, 2


class UnitFiles(NamedTuple):
    """
    >>> unit = UnitFiles({"0": "a.jsonl", "1": "b.jsonl"}, lines_above=100)
    >>> unit.locate(0, 7), unit.locate(1, 7)
    ({'file': 'a.jsonl', 'line': 107}, {'file': 'b.jsonl', 'line': 7})
    """

    files: dict[str, str]  # by their number in the unit
    lines_above: int  # in its first file, of which earlier units may have read the top

    def locate(self, file: int, line: int) -> Origin:
        if str(file) not in self.files:  # the text came from a user's own Beam source
            return {"file": None, "line": None}
        return {"file": self.files[str(file)], "line": line + (0 if file else self.lines_above)}


def origins_to_json(units: Sequence[UnitFiles], shards: Mapping[str, tuple[str, int]]) -> str:
    """`shards` has each one's .origins file, and its number in that.

    There is no absolute path, so that the dataset is the same wherever its input was.
    """
    paths = [path for unit in units for path in unit.files.values()]
    names = iter(short_names(paths))
    short = [unit._replace(files={number: next(names) for number in unit.files}) for unit in units]
    return json.dumps({"units": [unit._asdict() for unit in short], "shards": shards}) + "\n"


class StoredOrigins:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        with _explaining_damage(folder / ORIGINS):
            document = json.loads(read_bytes(folder / ORIGINS))
            self.units = [UnitFiles(**unit) for unit in document["units"]]
            self._shards = document["shards"]

    def of_records(self, shard: str, start: int, stop: int) -> list[list[Origin]]:
        """For each of these records of a shard, the origins of its articles."""
        with _explaining_damage(self._folder / ORIGINS):
            name, number = self._shards[shard]
            if not is_dataset_file(name):
                raise ValueError(name)
        found: list[list[Origin]] = []
        with _explaining_damage(self._folder / name):
            for block in read_blocks(self._folder / name, number, start):
                for low, high in pairwise(block.offsets[: stop - start - len(found) + 1].tolist()):
                    rows = block.values[low:high].tolist()
                    found.append([self.units[unit].locate(file, line) for unit, file, line in rows])
                if len(found) == stop - start:
                    return found
            raise ValueError("it is cut short")


@contextmanager
def _explaining_damage(path: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise DatasetError(f"{path}: missing or damaged. Copy it along with the shards.") from None


def encode_block(shard: int, origins: Ragged) -> bytes:
    most = MOST_BYTES * (len(origins.values) + len(origins.offsets))
    heads, changes = np.empty(most, np.uint8), np.empty(2 * most, np.uint8)
    articles, head_size, changes_size = _encode(origins.values, origins.offsets, heads, changes)
    data = heads[:head_size].tobytes() + changes[:changes_size].tobytes()
    return _HEADER.pack(shard, len(origins), articles, len(data)) + data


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


def _from_varints(data: bytes) -> IntArray:
    """
    >>> _from_varints(bytes.fromhex("01 ac 02"))
    array([  1, 300])
    """
    values = np.frombuffer(data, np.uint8).astype(np.int64)
    bounds = np.append(0, np.flatnonzero(values < 128) + 1)
    shifts = 7 * ranges(np.zeros_like(bounds[1:]), np.diff(bounds))
    sums: IntArray = offsets_of((values & 127) << shifts)[bounds]
    return np.diff(sums)


@kernel
def _unsigned(step: int) -> int:
    """So that a small negative number is small too."""
    return step << 1 ^ step >> 63


@kernel
def _encode(
    rows: IntArray, offsets: IntArray, heads: ByteArray, changes: ByteArray
) -> tuple[int, int, int]:
    """Gives how many articles the varints stand for, and the sizes of the two kinds."""
    unit = file = line = articles = head_size = changes_size = 0
    for record in range(len(offsets) - 1):
        start, stop = offsets[record], offsets[record + 1]
        for row in range(start, max(stop, start + 1)):
            new = (rows[row, UNIT], rows[row, FILE], rows[row, LINE]) if row < stop else (0, 0, 0)
            head = _unsigned(new[LINE] - line) << 2 | (row + 1 >= stop) * _ENDS_RECORD
            if new[UNIT] != unit or new[FILE] != file:
                head |= _CHANGES_FILE
                changes_size = put_varint(changes, changes_size, _unsigned(new[UNIT] - unit))
                changes_size = put_varint(changes, changes_size, _unsigned(new[FILE] - file))
            head_size, articles = put_varint(heads, head_size, head), articles + 1
            unit, file, line = new
    return articles, head_size, changes_size
