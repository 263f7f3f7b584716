"""One rank's batches, as a function of the epoch. All three loaders are views of this."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Protocol, TypeAlias

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.options import LoadOptions
from corpusmill.dataset.manifest import Manifest, Shard
from corpusmill.storage import Location

Tree: TypeAlias = Any  # arrays, in nested dicts, lists and tuples

RECORD_NUMBER, SOURCE_NUMBER = "record_number", "source_number"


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


class Decoded(Protocol):
    """A batch, which each loader shows in its own way."""

    def __len__(self) -> int: ...
    def for_numpy(self) -> Tree: ...
    def for_tf(self) -> Tree: ...


@dataclass(frozen=True)
class Numbered:
    """A batch that also has each record's number in its split, as `inspect --start` takes it."""

    batch: Decoded
    numbers: IntArray
    name: str = RECORD_NUMBER

    def __len__(self) -> int:
        return len(self.batch)

    def for_numpy(self) -> Tree:
        return self.batch.for_numpy() | {self.name: self.numbers}

    def for_tf(self) -> Tree:
        arrays, number = self.batch.for_tf(), {self.name: self.numbers}
        return (arrays[0] | number, *arrays[1:]) if isinstance(arrays, tuple) else arrays | number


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


class Batches(ABC):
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
    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Decoded]:
        """Every `step`th batch from the `first`. With `repeat`, later epochs follow on."""

    @abstractmethod
    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        """`for_tf` of the batches from the `first`, `height(index)` at a time along a new axis."""

    def read_runs(self, epoch: int, first: int) -> Iterator[Decoded]:
        """For batches of one record: the same as `read`, but any number at a time."""
        return self.read(epoch, first)

    @abstractmethod
    def tf_shapes(self, rows: int | None) -> Tree:
        """A `Shape` for each array of `for_tf`."""


Maker = Callable[[Request], Batches]


class IndexedBatches(Batches):
    """Those of a task that can make any one batch without reading the ones before."""

    @abstractmethod
    def batch(self, epoch: int, index: int) -> Decoded: ...

    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Decoded]:
        for number in count(first, step) if self.options.repeat else range(first, len(self), step):
            passed, index = divmod(number, self.per_epoch)
            yield self.batch(epoch + passed, index)

    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        batches = self.read(epoch, first)
        while stack := [each.for_tf() for each in islice(batches, height(first))]:
            first += len(stack)
            yield map_arrays(lambda *arrays: np.stack(arrays), *stack)
