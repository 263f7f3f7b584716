"""The sink: shards numbered by work unit, then the manifest."""

import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.metrics.metric import Metrics
from apache_beam.transforms.combiners import ToList

from corpusmill.batch import Batch
from corpusmill.building.global_shuffle import GlobalShuffle, in_order
from corpusmill.building.publishing import SharedMoves, publish
from corpusmill.building.receipts import Written
from corpusmill.building.resuming import check_output
from corpusmill.building.staging import Staging
from corpusmill.building.unit_writer import UnitWriter
from corpusmill.errors import UsageError
from corpusmill.records.features import Table
from corpusmill.records.packing import Records, as_table
from corpusmill.shards import DEFAULT
from corpusmill.shards.options import OutputOptions
from corpusmill.storage import location
from transforms.rounds import Round
from transforms.step import Collection, Step

_NAMESPACE = "corpusmill"
_COUNTERS = {"articles": "articles_read", "tokens": "tokens", "rejects": "articles_rejected"}


class WriteExamples(beam.io.WriteToTFRecord):
    """Writes a dataset that `corpusmill.open` reads. The result holds the output's path.

    It replaces `WriteToTFRecord`'s graph, which takes a record at a time, numbers shards at
    random, and hands the writer a side input, at which portable runners stop fusing and so could
    scatter a unit's batches. `seed` is that of a global shuffle.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | Staging,
        options: OutputOptions | None = None,
        *,
        seed: int = 0,
    ) -> None:
        self._options, self._seed = options or OutputOptions(), seed
        if not isinstance(output, Staging):
            # We cannot tell whether someone else's pipeline has changed, so it never resumes.
            output = Staging(location(output, "--output"), run=uuid.uuid4().hex, is_guest=True)
            output_format = self._options.output_format or DEFAULT
            check_output(output.output, output_format, overwrite=self._options.overwrite)
        self._staging = output
        super().__init__(str(output.folder))  # type: ignore[no-untyped-call]

    def expand(self, records: Collection) -> Collection:
        staging, options = self._staging, self._options
        if staging.is_guest:
            staging.begin()
        shards = (
            records
            | "WriteUnits" >> WriteUnits(staging, options, self._seed)
            | "AwaitUnits" >> ToList()
            | "CheckUnits" >> beam.Map(_refuse_collisions)
        )
        if options.shuffle == "global":
            shuffle = GlobalShuffle(staging, options, self._seed)
            shards = (
                shards
                | Round("DealRecords", shuffle.sources, shuffle.deal, shuffle.is_wanted)
                | Round("WriteShuffled", shuffle.targets, shuffle.write, shuffle.is_wanted)
                | "Order" >> beam.Map(in_order)
            )
        if not isinstance(staging.output, Path):
            moves = SharedMoves(staging, options)
            shards |= Round("MoveShards", moves.plan, moves.move, staging.is_open)
        return shards | "Publish" >> beam.Map(_publish, staging, options)

    def _write_alone(self, batches: Iterable[Batch[Any]]) -> None:
        """The same in this process."""
        staging, options, shuffled = self._staging, self._options, None
        writer = WriteUnits(staging, options, self._seed)
        for batch in batches:
            [*writer._process(batch)]
        if options.shuffle == "global":
            shuffle = GlobalShuffle(staging, options, self._seed)
            dealt = [each for source in shuffle.sources(None) for each in shuffle.deal(source)]
            shuffled = in_order(
                [each for to in shuffle.targets(dealt) for each in shuffle.write(to)]
            )
        publish(staging, options, shuffled)


class WriteUnits(Step):
    """Yields the number of each unit once its receipt is written."""

    _keeps_state = True

    def __init__(self, staging: Staging, options: OutputOptions, seed: int) -> None:
        super().__init__()
        self._staging, self._options = staging, options
        self._settings = {
            "shard_size_mb": options.shard_limit_mb,
            "num_shards": options.num_shards,
            "compression": options.compression,
            **({"shuffle": "global", "shuffle_seed": seed} if options.shuffle == "global" else {}),
        }

    def _process(self, batch: Batch[Records] | Batch[Table]) -> Iterator[int]:
        table = self._with_format(batch.holding(as_table(batch.data)).noting(**self._settings))
        if batch.first:
            if self._staging.is_guest and not self._staging.is_open():
                self._staging.begin()  # the dataset there may be another's: publishing will tell
            is_open = self._staging.is_open()
            self._writer = UnitWriter(table, self._staging, self._options) if is_open else None
        if self._writer:
            self._writer.write(table)
        for counter, name in _COUNTERS.items():
            Metrics.counter(_NAMESPACE, counter).inc(batch.ledger.counts[name])
        Metrics.counter(_NAMESPACE, "records").inc(len(batch.data))
        if batch.last:
            yield batch.unit

    def _with_format(self, batch: Batch[Table]) -> Batch[Table]:
        """A step whose records fit no TFRecord has noted the format that they do fit."""
        name = self._options.output_format
        if name == DEFAULT and (needed := batch.settings.output_format) != DEFAULT:
            raise UsageError(f"these records are for the output_format {needed}. Leave {name} out.")
        return batch if name in (None, DEFAULT) else batch.noting(output_format=name)


def _refuse_collisions(units: list[int]) -> None:
    if len(set(units)) < len(units):
        raise UsageError(
            "two sources feed one WriteExamples, and their work units collide. Give one "
            "ReadArticles all the paths, or flatten the texts before BatchTexts."
        )


def _publish(shuffled: list[Written] | None, staging: Staging, options: OutputOptions) -> str:
    publish(staging, options, shuffled)
    return str(staging.output)
