"""Which records a rank gets, and in how many batches. It is arithmetic on the manifest alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from corpusmill.batching.options import LoadOptions
from corpusmill.dataset.manifest import Shard
from corpusmill.errors import UsageError
from corpusmill.records.permutation import permuted


class Stretch(NamedTuple):
    """Records `start` up to `stop` of a shard. `first` is the shard's place in the split."""

    shard: Shard
    first: int
    start: int
    stop: int


def stretches_of(shards: Sequence[Shard]) -> list[Stretch]:
    firsts = [0, *accumulate(shard.records for shard in shards)]
    return [Stretch(shard, firsts[n], 0, shard.records) for n, shard in enumerate(shards)]


def size_of(stretches: Iterable[Stretch]) -> int:
    return sum(each.stop - each.start for each in stretches)


def between(stretches: Iterable[Stretch], low: int, high: int) -> list[Stretch]:
    """Records `low` up to `high` of these stretches, laid end to end."""
    kept = []
    for each in stretches:
        start, stop = each.start + max(low, 0), min(each.start + high, each.stop)
        if start < stop:
            kept.append(each._replace(start=start, stop=stop))
        low, high = low - (each.stop - each.start), high - (each.stop - each.start)
    return kept


def shuffled(stretches: Sequence[Stretch], key: str) -> list[Stretch]:
    return [stretches[index] for index in permuted(np.arange(len(stretches)), len(stretches), key)]


def stretches_in(part: range, shards: Sequence[Shard], options: LoadOptions) -> list[Stretch]:
    """Neither seed nor epoch has a say, so ranks that disagree on those still never overlap."""
    stretches = stretches_of(shards)
    ordered = shuffled(stretches, "shares") if options.shuffle else stretches
    return between(ordered, part.start, part.stop)


@dataclass(frozen=True)
class Share:
    first: int
    records: int
    batch_size: int
    batches: int  # in an epoch, on every rank

    def batch_start(self, index: int) -> int:
        """A rank that is one record short still leaves one for its last batch.

        >>> [Share(0, records=8, batch_size=4, batches=3).batch_start(n) for n in range(4)]
        [0, 4, 7, 8]
        """
        return min(index * self.batch_size, self.records - (self.batches - index))


def share_of(total: int, options: LoadOptions, noun: str = "records") -> Share:
    ranks, size = options.world_size, options.records_per_batch
    all_full = (options.drop_remainder and not options.repeat) or size == 1
    if total < (needed := ranks * size if all_full else ranks):
        raise UsageError(
            f"the {options.split} split has {total:,} {noun}, and a batch on every rank takes "
            f"{needed:,}. Lower batch_size or world_size, or turn drop_remainder off."
        )
    low, high = (total * rank // ranks for rank in (options.rank, options.rank + 1))
    batches = total // (ranks * size) if all_full else -(-total // (ranks * size))
    return Share(low, high - low, size, batches)
