"""Batches of fixed-length records, read from the shards in sequence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batching.batches import Batches, Decoded, Numbered, Request, Shape, Tree, map_arrays
from corpusmill.batching.decoding import random_states, stored_features
from corpusmill.batching.order import Budget, read_windows
from corpusmill.batching.shares import Share, Stretch, share_of
from corpusmill.records.features import Feature

_RUN_POSITIONS = 1 << 15  # decoded at once, when records are wanted singly

Row = tuple[int, int, bytes]  # a record's number, its random state, and the record
Decoder = Callable[[list[bytes], RandomStates], Decoded]


def read_once(
    request: Request, stretches: Sequence[Stretch], reading: int | str, skip: int, budget: Budget
) -> Iterator[tuple[IntArray, RandomStates, list[bytes]]]:
    """The parts of rows, a window at a time. Each `reading` has its own order and masks."""
    options = request.options
    key = f"{options.seed} {reading} {options.rank}" if options.shuffle else None
    for numbers, records in read_windows(request, stretches, budget, key, skip):
        yield numbers, random_states(numbers, options.split, options.seed, reading), records


class StreamedBatches(Batches):
    def __init__(
        self, request: Request, decode: Decoder, share: Share | None = None, **settings: Any
    ) -> None:
        super().__init__(request, **settings)
        self._request, self.decode_records = request, decode
        self._share = share or share_of(request.shards, request.options)
        self.per_epoch = self._share.batches
        self.width = request.manifest.width or 1

    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Decoded]:
        position = self._start(first)
        rows = self._rows(epoch, position)
        for index in count(first, step) if self.options.repeat else range(first, len(self), step):
            start, stop = self._start(index), self._start(index + 1)
            yield self._decode([*islice(rows, start - position, stop - position)])
            position = stop

    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        rows = self._rows(epoch, self._start(first))
        while self.options.repeat or first < len(self):
            stop = first + height(first)
            stack = self._decode([*islice(rows, self._start(stop) - self._start(first))])
            yield _stacked(stack.for_tf(), stop - first)
            first = stop

    def tf_shapes(self, rows: int | None) -> Tree:
        nothing = self._decode([]).for_tf()
        return map_arrays(lambda array: Shape((rows, *array.shape[1:]), array.dtype), nothing)

    def read_runs(self, epoch: int, first: int) -> Iterator[Decoded]:
        rows = self._rows(epoch, first)
        if not self.options.repeat:
            rows = islice(rows, max(len(self) - first, 0))
        size = _RUN_POSITIONS // self.width + 1 if self.may_stack else 1
        while run := [*islice(rows, size)]:
            yield self._decode(run)

    def _start(self, index: int) -> int:
        share = self._share
        return index * share.batch_size if self.options.repeat else share.batch_start(index)

    def _rows(self, epoch: int, skip: int) -> Iterator[Row]:
        if not self.options.repeat:
            return self._epoch(epoch, skip)
        passed, skip = divmod(skip, self._share.records)
        later = chain.from_iterable(self._epoch(each, 0) for each in count(epoch + passed + 1))
        return chain(self._epoch(epoch + passed, skip), later)

    def _epoch(self, epoch: int, skip: int) -> Iterator[Row]:
        windows = read_once(self._request, self._share.stretches, epoch, skip, Budget())
        for numbers, states, records in windows:
            yield from zip(numbers.tolist(), states.tolist(), records, strict=True)

    def _decode(self, rows: list[Row]) -> Decoded:
        numbers, states, records = zip(*rows, strict=True) if rows else ((), (), ())
        return self._batch(np.array(numbers, np.int64), np.array(states, np.uint64), [*records])

    def _batch(self, numbers: IntArray, states: RandomStates, records: list[bytes]) -> Decoded:
        batch = self.decode_records(records, states)
        return Numbered(batch, numbers) if self.options.record_numbers else batch


def _stacked(arrays: Tree, height: int) -> Tree:
    return map_arrays(lambda array: array.reshape(height, -1, *array.shape[1:]), arrays)


@dataclass(frozen=True)
class Stored:
    """A batch that is the stored features and no more."""

    features: dict[Feature, IntArray]

    def __len__(self) -> int:
        return len(next(iter(self.features.values())))

    def for_numpy(self) -> Tree:
        return {feature.name: rows for feature, rows in self.features.items()}

    def for_tf(self) -> Tree:
        return self.for_numpy()


def decode_as(
    kind: Callable[..., Stored], request: Request, records: list[bytes], _: RandomStates
) -> Stored:
    return kind(stored_features(request, records))


def stored_batches(request: Request) -> StreamedBatches:
    return StreamedBatches(request, partial(decode_as, Stored, request))
