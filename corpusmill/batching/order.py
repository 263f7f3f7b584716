"""The order of one epoch, from any point of which reading can begin.

An epoch reads 16 shards at a time: the shards are shuffled and dealt into that many lanes. A window
takes the next records of every lane, in proportion to the lane's length, and is shuffled in memory.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batch import TRAIN
from corpusmill.batching.batches import Request
from corpusmill.batching.shares import Stretch, between, shuffled, size_of
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.shard_reader import checked
from corpusmill.errors import DatasetError
from corpusmill.records.permutation import permuted, scrambled
from corpusmill.shards import DamagedRecordError
from corpusmill.storage import Location, one_by_one, open_file, reason

_LANES = 16
_BLOCK_BYTES = 3 << 20  # a lane may hold three: the one it reads, the next, and the next shard's
_LEAST_BLOCK_BYTES = 1 << 19


class Budget(NamedTuple):
    """What a reader may hold. The sources of a mixture share what one dataset would have."""

    lanes: int = _LANES
    positions: int = 1 << 24  # in a window: 32,768 records of 512
    block_bytes: int = _BLOCK_BYTES  # that a lane fetches from a store at once

    def part(self, fraction: float) -> "Budget":
        block = int(self.block_bytes * min(self.lanes * fraction, 1))
        positions = int(self.positions * fraction)
        return Budget(math.ceil(self.lanes * fraction), positions, max(block, _LEAST_BLOCK_BYTES))


def random_states(numbers: IntArray, split: str, seed: int, epoch: int | str) -> RandomStates:
    """One for each record, whatever batch, rank or worker it goes to.

    A held-out record keeps its masks, so that its loss can be compared between epochs.
    """
    return scrambled(numbers, f"{seed} {split} {epoch if split == TRAIN else 0}")


def read_windows(
    request: Request, stretches: Sequence[Stretch], reading: int | str, skip: int, budget: Budget
) -> Iterator[tuple[IntArray, RandomStates, list[bytes]]]:
    """The records after the first `skip`, with their numbers and random states.

    Each `reading` has its own order and masks.
    """
    options = request.options
    key = f"{options.seed} {reading} {options.rank}"
    size = max(budget.positions // request.manifest.usual_width, 1)
    if options.shuffle:
        stretches = shuffled(stretches, key)
        lanes = [stretches[n :: budget.lanes] for n in range(min(budget.lanes, len(stretches)))]
    else:
        lanes = [list(stretches)]
    lengths = np.array([size_of(lane) for lane in lanes])
    count = -(-int(lengths.sum()) // size)
    bounds = np.arange(count + 1)[:, None] * lengths // count  # by window and lane
    starts = bounds.sum(axis=1)
    first = int(np.searchsorted(starts, skip, side="right")) - 1
    readers = [
        read_stretches(
            request.folder,
            request.manifest,
            between(lane, low, size_of(lane)),
            budget.lanes // len(lanes),
            budget.block_bytes,
        )
        for lane, low in zip(lanes, bounds[first].tolist(), strict=True)
    ]
    for index in range(first, count):
        takes = (bounds[index + 1] - bounds[index]).tolist()
        rows = [*chain.from_iterable(map(islice, readers, takes))]
        order = np.arange(max(skip - starts[index], 0), len(rows))
        if options.shuffle:
            order = permuted(order, len(rows), f"{key} {index}")
        rows = [rows[row] for row in order.tolist()]
        numbers = np.array([number for number, _ in rows], np.int64)
        states = random_states(numbers, options.split, options.seed, reading)
        yield numbers, states, [record for _, record in rows]


def read_stretches(
    folder: Location,
    manifest: Manifest,
    stretches: Sequence[Stretch],
    blocks_ahead: int = _LANES,
    block_bytes: int = _BLOCK_BYTES,
) -> Iterator[tuple[int, bytes]]:
    """Their records, each with its number in the split.

    From a store, `blocks_ahead` blocks of the current shard are fetched before they are needed,
    and the first block of as many later shards. That begins with this call, so that the lanes wait
    for their first blocks together.
    """

    def opened(stretch: Stretch) -> BufferedReader:
        with _explained(path := folder / stretch.shard.name):
            return open_file(path, block_bytes, blocks_ahead)

    def records(stretch: Stretch, stored: BufferedReader) -> Iterator[tuple[int, bytes]]:
        numbers = range(stretch.first + stretch.start, stretch.first + stretch.stop)
        with _explained(path := folder / stretch.shard.name), stored:
            every = manifest.shard_format.read(checked(stored, path, stretch.shard), path)
            yield from zip(numbers, islice(every, stretch.start, stretch.stop), strict=True)

    files = one_by_one(opened, stretches, folder, blocks_ahead)
    return chain.from_iterable(map(records, stretches, files))


@contextmanager
def _explained(path: Location) -> Iterator[None]:
    try:
        yield
    except GeneratorExit:  # perhaps as Python exits, when the names below are gone
        raise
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
