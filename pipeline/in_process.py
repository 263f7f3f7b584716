"""A build's steps, called one after another in this thread, with no Beam pipeline around them.

Making and translating a graph takes up to a second, which is longer than a small source's work.
This does what `graph` does with one worker, and gives the same bytes.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from corpusmill.batch import Batch
from corpusmill.building.assets import Assets
from pipeline.options import Build
from pipeline.stages.dealing import with_duplicates
from pipeline.stages.prepass import CountFirst, note_done
from transforms import WriteExamples
from transforms.deduplicate import DropDuplicates
from transforms.read import ReadUnits
from transforms.step import Step, Transform


def through(steps: Sequence[Transform], elements: Iterable[Any]) -> Iterable[Batch[Any]]:
    """Those that are not a `Step` work in a first reading only."""
    for step in steps:
        if isinstance(step, Step):
            elements = chain.from_iterable(map(step._process, elements))
    return elements


def before_copies_are_known(steps: Sequence[Transform]) -> list[Transform]:
    return [step for step in steps if not isinstance(step, DropDuplicates)]


def build_in_process(build: Build, finished: Collection[int], *, prepass_done: bool) -> None:
    job, plan, staging = build.job, build.plan, build.staging
    steps, search = [ReadUnits(plan), *job.task.steps(Assets(staging))], None
    for number, step in enumerate(steps):
        first_reading = through(before_copies_are_known(steps[:number]), plan.units)
        if isinstance(step, CountFirst) and not prepass_done:
            step.stage(map(step.count, first_reading))
        elif isinstance(step, DropDuplicates):
            search = step.search(staging.dedup_folder)
            if not prepass_done:
                step.search_alone(step.sign(first_reading), staging.dedup_folder)
    note_done(None, staging, search)
    units = [unit for unit in plan.units if unit.index not in finished]
    units = [with_duplicates(unit, search) for unit in units] if search else units
    WriteExamples(staging, job.writing, seed=job.task.seed)._write_alone(through(steps, units))
