"""The batches of a mixture. Each source is read as it would be alone, and they take turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batching.batches import (
    SOURCE_NUMBER,
    Decoded,
    Maker,
    Numbered,
    Request,
    Tree,
    map_arrays,
)
from corpusmill.batching.order import Budget
from corpusmill.batching.quotas import Quotas
from corpusmill.batching.schedule import Schedule
from corpusmill.batching.shares import between, in_share_order, share_of_range
from corpusmill.batching.streamed import Decoder, Row, StreamedBatches, read_once
from corpusmill.concurrency import in_parallel
from corpusmill.dataset.manifest import Manifest
from corpusmill.records.options import MaskPolicy


class MixedBatches(StreamedBatches):
    """A row's number is its record's, times the number of sources, plus its source's."""

    def __init__(
        self,
        requests: Sequence[Request],
        draws: Sequence[float],
        batches_for: Maker,
    ) -> None:
        """`draws` are the records that each source gives to an epoch, on all ranks together."""
        options, shards = requests[0].options, [s for each in requests for s in each.shards]
        sizes = [sum(shard.records for shard in each.shards) for each in requests]
        self._requests, self._draws = requests, draws
        self._quotas = quotas = Quotas(sizes, draws, options.rank, options.world_size)
        share = replace(share_of_range(quotas.total, options), records=quotas.records)

        # Sources that decode alike share a decoder, which for dynamic masks holds a vocabulary.
        manifests = [each.manifest for each in requests]
        ways = [*map(_way_to_decode, manifests)]
        examples = dict(zip(ways, requests, strict=True))
        self._decoder_numbers = np.array([[*examples].index(way) for way in ways])
        self._decoders: list[Decoder] = []
        for example in examples.values():
            whole = options.changed(rank=0, world_size=1, drop_remainder=False)
            alone = batches_for(
                replace(example, shards=shards, options=whole, mixed_with=manifests)
            )
            assert isinstance(alone, StreamedBatches)
            self._decoders.append(alone.decode_records)
            self.may_stack = alone.may_stack
        weights = [round(drawn / sum(draws), 12) for drawn in draws]
        request = replace(requests[0], shards=shards)
        super().__init__(request, self._decoders[0], share, record_shares=weights)

    def _epoch(self, epoch: int, skip: int) -> Iterator[Row]:
        quotas = self._quotas.in_epoch(epoch)
        schedule = Schedule(quotas)
        taken = schedule.taken_before(skip)

        def stream(source: int) -> Iterator[Row]:
            windows = self._repeating(source, epoch, taken[source])
            is_far = not isinstance(self._requests[source].folder, Path)
            # Its first window is read now, so that the sources wait for their store together.
            first = next(windows) if is_far and taken[source] < quotas[source] else ()
            return chain(first, chain.from_iterable(windows))

        streams = in_parallel(stream, range(len(self._requests)))
        return map(next, map(streams.__getitem__, schedule.sources_from(skip)))

    def _repeating(self, source: int, epoch: int, skip: int) -> Iterator[Iterator[Row]]:
        request, part = self._requests[source], self._quotas.parts[source]
        stretches = between(in_share_order(request.shards, self.options), part.start, part.stop)
        budget = Budget().part(self._draws[source] / self._quotas.total)
        first, skip = divmod(skip, len(part))
        for repeat in count(first):
            reading = f"{epoch} {source} {repeat}"
            for numbers, states, records in read_once(request, stretches, reading, skip, budget):
                numbers = numbers * len(self._requests) + source
                yield zip(numbers.tolist(), states.tolist(), records, strict=True)
            skip = 0

    def _batch(self, numbers: IntArray, states: RandomStates, records: list[bytes]) -> Decoded:
        numbers, sources = np.divmod(numbers, len(self._requests))
        if len(self._decoders) == 1:
            batch = self.decode_records(records, states)
        else:
            batch = _Merged.decode(self._decoders, self._decoder_numbers[sources], records, states)
        if self.options.record_numbers:
            return Numbered(Numbered(batch, numbers), sources, SOURCE_NUMBER)
        return batch


def _way_to_decode(manifest: Manifest) -> tuple[object, ...]:
    masks = manifest.has_dynamic_masks and MaskPolicy.from_settings(manifest.settings)
    return manifest.output_format, masks, str(manifest.settings.start_ids)


@dataclass(frozen=True)
class _Merged:
    """A batch whose records were decoded in groups, one for each decoder."""

    groups: Sequence[Decoded]
    places: IntArray  # of the batch's records among the groups', laid end to end

    @staticmethod
    def decode(
        decoders: Sequence[Decoder], chosen: IntArray, records: list[bytes], states: RandomStates
    ) -> "_Merged":
        members = [np.flatnonzero(chosen == number) for number in range(len(decoders))]
        groups = [
            decode([records[row] for row in rows.tolist()], states[rows])
            for decode, rows in zip(decoders, members, strict=True)
        ]
        return _Merged(groups, np.concatenate(members).argsort())

    def __len__(self) -> int:
        return len(self.places)

    def for_numpy(self) -> Tree:
        return map_arrays(self._merge, *[group.for_numpy() for group in self.groups])

    def for_tf(self) -> Tree:
        return map_arrays(self._merge, *[group.for_tf() for group in self.groups])

    def _merge(self, *arrays: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(arrays)[self.places] if arrays[0].ndim else arrays[0]
