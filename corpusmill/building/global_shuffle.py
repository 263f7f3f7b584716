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
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.building.assembly import checked_receipts
from corpusmill.building.receipts import Receipt, Shuffled
from corpusmill.building.shard_writer import ShardWriter
from corpusmill.building.staging import Staging
from corpusmill.dataset.manifest import Shard, by_pass
from corpusmill.dataset.origins import read_blocks
from corpusmill.errors import CorpusmillError
from corpusmill.records.permutation import permuted
from corpusmill.shards import DamagedRecordError, shard_format
from corpusmill.shards.options import OutputOptions
from corpusmill.shards.tfrecord import TfRecord
from corpusmill.sizes import MB
from corpusmill.spill import Spill, reading_back
from corpusmill.storage import exists, open_file, read_bytes

UNSHUFFLED = TfRecord({})  # how the units store their records, whatever the dataset's format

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


class UnitShard(NamedTuple):
    """One of a unit's shards."""

    whole: Pass
    shard: Shard
    first: int  # the number of its first record in the pass
    origins: tuple[str, int]  # their file, and the shard's number in it


Target = tuple[Pass, int]  # a new shard's number
Chunk = tuple[list[bytes], Ragged]  # records, and their origins


@dataclass(frozen=True)
class GlobalShuffle:
    """Two rounds: `deal` each of the `sources`, and then `write` each of the `targets`."""

    staging: Staging
    options: OutputOptions
    seed: int

    def is_wanted(self) -> bool:
        """Not in a retry, once publishing has begun."""
        with self.staging.writing():
            return self.staging.is_open() and not exists(self.staging.moves_path)

    def sources(self, _: object) -> Iterator[UnitShard]:
        """Each pass keeps its number of shards, unless they would be too near the size limit."""
        with self.staging.writing():
            receipts = checked_receipts(self.staging, self.options)
        origins = {
            shard.name: (receipt.origins.name, number)
            for receipt in receipts
            for number, shard in enumerate(receipt.shards)
            if receipt.origins
        }
        plain_bytes = {
            shard.name: size
            for receipt in receipts
            for shard, size in zip(receipt.shards, receipt.plain_bytes, strict=True)
        }
        limit = (self.options.shard_limit_mb or math.inf) * MB * _FILL
        for key, group in by_pass(shard for each in receipts for shard in each.shards).items():
            *firsts, records = offsets_of([shard.records for shard in group]).tolist()
            needed = math.ceil(sum(plain_bytes[shard.name] for shard in group) / limit)
            shards = min(max(len(group), needed), records)
            runs = math.ceil(sum(shard.bytes for shard in group) / shards / _HELD_BYTES)
            whole = Pass(*key, records, shards, runs)
            for shard, first in zip(group, firsts, strict=True):
                yield UnitShard(whole, shard, first, origins[shard.name])

    def deal(self, source: UnitShard) -> Iterator[tuple[Pass, str]]:
        """Gives the names of the files that it spilled."""
        whole, first = source.whole, source.first
        key = repr((self.seed, whole.split, whole.index))
        for records, origins in self._chunks(source):
            numbers = permuted(np.arange(first, first + len(records)), whole.records, key)
            order = numbers.argsort()
            cuts = pairwise(numbers[order].searchsorted(whole.run_bounds).tolist())
            parcels = [
                _parcel(numbers, records, origins, order[low:high]) if low < high else []
                for low, high in cuts
            ]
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

    def write(self, target: Target) -> Iterator[Shuffled]:
        """Records of very uneven size may make two shards of one."""
        whole, number = target
        with self.staging.writing():
            receipt = Receipt.from_json(read_bytes(self.staging.receipt_path(0)))
            stored_as = shard_format(receipt.schema, receipt.settings)
            prefix = f"shuffled.{uuid.uuid4().hex}"
            writer = ShardWriter(self.staging.folder, prefix, self.options, stored_as)
            for run in range(number * whole.runs_per_shard, (number + 1) * whole.runs_per_shard):
                for records, origins in self._in_order(whole, run):
                    writer.write(records, origins, whole.split, whole.index)
            written = writer.close()
        yield (whole.split, whole.index or 0, number), written

    def _spill(self, whole: Pass) -> Spill:
        return Spill(self.staging.folder / "shuffle" / f"{whole.split}.{whole.index}")

    def _chunks(self, source: UnitShard) -> Iterator[Chunk]:
        shard, (name, number) = source.shard, source.origins
        path, most = (
            self.staging.folder / shard.name,
            _HELD_BYTES * shard.records // shard.bytes + 1,
        )
        blocks = read_blocks(self.staging.folder / name, number)
        held = [Ragged(np.empty((0, 3), np.int64), np.zeros(1, np.int64))]
        try:
            with reading_back(path), open_file(path) as file:
                stored = UNSHUFFLED.read(file, path)
                while records := [*islice(stored, most)]:
                    missing = len(records) - len(held[0])
                    while missing > 0:
                        held.append(next(blocks))
                        missing -= len(held[-1])
                    origins = Ragged.join(held)
                    held = [origins.between(len(records), len(origins))]
                    yield records, origins
        except (DamagedRecordError, StopIteration) as error:
            problem = str(error) or "has no origins"
            raise CorpusmillError(
                f"{path}: a record {problem}. Delete it, and run again."
            ) from None

    def _in_order(self, whole: Pass, run: int) -> Iterator[Chunk]:
        start, stop = whole.run_bounds[run : run + 2].tolist()
        parcels = [_opened(parcel) for _, parcel in self._spill(whole).read(run, run + 1)]
        numbers = np.concatenate([np.empty(0, np.int64), *(each[0] for each in parcels)])
        order = numbers.argsort()
        if not np.array_equal(numbers[order], np.arange(start, stop)):
            raise CorpusmillError(
                f"the shuffle delivered {len(numbers):,} records in place of {stop - start:,}, or "
                "the wrong ones. Run the same command again."
            )
        if parcels:
            records = [record for each in parcels for record in each[1]]
            origins = Ragged.join([each[2] for each in parcels])
            for rows in np.array_split(order, sum(map(len, records)) // _WRITTEN_BYTES + 1):
                yield [records[row] for row in rows.tolist()], origins.take(rows)


def _parcel(
    numbers: IntArray, records: list[bytes], origins: Ragged, rows: IntArray
) -> list[bytes]:
    """In pieces: how many records it has; their new numbers, their sizes and how many origins each
    has; those origins; and then the records.
    """
    chosen, theirs = [records[row] for row in rows.tolist()], origins.take(rows)
    parts = [len(rows)], numbers[rows], [*map(len, chosen)], theirs.lengths, theirs.values.ravel()
    return [np.concatenate(parts).astype("<i8").tobytes(), *chosen]


def _opened(parcel: bytes) -> tuple[IntArray, list[bytes], Ragged]:
    head = np.frombuffer(parcel, "<i8", 1 + 3 * int.from_bytes(parcel[:8], "little")).copy()
    numbers, sizes, counts = head[1:].reshape(3, -1)
    origins = np.frombuffer(parcel, "<i8", 3 * counts.sum(), head.nbytes).reshape(-1, 3).copy()
    bounds = pairwise((head.nbytes + origins.nbytes + offsets_of(sizes)).tolist())
    records = [parcel[start:stop] for start, stop in bounds]
    return numbers, records, Ragged(origins, offsets_of(counts))
