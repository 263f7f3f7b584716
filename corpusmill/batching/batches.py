"""One rank's batches, as a function of the epoch. All three loaders are views of this."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, TypeAlias

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.options import LoadOptions
from corpusmill.dataset.manifest import Manifest, Shard
from corpusmill.storage import Location

Tree: TypeAlias = Any  # arrays, in nested dicts, lists and tuples

RECORD_NUMBER = "record_number"  # in its split, as `inspect --start` takes it
SOURCE_NUMBER, USE_CACHE = "source_number", "use_cache"


def map_arrays(function: Callable[..., Any], *trees: Tree) -> Tree:
    """
    >>> map_arrays(max, {"x": [1, (5, 3)]}, {"x": [2, (4, 6)]})
    {'x': [2, (5, 6)]}
    """
    first = trees[0]
    if isinstance(first, dict):
        return {name: map_arrays(function, *[tree[name] for tree in trees]) for name in first}
    if isinstance(first, list | tuple):
        return type(first)([map_arrays(function, *each) for each in zip(*trees, strict=True)])
    return function(*trees)


def size_of_batch(batch: Tree) -> int:
    while not isinstance(batch, np.ndarray):
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch))
    return len(batch)


def with_inputs(batch: Tree, inputs: dict[str, IntArray]) -> Tree:
    """Adds arrays to a dict, or to the `x` of Keras's `(x, y)`."""
    return (batch[0] | inputs, *batch[1:]) if isinstance(batch, tuple) else batch | inputs


@dataclass(frozen=True)
class Shape:
    dimensions: tuple[int | None, ...]
    dtype: Any


@dataclass(frozen=True)
class Request:
    """What a loader is asked to read."""

    folder: Location
    manifest: Manifest
    shards: Sequence[Shard]
    options: LoadOptions
    mixed_with: Sequence[Manifest] = ()  # whose records share its batches

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)


class Batches(ABC):
    """A batch has Hugging Face's names, or Keras's if `options.is_for_keras`."""

    per_epoch: int
    width = 1  # of a record
    may_stack = True  # not if batches differ in shape, or each is large

    def __init__(self, request: Request, **settings: Any) -> None:
        """`settings` are a task's own arguments that a saved position depends on."""
        self.options = options = request.options
        digest = hashlib.sha256("".join(each.sha256 for each in request.shards).encode())
        names = "batch_size", "seed", "shuffle", "repeat", "drop_remainder", "world_size"
        shared = {name: getattr(options, name) for name in names}
        self.settings = {"shards": digest.hexdigest()[:16]} | shared | settings

    def __len__(self) -> int:
        if self.options.repeat:
            raise TypeError("a loader with repeat=True has no length")
        return self.per_epoch

    @abstractmethod
    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Tree]:
        """Every `step`th batch from the `first`. With `repeat`, later epochs follow on."""

    @abstractmethod
    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        """The batches from the `first`, `height(index)` at a time along a new axis."""

    def read_runs(self, epoch: int, first: int) -> Iterator[Tree]:
        """For batches of one record: the same as `read`, but any number at a time."""
        return self.read(epoch, first)

    @abstractmethod
    def tf_shapes(self, rows: int | None) -> Tree:
        """A `Shape` for each array of a batch."""


Maker = Callable[[Request], Batches]


class IndexedBatches(Batches):
    """Those of a task that can make any one batch without reading the ones before."""

    @abstractmethod
    def batch(self, epoch: int, index: int) -> Tree: ...

    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Tree]:
        for number in count(first, step) if self.options.repeat else range(first, len(self), step):
            passed, index = divmod(number, self.per_epoch)
            yield self.batch(epoch + passed, index)

    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        batches = self.read(epoch, first)
        while stack := [*islice(batches, height(first))]:
            first += len(stack)
            yield map_arrays(lambda *arrays: np.stack(arrays), *stack)
