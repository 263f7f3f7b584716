"""The graph that all tasks share: a survey if one is needed, then reading, records and writing."""

from typing import Any

import apache_beam as beam
from apache_beam.transforms.combiners import Count

from corpusmill.dataset.staging import Staging
from corpusmill.reading.plan import Plan
from corpusmill.storage import write_atomically
from pipeline.options import Job
from pipeline.progress import BUILDING, COUNTING
from transforms import WriteExamples
from transforms.deal_units import DealUnits
from transforms.read import ReadUnits
from transforms.report_progress import ReportProgress
from transforms.step import Collection, Transform, shuffles_in_memory
from transforms.take_units import TakeUnits

_CHECKING = "Checking"
_SUFFIXES = {_CHECKING: "ToCheck", COUNTING: "ToCount", BUILDING: ""}  # of the steps' names


def add_main_graph(
    pipeline: beam.Pipeline,
    job: Job,
    plan: Plan,
    staging: Staging,
    *,
    surveys: list[Any],
    takers: int | None,
) -> None:
    def read(start: Collection, phase: str) -> Collection:
        resume = phase == BUILDING
        deal: Transform = DealUnits(staging, resume=resume)
        if takers:
            deal = TakeUnits(staging, phase, takers, resume=resume)
        return (
            start
            | f"DealUnits{_SUFFIXES[phase]}" >> deal
            | f"ReadUnits{_SUFFIXES[phase]}" >> ReadUnits(plan)
        )

    def rows(start: Collection, phase: str) -> Collection:
        reported = read(start, phase) | f"Report{phase}" >> ReportProgress(staging, phase)
        cleaning = task.cleaning(staging)
        return reported | f"Clean{_SUFFIXES[phase]}" >> cleaning if cleaning else reported

    task, start = job.task, pipeline | beam.Impulse()
    if surveys:  # in the same job, so that it needs no launcher in between
        if shuffles_in_memory(pipeline) and (check := task.local_check()):
            start = read(start, _CHECKING) | check
        start = _surveyed(rows(start, COUNTING), staging, surveys)
    records = task.records(rows(start, BUILDING), staging)
    records | WriteExamples(staging, job.writing, seed=job.task.seed)


def _surveyed(rows: Collection, staging: Staging, surveys: list[Any]) -> Collection:
    done, *others = [rows | f"Survey{n}" >> survey for n, survey in enumerate(surveys)]
    if others:
        done = (done, *others) | beam.Flatten() | "AwaitSurveys" >> Count.Globally()
    return done | beam.Map(_note_surveyed, staging)


def _note_surveyed(_: object, staging: Staging) -> None:
    if staging.is_open():
        with staging.writing():
            write_atomically(staging.surveyed_path, "")
