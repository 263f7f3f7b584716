"""Which dialogues make a batch. All of one batch have the same number of rounds."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real

import numpy as np

from corpusmill.arrays import FloatArray, IntArray, offsets_of
from corpusmill.batching.options import LoadOptions
from corpusmill.errors import UsageError
from corpusmill.reading.fields import listing
from corpusmill.records.permutation import permuted

Weights = Mapping[str, float] | Sequence[float]


def source_weights(weights: Weights | None, names: Sequence[str], sizes: IntArray) -> FloatArray:
    """A mapping may leave out a source, or a name's extensions.

    >>> source_weights({"film": 3}, ["film.jsonl.gz", "music.jsonl"], np.array([5, 5]))
    array([3., 0.])
    """
    if weights is None:
        return sizes.astype(np.float64)
    if isinstance(weights, Mapping):
        by_index = {_source_named(name, names): weight for name, weight in weights.items()}
        weights = [by_index.get(index, 0) for index in range(len(names))]
    if len(weights) != len(names):
        raise UsageError(f"weights needs a number for each source, in order: {listing(names)}")
    if not all(isinstance(each, Real) and 0 <= each < math.inf for each in weights):
        raise UsageError(f"weights must be numbers of at least 0, got {weights!r:.200}")
    usable = np.array(weights, np.float64) * (sizes > 0)
    if not usable.any():
        raise UsageError("weights gives no weight to any source that has a dialogue")
    return usable


def _source_named(name: str, names: Sequence[str]) -> int:
    matches = [index for index, each in enumerate(names) if each == name] or [
        index for index, each in enumerate(names) if each.startswith(f"{name}.")
    ]
    if len(matches) != 1:
        raise UsageError(f"weights names {name!r}, and the sources are: {listing(names)}")
    return matches[0]


def _buckets(keys: IntArray) -> tuple[IntArray, IntArray]:
    """The dialogues sorted by key, and the offsets of each key's run."""
    return keys.argsort(kind="stable"), offsets_of(np.unique(keys, return_counts=True)[1])


class Draws:
    """Each batch: a source by its weight, a bucket by its share of that source, then dialogues."""

    def __init__(
        self,
        sources: IntArray,
        rounds: IntArray,
        weights: FloatArray,
        steps: int,
        options: LoadOptions,
    ) -> None:
        self.per_epoch, self._options = steps, options
        self._order, self._offsets = _buckets(sources * (rounds.max() + 1) + rounds)
        source = sources[self._order[self._offsets[:-1]]]
        chances = weights[source] * np.diff(self._offsets) / np.bincount(sources)[source]
        self._below = chances.cumsum() / chances.cumsum()[-1]

    def dialogues(self, epoch: int, index: int) -> IntArray:
        """None comes twice, unless its bucket is smaller than a batch."""
        options = self._options
        key = f"{options.seed} {epoch} {index}"
        # The same bucket on all ranks, so that they take the same number of steps through rounds.
        draw = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest()) / (1 << 48)
        bucket = int(np.searchsorted(self._below, draw, side="right"))
        first, stop = self._offsets[bucket : bucket + 2].tolist()
        size = options.records_per_batch
        places = (options.rank * size + np.arange(size)) % (stop - first)
        return self._order[first:stop][permuted(places, stop - first, key)]


class Sweep:
    """Each dialogue once an epoch, on one rank."""

    def __init__(self, rounds: IntArray, options: LoadOptions) -> None:
        self._options = options
        self._order, self._offsets = _buckets(rounds)
        size, ranks = options.records_per_batch, options.world_size
        starts = np.concatenate([np.arange(*bucket, size) for bucket in pairwise(self._offsets)])
        if not options.drop_remainder:  # a few batches are cut in two, so all ranks get as many
            inner = np.setdiff1d(np.arange(len(rounds)), starts, assume_unique=True)
            extra = min(-len(starts) % ranks, len(inner))
            starts = np.union1d(starts, inner[np.arange(extra) * len(inner) // max(extra, 1)])
        bounds = np.stack([starts, np.append(starts[1:], len(rounds))], axis=1)
        self._bounds = bounds[np.diff(bounds)[:, 0] == size] if options.drop_remainder else bounds
        self.per_epoch = len(self._bounds) // ranks
        if not self.per_epoch:
            raise UsageError(
                f"the {len(rounds):,} dialogues make {len(self._bounds):,} batches, and each of "
                f"{ranks:,} ranks needs one. Lower batch_size or world_size, or pass steps."
            )

    def dialogues(self, epoch: int, index: int) -> IntArray:
        options = self._options
        key = f"{options.seed} {epoch}"
        number = np.array([index * options.world_size + options.rank])
        if not options.shuffle:
            return self._order[np.arange(*self._bounds[number[0]])]
        start, stop = self._bounds[permuted(number, len(self._bounds), key)[0]]
        bucket = np.searchsorted(self._offsets, start, side="right") - 1
        first, end = self._offsets[bucket : bucket + 2].tolist()
        places = permuted(np.arange(start, stop) - first, end - first, f"{key} {bucket}")
        return self._order[first:end][places]
