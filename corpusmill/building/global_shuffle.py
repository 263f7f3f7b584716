"""The global shuffle: from the units' shards, to shards that each draw on the whole pass.

Once the units are done, a pass's records can be numbered. A permutation gives each a new number,
and each new shard is a range of those, so the shards are even and a lost record shows as a gap.
The records get there through a spill, whose addressees are runs: parts of a shard that fit memory.
"""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from corpusmill.arrays import IntArray, offsets_of
from corpusmill.building.assembly import checked_receipts
from corpusmill.building.shard_writer import ShardWriter
from corpusmill.building.staging import Staging
from corpusmill.dataset.manifest import Shard, by_pass
from corpusmill.errors import CorpusmillError
from corpusmill.records.permutation import permuted
from corpusmill.settings import MB, OutputOptions
from corpusmill.shards import DamagedRecordError, shard_format
from corpusmill.spill import Spill
from corpusmill.storage import open_file

_HELD_BYTES = 64 * MB  # of records, by a worker that deals them or one that sorts a run
_WRITTEN_BYTES = 8 * MB  # at once
_FILL = 0.95  # of the size limit, so that records of uneven size seldom push a shard over it


@dataclass(frozen=True)
class Pass:
    """One pass of one split, and how it is to be cut anew."""

    split: str
    index: int | None
    records: int
    shards: int
    runs_per_shard: int

    @property
    def run_bounds(self) -> IntArray:
        runs = self.shards * self.runs_per_shard
        return np.arange(runs + 1) * self.records // runs


Source = tuple[Pass, Shard, int]  # a unit's shard, and the number of its first record in the pass
Target = tuple[Pass, int]  # a new shard's number


@dataclass(frozen=True)
class GlobalShuffle:
    """Two rounds: `deal` each of the `sources`, and then `write` each of the `targets`."""

    staging: Staging
    options: OutputOptions
    seed: int

    def is_wanted(self) -> bool:
        """Not in a retry, once publishing has begun."""
        with self.staging.writing():
            return self.staging.is_open() and not self.staging.moves_path.exists()

    def sources(self, _: object) -> Iterator[Source]:
        """Each pass keeps its number of shards, unless they would be too near the size limit."""
        with self.staging.writing():
            receipts = checked_receipts(self.staging, self.options)
        limit = (self.options.shard_limit_mb or math.inf) * MB * _FILL
        for key, group in by_pass(shard for each in receipts for shard in each.shards).items():
            *firsts, records = offsets_of([shard.records for shard in group]).tolist()
            size = sum(shard.bytes for shard in group)
            shards = min(max(len(group), math.ceil(size / limit)), records)
            whole = Pass(*key, records, shards, math.ceil(size / shards / _HELD_BYTES))
            yield from ((whole, shard, first) for shard, first in zip(group, firsts, strict=True))

    def deal(self, source: Source) -> Iterator[tuple[Pass, str]]:
        """Gives the names of the files that it spilled."""
        whole, shard, first = source
        key = repr((self.seed, whole.split, whole.index))
        for records in self._chunks(shard):
            numbers = permuted(np.arange(first, first + len(records)), whole.records, key)
            order = numbers.argsort()
            cuts = pairwise(numbers[order].searchsorted(whole.run_bounds).tolist())
            parcels = [_parcel(numbers, records, order[low:high]) for low, high in cuts]
            sizes = np.array([sum(map(len, parcel)) for parcel in parcels])
            pieces = [piece for parcel in parcels for piece in parcel]
            yield whole, self._spill(whole).write(f"{first:012}", sizes, pieces)
            first += len(records)

    def targets(self, dealt: Iterable[tuple[Pass, str]]) -> Iterator[Target]:
        names = defaultdict(list)
        for whole, name in dealt:
            names[whole].append(name)
        for whole in names:
            self._spill(whole).seal(sorted(names[whole]))
            yield from ((whole, number) for number in range(whole.shards))

    def write(self, target: Target) -> Iterator[tuple[int, list[Shard]]]:
        """Gives its number, and its shard. Records of very uneven size may make that two."""
        whole, number = target
        writer = ShardWriter(self.staging.folder, f"shuffled.{uuid.uuid4().hex}", self.options)
        with self.staging.writing():
            for run in range(number * whole.runs_per_shard, (number + 1) * whole.runs_per_shard):
                for records in self._in_order(whole, run):
                    writer.write(records, whole.split, whole.index)
            shards = writer.close()
        yield number, shards

    def _spill(self, whole: Pass) -> Spill:
        return Spill(self.staging.folder / "shuffle" / f"{whole.split}.{whole.index}")

    def _chunks(self, shard: Shard) -> Iterator[list[bytes]]:
        path = self.staging.folder / shard.name
        try:
            with self.staging.writing(), open_file(path) as file:
                stored = shard_format().read(file, shard.name, {})
                while records := [*islice(stored, _HELD_BYTES * shard.records // shard.bytes + 1)]:
                    yield records
        except DamagedRecordError as error:
            raise CorpusmillError(f"{path}: a record {error}. Delete it, and run again.") from None

    def _in_order(self, whole: Pass, run: int) -> Iterator[list[bytes]]:
        start, stop = whole.run_bounds[run : run + 2].tolist()
        arrays, records = [np.empty(0, np.int64)], []
        for _, parcel in self._spill(whole).read(run, run + 1):
            its_numbers, its_records = _opened(parcel)
            arrays.append(its_numbers)
            records += its_records
        numbers = np.concatenate(arrays)
        order = numbers.argsort()
        if not np.array_equal(numbers[order], np.arange(start, stop)):
            raise CorpusmillError(
                f"the shuffle delivered {len(numbers):,} records in place of {stop - start:,}, or "
                "the wrong ones. Run the same command again."
            )
        if records:
            step = _WRITTEN_BYTES // len(records[0]) + 1
            for low in range(0, len(order), step):
                yield [records[row] for row in order[low : low + step].tolist()]


def _parcel(numbers: IntArray, records: list[bytes], rows: IntArray) -> list[bytes]:
    """In pieces: how many records it has, their new numbers and sizes, and then the records."""
    chosen = [records[row] for row in rows.tolist()]
    head = np.array([len(rows), *numbers[rows].tolist(), *map(len, chosen)], "<i8")
    return [head.tobytes(), *chosen] if chosen else []


def _opened(parcel: bytes) -> tuple[IntArray, list[bytes]]:
    head = np.frombuffer(parcel, "<i8", 1 + 2 * int.from_bytes(parcel[:8], "little"))
    numbers, sizes = head[1:].reshape(2, -1)
    bounds = pairwise((head.nbytes + offsets_of(sizes)).tolist())
    return numbers.copy(), [parcel[start:stop] for start, stop in bounds]
