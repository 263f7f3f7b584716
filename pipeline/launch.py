"""Running builds: check everything that can be checked, stage what workers need, run the graph."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from corpusmill.building.assets import Assets, units_to_text
from corpusmill.building.ownership import locked
from corpusmill.building.resuming import check_output, prepare, remove_if_useless
from corpusmill.building.staging import SHARING_ADVICE, Staging
from corpusmill.dataset.manifest import FORMAT_VERSION
from corpusmill.errors import CorpusmillError, InputError, UnreadableError, UsageError
from corpusmill.reading.input_plan import InputPlan
from corpusmill.reading.screening import check_sample
from corpusmill.storage import Location, exists, location, scheme_of
from corpusmill.versions import library_versions, required_versions
from pipeline.options import Build, Job
from pipeline.process import export_s3_flags, return_freed_memory
from pipeline.progress import announce, progress_bar
from pipeline.runners.local.runner import LocalRunner
from pipeline.runners.runner import Runner

# Beam's DirectRunner would first try to download Prism.
_LOCAL = ("direct", "switchingdirect", "fnapi")

Refresh = Callable[[], None]


def choose_runner(job: Job) -> Runner:
    local = LocalRunner(job)
    if not job.beam_flags:  # then Beam need not be imported yet
        return local
    from pipeline.runners.dataflow import DataflowRunner
    from pipeline.runners.flink.runner import FlinkRunner
    from pipeline.runners.remote import RemoteRunner

    options = local.options.get_all_options()
    export_s3_flags(options)
    name = (options["runner"] or "direct").lower().rpartition(".")[2].removesuffix("runner")
    if name in _LOCAL:
        return local
    return {"flink": FlinkRunner, "dataflow": DataflowRunner}.get(name, RemoteRunner)(job)


def checked_build(job: Job, plan: InputPlan) -> Build:
    """Loads what the flags name, and reads a little of the input."""
    output = location(job.output, "--output")
    for earlier in job.task.loaded.criteria.earlier:
        if not earlier.is_of_this_run and _is_same_folder(location(earlier.folder), output):
            raise UsageError("--dedup_against names --output itself. Build into another folder.")
    return_freed_memory()
    check_sample(plan, job.writing.max_rejected)
    return Build(job, plan, Staging(output, _fingerprint(job, plan)))


def check_way_is_free(build: Build) -> None:
    job = build.job
    check_output(build.staging.output, job.output_format, overwrite=job.writing.overwrite)


def run_builds(runner: Runner, builds: Sequence[Build], *, spare_beam: bool = False) -> None:
    """One after another, in one pipeline. Each is published as soon as it is finished.

    With `spare_beam`, a build that is too small for a second worker gets no pipeline.
    """
    with ExitStack() as stack:
        finished = [stack.enter_context(_staged(build, runner)) for build in builds]
        prepasses_done = [exists(build.staging.prepass_done_path) for build in builds]
        if spare_beam and runner.does_without_beam(builds[0].plan):
            from pipeline.in_process import build_in_process

            build_in_process(builds[0], finished[0], prepass_done=prepasses_done[0])
        else:
            _run(runner, builds, finished, prepasses_done)
        for build in builds:
            _check_published(build.staging)


def translate(runner: Runner, builds: Sequence[Build]) -> None:
    """For a dry run: have Beam make the job that it would submit, if the runner can stop there."""
    if runner.translates_dry_runs:
        _run(runner, builds, [()] * len(builds), [False] * len(builds))


@contextmanager
def _staged(build: Build, runner: Runner) -> Iterator[set[int]]:
    """Takes the output folder over, and yields the units that an earlier run finished."""
    with locked(build.staging.output):
        try:
            check_way_is_free(build)
            finished = prepare(build.staging)
            Assets(build.staging).save(build.plan.units, build.job.task.loaded)
            if finished:
                announce(f"Resuming: {len(finished)} of {build.plan.unit_count} units are done.")
            yield finished
        except BaseException as error:
            if not runner.left_running:
                is_bad = _is_fault_of_a_file(error, build.plan)
                remove_if_useless(build.staging, build.job.writing, input_is_bad=is_bad)
            raise


def _is_fault_of_a_file(error: BaseException, plan: InputPlan) -> bool:
    """Only of a local one: a broken connection to a store can look like damage."""
    if not isinstance(error, InputError) or isinstance(error, UnreadableError):
        return False
    return any(str(error).startswith(f"{f.path}:") for f in plan.files if not scheme_of(f.path))


def _run(
    runner: Runner,
    builds: Sequence[Build],
    finished: Sequence[Collection[int]],
    prepasses_done: Sequence[bool],
) -> None:
    with runner.new_pipeline(builds) as pipeline:
        from pipeline.graph import BuildGraph, add_builds  # imports Beam, which the runner puts off

        graphs, bars = [], []
        for build, done, prepass_done in zip(builds, finished, prepasses_done, strict=True):
            graphs.append(BuildGraph(build, prepass_done=prepass_done, takers=runner.takers))
            bar = progress_bar(build.plan, build.staging, done, counting=graphs[-1].has_prepass)
            bars.append((bar, build.staging))
        add_builds(pipeline, graphs)
        with _in_turn(bars) as refresh:
            runner.run(pipeline, refresh)


@contextmanager
def _in_turn(bars: Sequence[tuple[AbstractContextManager[Refresh], Staging]]) -> Iterator[Refresh]:
    """Shows the bar of the first build that is not yet published."""
    with ExitStack() as shown:
        refresh = shown.enter_context(bars[0][0])

        def refresh_current() -> None:
            nonlocal refresh, bars
            with suppress(OSError):  # the store did not answer
                if bars[1:] and bars[0][1].has_no_launch():
                    bars = bars[1:]
                    shown.close()
                    refresh = shown.enter_context(bars[0][0])
            refresh()

        yield refresh_current


def _is_same_folder(one: Location, other: Location) -> bool:
    return one.resolve() == other.resolve() if isinstance(one, Path) else one == other


def _check_published(staging: Staging) -> None:
    """Workers that found some old dataset on disks of their own would have reported success."""
    if staging.is_open():
        raise CorpusmillError(
            f"{staging.output}: the job ended, but published nothing here, so its workers do not "
            f"share this --output. {SHARING_ADVICE}"
        )


def _fingerprint(job: Job, plan: InputPlan) -> str:
    """Names a run by all that shapes its data. Only a run of the same name is resumed."""
    parts = (
        FORMAT_VERSION,
        library_versions(job.writing.output_format),
        required_versions(),  # which tell apart two codes of one version
        job.name,
        job.task.settings,
        job.task.loaded.digests,
        replace(job.writing, max_rejected=0, overwrite=False),
        plan.reader,
        units_to_text(plan.units),
        plan.listing.summary(),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
