"""The sink of every dataset: each unit's shards, then any global shuffle, and then publishing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from corpusmill.batch import Batch
from corpusmill.building.global_shuffle import GlobalShuffle, in_order
from corpusmill.building.publishing import SharedMoves, publish
from corpusmill.building.receipts import Written
from corpusmill.building.running import RunningStep, Sink
from corpusmill.building.staging import Staging
from corpusmill.building.unit_writer import UnitWriter
from corpusmill.errors import UsageError
from corpusmill.records.features import Table
from corpusmill.records.packing import as_table
from corpusmill.rounds import Round
from corpusmill.shards import DEFAULT
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.step import Step


def writer(staging: Staging, options: OutputOptions, seed: int) -> Sink:
    """It finishes with the output's path. `seed` is that of a global shuffle."""
    rounds = []
    if options.shuffle == "global":
        shuffle = GlobalShuffle(staging, options, seed)
        rounds += [
            Round("DealRecords", shuffle.sources, shuffle.deal, shuffle.is_wanted),
            Round("WriteShuffled", shuffle.targets, shuffle.write, shuffle.is_wanted),
        ]
    if not isinstance(staging.output, Path):
        moves = SharedMoves(staging, options)
        rounds.append(Round("MoveShards", partial(_moves, moves), moves.move, staging.is_open))
    take = RunningStep(WriteUnits(staging, options, seed))
    return Sink("WriteUnits", take, _add_units, rounds, partial(_publish, staging, options))


@dataclass(frozen=True)
class WriteUnits(Step):
    """Gives the number of each unit once its receipt is written."""

    keeps_state: ClassVar[bool] = True
    staging: Staging
    options: OutputOptions
    seed: int

    def prepare(self, _: None) -> list[UnitWriter]:
        return []  # that of the unit in hand, unless the dataset is published already

    def outputs(self, batch: Batch[Any], writers: list[UnitWriter]) -> Iterator[set[int]]:
        table, staging = self._noted(batch.holding(as_table(batch.data))), self.staging
        if batch.first:
            if staging.is_guest and not staging.is_open():
                staging.begin()  # the dataset there may be another's: publishing will tell
            writers[:] = [UnitWriter(table, staging, self.options)] if staging.is_open() else []
        for each in writers:
            each.write(table)
        if batch.last:
            yield {batch.unit}

    def _noted(self, batch: Batch[Table]) -> Batch[Table]:
        options, name = self.options, self.options.output_format
        batch = batch.noting(
            shard_size_mb=options.shard_limit_mb,
            num_shards=options.num_shards,
            compression=options.compression,
            **(
                {"shuffle": "global", "shuffle_seed": self.seed}
                if options.shuffle == "global"
                else {}
            ),
        )
        # A step whose records fit no TFRecord has noted the format that they do fit.
        if name == DEFAULT and (needed := batch.settings.output_format) != DEFAULT:
            raise UsageError(f"these records are for the output_format {needed}. Leave {name} out.")
        return batch if name in (None, DEFAULT) else batch.noting(output_format=name)


def _add_units(total: set[int], units: set[int]) -> set[int]:
    if total & units:
        raise UsageError(
            "two sources feed one WriteExamples, and their work units collide. Give one "
            "ReadArticles all the paths, or flatten the texts before BatchTexts."
        )
    total |= units
    return total


def _shuffled(options: OutputOptions, results: Any) -> list[Written] | None:
    return in_order(results) if options.shuffle == "global" else None


def _moves(moves: SharedMoves, results: Any) -> Any:
    return moves.plan(_shuffled(moves.options, results))


def _publish(staging: Staging, options: OutputOptions, results: Any) -> str:
    publish(staging, options, _shuffled(options, results))
    return str(staging.output)
