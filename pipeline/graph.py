"""The graph of every build: read, run the task's steps, write. Some steps need a prepass first."""

from collections.abc import Sequence

import apache_beam as beam

from corpusmill.building.assets import Assets
from pipeline.options import Build
from pipeline.progress import BUILDING, COUNTING
from pipeline.stages.dealing import DealUnits, ReportProgress, TakeUnits, with_duplicates
from pipeline.stages.prepass import CountFirst, needs_prepass, run_prepass
from transforms import WriteExamples
from transforms.deduplicate import DropDuplicates
from transforms.read import ReadUnits
from transforms.step import Collection, Transform


def add_builds(pipeline: beam.Pipeline, graphs: Sequence["BuildGraph"]) -> None:
    """Each starts when the one before is published, since it may de-duplicate against that."""
    signal = pipeline | beam.Impulse()
    if len(graphs) == 1:
        graphs[0].expand(signal)
    else:
        for graph in graphs:
            signal |= graph


class BuildGraph(Transform):
    """Turns one start signal into another, once the dataset is published.

    A prepass is in the same job, so that it needs no launcher.
    """

    def __init__(self, build: Build, *, prepass_done: bool, takers: int | None) -> None:
        super().__init__(build.staging.output.name)
        self._build, self._takers, self._assets = build, takers, Assets(build.staging)
        self._steps = build.job.task.steps(self._assets)
        self.has_prepass = not prepass_done and any(map(needs_prepass, self._steps))

    def expand(self, start: Collection) -> Collection:
        job = self._build.job
        if self.has_prepass:
            start = run_prepass(self._read(start, COUNTING), self._steps, self._assets)
        data = self._read(start, BUILDING)
        for step in self._steps:
            if not isinstance(step, CountFirst):
                data |= step
        return data | WriteExamples(self._build.staging, job.writing, seed=job.task.seed)

    def _read(self, start: Collection, phase: str) -> Collection:
        staging, is_main = self._build.staging, phase == BUILDING
        suffix = "" if is_main else "ToCount"
        deal: Transform = DealUnits(staging, resume=is_main)
        if self._takers:
            deal = TakeUnits(staging, phase, self._takers, resume=is_main)
        units = start | f"DealUnits{suffix}" >> deal
        dedup = next((step for step in self._steps if isinstance(step, DropDuplicates)), None)
        if dedup and is_main:
            units |= beam.Map(with_duplicates, dedup.search(staging.dedup_folder))
        rows = units | f"ReadUnits{suffix}" >> ReadUnits(self._build.plan)
        return rows | f"Report{phase}" >> ReportProgress(staging, phase)
