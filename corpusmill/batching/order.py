"""The order of one epoch, from any point of which reading can begin.

An epoch reads 16 shards at a time: the shards are shuffled and dealt into that many lanes. A window
takes the next records of every lane, in proportion to the lane's length, and is shuffled in memory.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.batches import Request
from corpusmill.batching.shares import Stretch, between, shuffled, size_of
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.shard_reader import open_shard
from corpusmill.errors import DatasetError
from corpusmill.records.permutation import permuted
from corpusmill.shards import DamagedRecordError
from corpusmill.storage import Location, reason

_LANES = 16

Window = tuple[IntArray, list[bytes]]  # the records' numbers in the split, and the records


def read_windows(
    request: Request, stretches: Sequence[Stretch], size: int, key: str | None, skip: int
) -> Iterator[Window]:
    """Windows of about `size` records, after the first `skip`. No `key` means stored order."""
    if key is None:
        lanes = [list(stretches)]
    else:
        stretches = shuffled(stretches, key)
        lanes = [stretches[lane::_LANES] for lane in range(min(_LANES, len(stretches)))]
    lengths = np.array([size_of(lane) for lane in lanes])
    count = -(-int(lengths.sum()) // size)
    bounds = np.arange(count + 1)[:, None] * lengths // count  # by window and lane
    starts = bounds.sum(axis=1)
    first = int(np.searchsorted(starts, skip, side="right")) - 1
    readers = [
        chain.from_iterable(
            read_stretch(request.folder, request.manifest, each)
            for each in between(lane, low, size_of(lane))
        )
        for lane, low in zip(lanes, bounds[first].tolist(), strict=True)
    ]
    for index in range(first, count):
        takes = (bounds[index + 1] - bounds[index]).tolist()
        rows = [*chain.from_iterable(map(islice, readers, takes))]
        order = np.arange(max(skip - starts[index], 0), len(rows))
        if key is not None:
            order = permuted(order, len(rows), f"{key} {index}")
        rows = [rows[row] for row in order.tolist()]
        yield np.array([number for number, _ in rows], np.int64), [record for _, record in rows]


def read_stretch(
    folder: Location, manifest: Manifest, stretch: Stretch
) -> Iterator[tuple[int, bytes]]:
    """Its records, each with its number in the split."""
    path = folder / stretch.shard.name
    numbers = range(stretch.first + stretch.start, stretch.first + stretch.stop)
    try:
        with open_shard(path, stretch.shard) as file:
            records = manifest.shard_format.read(file, path)
            yield from zip(numbers, islice(records, stretch.start, stretch.stop), strict=True)
    except DamagedRecordError as error:
        raise damaged(path, f"a record {error}") from None
    except FileNotFoundError:
        raise damaged(path, "missing, so the dataset was overwritten or deleted") from None
    except OSError as error:
        raise damaged(path, reason(error)) from None
    except ValueError:
        raise damaged(path, "it has fewer records than the manifest says") from None


def damaged(path: Location, problem: str) -> DatasetError:
    return DatasetError(
        f"{path}: {problem}. `corpusmill verify` lists all the damage; copy or build the dataset "
        "again."
    )
