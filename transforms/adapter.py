"""Steps, sinks and rounds as Beam transforms. Nothing else here knows how a step is run."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import apache_beam as beam
from apache_beam.transforms.combiners import ToList

from corpusmill.building.running import RunningStep, Sink
from corpusmill.rounds import Round
from corpusmill.steps.step import Step

Collection: TypeAlias = Any  # a PCollection; Beam's `|` is not typed
Transform: TypeAlias = beam.PTransform[Any, Any]


class Process(beam.DoFn):
    """Each thread of a worker has its own copy. `observe` is shown each batch first."""

    def __init__(self, running: RunningStep, observe: Callable[[Any], None] | None = None) -> None:
        self.running, self._observe = running, observe

    def start_bundle(self) -> None:
        self.running.begin()

    def process(self, batch: Any) -> Iterable[Any]:
        if self._observe:
            self._observe(batch)
        return self.running(batch)

    def finish_bundle(self) -> None:
        self.running.end()


class Apply(Transform):
    """A step in a user's pipeline. There is no staging folder, so its values go into the graph.

    Unless `values` are given, the step loads its own.
    """

    def __init__(self, step: Step, values: Sequence[Any] | None = None) -> None:
        super().__init__()
        self._step, self._values = step, values
        self.fields = step.fields  # for `ReadArticles` to read
        if values is None:
            step.loaded  # noqa: B018 (so that a mistake shows where it is made)

    def expand(self, batches: Collection) -> Collection:
        step = self._step.after(steps_before(batches))
        values = self._values or [(self._step if step == self._step else step).loaded]
        return batches | "Process" >> beam.ParDo(Process(RunningStep(step, values)))


def running_before(batches: Collection) -> Iterator[RunningStep]:
    """Our steps that lead to these batches, the nearest first, as the workers will get them."""
    while isinstance(
        process := getattr(getattr(batches.producer, "transform", None), "fn", None), Process
    ):
        yield process.running
        (batches,) = batches.producer.inputs


def steps_before(batches: Collection) -> list[Step]:
    """The same steps, in the order in which they run."""
    return [each.step for each in running_before(batches)][::-1]


def drained(
    batches: Collection, sink: Sink, observe: Callable[[Any], None] | None = None
) -> Collection:
    """One element: what the sink finishes with, once it has taken all the batches."""
    results = (
        batches
        | sink.name >> beam.ParDo(Process(sink.take, observe))
        | f"{sink.name}Add" >> beam.CombineGlobally(_Sum(sink.add))
    )
    for each in sink.rounds:
        results |= _InRound(each)
    return results | f"{sink.name}Finish" >> beam.Map(_call, sink.finish)


class _InRound(Transform):
    """Turns one element, the results of the round before, into the list of this round's results."""

    def __init__(self, round: Round) -> None:
        super().__init__(round.name)
        self._round = round

    def expand(self, before: Collection) -> Collection:
        return (
            before
            | "Tasks" >> beam.FlatMap(_call, self._round.tasks_after)
            | "Spread" >> beam.Reshuffle()
            | "Work" >> beam.FlatMap(_call, self._round.results_of)
            | "Await" >> ToList()
        )


def _call(element: Any, function: Any) -> Any:
    """Hides the function's annotations, which Beam would take for hints on how to encode."""
    return function(element)


class _Sum(beam.CombineFn):
    """Beam's wrapper for a plain function would copy the total for every few parts."""

    def __init__(self, add: Callable[[Any, Any], Any]) -> None:
        self._add = add

    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, part: Any) -> Any:
        if part is None:
            return total
        return copy.deepcopy(part) if total is None else self._add(total, part)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        totals = iter(totals)
        return functools.reduce(self.add_input, totals, next(totals, None))

    def extract_output(self, total: Any) -> Any:
        return total
