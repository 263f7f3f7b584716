"""Batches of fixed-length records, read from the shards in sequence."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count, islice
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batching import batches
from corpusmill.batching.decoding import stored_features
from corpusmill.batching.order import Budget, read_windows
from corpusmill.batching.shares import Share, share_of, stretches_in

_RUN_POSITIONS = 1 << 15  # decoded at once, when records are wanted singly

Drawn = tuple[int, int, bytes]  # a record's number, its random state, and the record
Decoder = Callable[[list[bytes], RandomStates], batches.Tree]


class StreamedBatches(batches.Batches):
    def __init__(
        self, request: batches.Request, decode: Decoder, share: Share | None = None, **settings: Any
    ) -> None:
        super().__init__(request, **settings)
        self._request, self.decode_records = request, decode
        self._share = share or share_of(request.records, request.options)
        self.per_epoch = self._share.batches
        self.width = request.manifest.width or 1

    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[batches.Tree]:
        position = self._start(first)
        rows = self._rows(epoch, position)
        for index in count(first, step) if self.options.repeat else range(first, len(self), step):
            start, stop = self._start(index), self._start(index + 1)
            yield self._decode([*islice(rows, start - position, stop - position)])
            position = stop

    def read_stacks(
        self, epoch: int, first: int, height: Callable[[int], int]
    ) -> Iterator[batches.Tree]:
        rows = self._rows(epoch, self._start(first))
        while self.options.repeat or first < len(self):
            stop = first + height(first)
            stack = self._decode([*islice(rows, self._start(stop) - self._start(first))])
            yield _stacked(stack, stop - first)
            first = stop

    def tf_shapes(self, rows: int | None) -> batches.Tree:
        nothing = self._decode([])
        return batches.map_arrays(
            lambda array: batches.Shape((rows, *array.shape[1:]), array.dtype), nothing
        )

    def read_runs(self, epoch: int, first: int) -> Iterator[batches.Tree]:
        rows = self._rows(epoch, first)
        if not self.options.repeat:
            rows = islice(rows, max(len(self) - first, 0))
        size = _RUN_POSITIONS // self.width + 1 if self.may_stack else 1
        while run := [*islice(rows, size)]:
            yield self._decode(run)

    def _start(self, index: int) -> int:
        share = self._share
        return index * share.batch_size if self.options.repeat else share.batch_start(index)

    def _rows(self, epoch: int, skip: int) -> Iterator[Drawn]:
        if not self.options.repeat:
            return self._epoch(epoch, skip)
        passed, skip = divmod(skip, self._share.records)
        later = chain.from_iterable(self._epoch(each, 0) for each in count(epoch + passed + 1))
        return chain(self._epoch(epoch + passed, skip), later)

    def _epoch(self, epoch: int, skip: int) -> Iterator[Drawn]:
        request, share = self._request, self._share
        part = range(share.first, share.first + share.records)
        stretches = stretches_in(part, request.shards, self.options)
        for numbers, states, records in read_windows(request, stretches, epoch, skip, Budget()):
            yield from zip(numbers.tolist(), states.tolist(), records, strict=True)

    def _decode(self, rows: list[Drawn]) -> batches.Tree:
        numbers, states, records = zip(*rows, strict=True) if rows else ((), (), ())
        return self._batch(np.array(numbers, np.int64), np.array(states, np.uint64), [*records])

    def _batch(self, numbers: IntArray, states: RandomStates, records: list[bytes]) -> batches.Tree:
        batch = self.decode_records(records, states)
        if self.options.record_numbers:
            return batches.with_inputs(batch, {batches.RECORD_NUMBER: numbers})
        return batch


def _stacked(arrays: batches.Tree, height: int) -> batches.Tree:
    return batches.map_arrays(lambda array: array.reshape(height, -1, *array.shape[1:]), arrays)


def stored_batches(request: batches.Request) -> StreamedBatches:
    """Batches that are the stored features and no more."""
    return StreamedBatches(request, partial(_as_stored, request))


def _as_stored(request: batches.Request, records: list[bytes], _: RandomStates) -> batches.Tree:
    return {feature.name: rows for feature, rows in stored_features(request, records).items()}
