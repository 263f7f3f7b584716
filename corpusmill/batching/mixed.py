"""The batches of a mixture. Each source is read as it would be alone, and they take turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batching import batches
from corpusmill.batching.order import Budget, read_windows
from corpusmill.batching.schedule import Quotas, Schedule
from corpusmill.batching.shares import share_of, stretches_in
from corpusmill.batching.streamed import Decoder, Drawn, StreamedBatches
from corpusmill.concurrency import in_parallel
from corpusmill.dataset.manifest import Manifest
from corpusmill.records.options import MaskPolicy
from corpusmill.storage import in_store


class MixedBatches(StreamedBatches):
    """A drawn record's number is its own, times the number of sources, plus its source's."""

    def __init__(
        self,
        requests: Sequence[batches.Request],
        draws: Sequence[float],
        batches_for: batches.Maker,
    ) -> None:
        """`draws` are the records that each source gives to an epoch, on all ranks together."""
        options, shards = requests[0].options, [s for each in requests for s in each.shards]
        sizes = [each.records for each in requests]
        self._requests, self._draws = requests, draws
        self._quotas = quotas = Quotas(sizes, draws, options.rank, options.world_size)
        share = replace(share_of(quotas.total, options), records=quotas.records)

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

    def _epoch(self, epoch: int, skip: int) -> Iterator[Drawn]:
        quotas = self._quotas.in_epoch(epoch)
        schedule = Schedule(quotas)
        taken = schedule.taken_before(skip)

        def stream(source: int) -> Iterator[Drawn]:
            windows = self._repeating(source, epoch, taken[source])
            is_far = in_store(self._requests[source].folder)
            # Its first window is read now, so that the sources wait for their store together.
            first = next(windows) if is_far and taken[source] < quotas[source] else ()
            return chain(first, chain.from_iterable(windows))

        streams = in_parallel(stream, range(len(self._requests)))
        return map(next, map(streams.__getitem__, schedule.sources_from(skip)))

    def _repeating(self, source: int, epoch: int, skip: int) -> Iterator[Iterator[Drawn]]:
        request, part = self._requests[source], self._quotas.parts[source]
        stretches = stretches_in(part, request.shards, self.options)
        budget = Budget().part(self._draws[source] / self._quotas.total)
        first, skip = divmod(skip, len(part))
        for repeat in count(first):
            windows = read_windows(request, stretches, f"{epoch} {source} {repeat}", skip, budget)
            for numbers, states, records in windows:
                numbers = numbers * len(self._requests) + source
                yield zip(numbers.tolist(), states.tolist(), records, strict=True)
            skip = 0

    def _batch(self, numbers: IntArray, states: RandomStates, records: list[bytes]) -> batches.Tree:
        numbers, sources = np.divmod(numbers, len(self._requests))
        if len(self._decoders) == 1:
            batch = self.decode_records(records, states)
        else:
            batch = self._decode_in_groups(self._decoder_numbers[sources], records, states)
        if self.options.record_numbers:
            return batches.with_inputs(
                batch, {batches.RECORD_NUMBER: numbers, batches.SOURCE_NUMBER: sources}
            )
        return batch

    def _decode_in_groups(
        self, chosen: IntArray, records: list[bytes], states: RandomStates
    ) -> batches.Tree:
        """Each record goes to the decoder `chosen` for it, and keeps its place in the batch."""
        members = [np.flatnonzero(chosen == number) for number in range(len(self._decoders))]
        groups = [
            decode([records[row] for row in rows.tolist()], states[rows])
            for decode, rows in zip(self._decoders, members, strict=True)
        ]
        places = np.concatenate(members).argsort()

        def merged(*arrays: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate(arrays)[places] if arrays[0].ndim else arrays[0]

        return batches.map_arrays(merged, *groups)


def _way_to_decode(manifest: Manifest) -> tuple[object, ...]:
    masks = manifest.has_dynamic_masks and MaskPolicy.from_settings(manifest.settings)
    return (
        manifest.task,
        (*manifest.schema,),
        manifest.output_format,
        masks,
        str(manifest.settings.start_ids),
    )
