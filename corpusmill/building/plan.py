"""The plan of a build: each reading of the input, with its steps and the sinks that they feed.

This alone decides what runs, and in which order. `pipeline/execute` carries it out, on Beam or in
a loop. The last reading writes the dataset, and any before it are for the steps' prepasses.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from corpusmill.building.global_shuffle import GlobalShuffle
from corpusmill.building.publishing import SharedMoves, publish
from corpusmill.building.running import RunningStep, Sink, Staged
from corpusmill.building.staging import Staging
from corpusmill.building.turns import BUILDING, COUNTING, ReadUnitsInTurn, Turn
from corpusmill.building.unit_writer import WriteUnits
from corpusmill.errors import UsageError
from corpusmill.reading.input_plan import Unit
from corpusmill.rounds import Round
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.read import ReadUnits, Units
from corpusmill.steps.save_dropped import SaveDropped
from corpusmill.steps.step import Prepass, Scratch, Step
from corpusmill.storage import copy_file


class Reading(NamedTuple):
    turn: Turn
    source: RunningStep  # from units to batches
    parts: Sequence[RunningStep | Sink]  # each takes the batches of the last step before it


class Plan:
    """With `reads_again`, no reading keeps anything for the next, as on a dry run's sample."""

    def __init__(
        self,
        staging: Staging,
        read: ReadUnits,
        steps: Sequence[Step],
        sink: Sink,
        *,
        reads_again: bool = False,
    ) -> None:
        self._staging, self._steps = staging, steps
        self._read: Any = read
        self._values: dict[str, Any] = {Units().name: Staged(staging, Units())}
        self._loaded: list[Staged] = []
        self.readings: list[Reading] = []
        if not reads_again:
            steps = self._after_those_done_once(read, steps)

        waiting: dict[str, Prepass] = {}  # by step: those that will share the next reading
        for number, step in enumerate(steps):
            prepass = self._prepass(step)
            if prepass and prepass.is_exact and any(each.drops_rows for each in waiting.values()):
                self._add_prepasses(steps[:number], waiting)
                prepass, waiting = self._prepass(step), {}
            self._values[step.name] = self._value(step, prepass)
            waiting |= {step.name: prepass} if prepass else {}
        if waiting:
            self._add_prepasses(steps, waiting)
        self._add(Turn(staging, BUILDING), [*self._running(steps), sink])

    def stage(self, units: Sequence[Unit]) -> None:
        """Saves for the workers what the launcher has loaded."""
        self._values[Units().name].save(units)
        for each in self._loaded:
            each.save(each.step.loaded)
        for step in self._steps:
            for name, path in step.large_files().items():
                with self._staging.writing():
                    copy_file(path, self._staging.folder / name)

    def _after_those_done_once(self, read: ReadUnits, steps: Sequence[Step]) -> Sequence[Step]:
        """If the steps before the first prepass are slow, reading takes them over."""
        first = next((n for n, step in enumerate(steps) if self._prepass(step)), None)
        if first is None or not (read.reads_pages or any(step.is_slow for step in steps[:first])):
            return steps
        from corpusmill.building.first_reading import ReadOnce  # slow to import

        self._values |= {step.name: self._value(step, None) for step in steps[:first]}
        keeps_removals = any(isinstance(step, SaveDropped) for step in steps)
        self._read = ReadOnce(read, [*self._running(steps[:first])], self._staging, keeps_removals)
        return steps[first:]

    @property
    def _next_turn(self) -> Turn:
        return Turn(self._staging, COUNTING + "Again" * len(self.readings))

    def _prepass(self, step: Step) -> Prepass | None:
        return step.prepass(Scratch(self._staging.folder / step.name, self._next_turn.is_wanted))

    def _value(self, step: Step, prepass: Prepass | None) -> Any:
        """The step's value if that travels in the graph, or else a handle on it."""
        staged = Staged(self._staging, step)
        if prepass:
            return staged if prepass.value is None else prepass.value
        if step.loads_code or step.loaded is None:
            return step.value_with_files_in(self._staging.folder)
        self._loaded.append(staged)
        return staged

    def _needed(self, step: Step) -> list[Any]:
        return [self._values[each.name] for each in step.needs]

    def _running(self, steps: Sequence[Step]) -> Iterator[RunningStep]:
        for step in steps:
            if not step.only_holds_a_value:
                yield RunningStep(step, [self._values[step.name], *self._needed(step)])

    def _sink(self, step: Step, prepass: Prepass) -> Sink:
        is_wanted, value = self._next_turn.is_wanted, self._values[step.name]
        needed = self._needed(prepass.count) if isinstance(prepass.count, Step) else ()
        return Sink.of(step.name, prepass, needed)._replace(
            rounds=[each._replace(is_wanted=is_wanted) for each in prepass.rounds],
            finish=partial(_conclude, prepass.conclude, value, is_wanted),
        )

    def _add_prepasses(self, steps: Sequence[Step], prepasses: Mapping[str, Prepass]) -> None:
        """Each of them sees the rows as the other steps before it give them."""
        parts: list[RunningStep | Sink] = []
        for step in steps[: max(n for n, each in enumerate(steps) if each.name in prepasses) + 1]:
            prepass = prepasses.get(step.name)
            parts += [self._sink(step, prepass)] if prepass else self._running([step])
        tidy_up = [each.tidy_up for each in prepasses.values() if each.tidy_up]
        self._add(replace(self._next_turn, tidy_up=tidy_up), parts)

    def _add(self, turn: Turn, parts: Sequence[RunningStep | Sink]) -> None:
        self.readings.append(Reading(turn, RunningStep(ReadUnitsInTurn(self._read, turn)), parts))
        self._read = self._read.again()


def _conclude(conclude: Any, value: Any, is_wanted: Any, total: Any) -> None:
    if is_wanted():
        found = conclude(total)
        if isinstance(value, Staged):
            value.save(found)


def writer(staging: Staging, options: OutputOptions, seed: int) -> Sink:
    """Every dataset's sink: the units' shards, any global shuffle by `seed`, and publishing."""
    rounds = []
    if options.shuffle == "global":
        shuffle = GlobalShuffle(staging, options, seed)
        rounds += [
            Round("DealRecords", shuffle.sources, shuffle.deal, shuffle.is_wanted),
            Round("WriteShuffled", shuffle.targets, shuffle.write, shuffle.is_wanted),
        ]
    if not isinstance(staging.output, Path):
        moves = SharedMoves(staging, options)
        rounds.append(Round("MoveShards", moves.plan, moves.move, staging.is_open))
    take = RunningStep(WriteUnits(staging, options, seed))
    return Sink("WriteUnits", take, _add_units, rounds, partial(publish, staging, options))


def _add_units(total: set[int], units: set[int]) -> set[int]:
    if total & units:
        raise UsageError(
            "two sources feed one WriteExamples, and their work units collide. Give one "
            "ReadArticles all the paths, or flatten the texts before BatchTexts."
        )
    total |= units
    return total
