"""A first reading of all the input, whose findings are staged for the workers of the second."""

import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam
from apache_beam.transforms.combiners import Count

from corpusmill.batch import Batch
from corpusmill.building.assets import Assets, Staged
from corpusmill.building.staging import Staging
from corpusmill.storage import write_atomically
from transforms.deduplicate import DropDuplicates
from transforms.step import Collection, Transform


class CountFirst(Transform):
    """A step that works in the first reading only, and stages `conclude` of all that it counted.

    `count` looks at one batch. `add` puts such a part into a total, which it may change, and the
    parts come in any order.
    """

    def __init__(
        self,
        target: Staged[Any],
        *,
        count: Callable[[Batch[Any]], Any],
        add: Callable[[Any, Any], Any],
        conclude: Callable[[Any], Any],
    ) -> None:
        super().__init__(f"CountFirst({target.name})")
        self._target, self.count, self._sum, self._conclude = target, count, _Sum(add), conclude

    def expand(self, batches: Collection) -> Collection:
        return (
            batches
            | "Count" >> beam.Map(lambda batch, count: count(batch), self.count)
            | "Add" >> beam.CombineGlobally(self._sum)
            | "Stage" >> beam.Map(_stage_total, self._target, self._conclude)
        )

    def stage(self, parts: Iterable[Any]) -> None:
        """The same for parts that were counted in this process."""
        total = functools.reduce(self._sum.add_input, parts, None)
        _stage_total(total, self._target, self._conclude)


def needs_prepass(step: Transform) -> bool:
    return isinstance(step, CountFirst | DropDuplicates)


def run_prepass(rows: Collection, steps: list[Transform], assets: Assets) -> Collection:
    """One element, once every step that needs a first reading has staged what it found.

    They share that one reading. So each sees what the other kinds of step before it give, and a
    vocabulary is counted with the duplicates still in.
    """
    staging, staged, search = assets.staging, [], None
    for step in steps[: max(n for n, each in enumerate(steps) if needs_prepass(each)) + 1]:
        if isinstance(step, CountFirst):
            staged.append(rows | step)
        elif isinstance(step, DropDuplicates):
            search = step.search(staging.dedup_folder)
            staged.append(step.find(rows, staging.dedup_folder, staging.awaits_prepass))
        else:
            rows |= f"{step.label}ToCount" >> step
    done = staged[0] if len(staged) == 1 else staged | beam.Flatten() | "Await" >> Count.Globally()
    return done | beam.Map(note_done, staging, search)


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


def _stage_total(total: Any, target: Any, conclude: Any) -> None:
    if target.staging.awaits_prepass():
        target.save(conclude(total))


def note_done(_: object, staging: Staging, search: Any) -> None:
    if staging.is_open():
        with staging.writing():
            write_atomically(staging.prepass_done_path, "")
        if search:
            search.tidy_up()
