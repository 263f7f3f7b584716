"""The graph of every job: read, run the task's steps, write. Some steps need a prepass first."""

import apache_beam as beam

from corpusmill.building.assets import Assets
from corpusmill.building.staging import Staging
from corpusmill.reading.plan import Plan
from pipeline.options import Job
from pipeline.progress import BUILDING, COUNTING
from pipeline.stages.dealing import DealUnits, ReportProgress, TakeUnits, with_duplicates
from pipeline.stages.prepass import CountFirst, needs_prepass, run_prepass
from transforms import WriteExamples
from transforms.deduplicate import DropDuplicates
from transforms.read import ReadUnits
from transforms.step import Collection, Transform


def add_main_graph(
    pipeline: beam.Pipeline,
    job: Job,
    plan: Plan,
    staging: Staging,
    *,
    prepass_done: bool,
    takers: int | None,
) -> bool:
    """Returns whether the graph has a prepass. It is in the same job, to need no launcher."""
    assets = Assets(staging)
    steps = job.task.steps(assets)
    dedup = next((step for step in steps if isinstance(step, DropDuplicates)), None)

    def read(start: Collection, phase: str) -> Collection:
        is_main = phase == BUILDING
        suffix = "" if is_main else "ToCount"
        deal: Transform = DealUnits(staging, resume=is_main)
        if takers:
            deal = TakeUnits(staging, phase, takers, resume=is_main)
        units = start | f"DealUnits{suffix}" >> deal
        if dedup and is_main:
            units |= beam.Map(with_duplicates, dedup.search(staging.dedup_folder))
        rows = units | f"ReadUnits{suffix}" >> ReadUnits(plan)
        return rows | f"Report{phase}" >> ReportProgress(staging, phase)

    start = pipeline | beam.Impulse()
    if has_prepass := not prepass_done and any(map(needs_prepass, steps)):
        start = run_prepass(read(start, COUNTING), steps, assets)
    data = read(start, BUILDING)
    for step in steps:
        if not isinstance(step, CountFirst):
            data |= step
    data | WriteExamples(staging, job.writing, seed=job.task.seed)
    return has_prepass
