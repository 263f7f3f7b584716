"""The sink of every dataset: each unit's shards, then any global shuffle, and then publishing."""

from functools import partial
from pathlib import Path
from typing import Any

from corpusmill.building.global_shuffle import GlobalShuffle, in_order
from corpusmill.building.publishing import SharedMoves, publish
from corpusmill.building.receipts import Written
from corpusmill.building.running import RunningStep, Sink
from corpusmill.building.staging import Staging
from corpusmill.building.unit_writer import WriteUnits
from corpusmill.errors import UsageError
from corpusmill.rounds import Round
from corpusmill.shards.options import OutputOptions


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
