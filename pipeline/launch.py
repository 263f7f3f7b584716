"""Running builds: check everything that can be checked, stage what workers need, run the graph."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from corpusmill.building.identity import Identity, digest_of
from corpusmill.building.ownership import locked
from corpusmill.building.plan import Plan, Reading, writer
from corpusmill.building.resuming import check_output, prepare, remove_if_useless
from corpusmill.building.staging import SHARING_ADVICE, Staging
from corpusmill.errors import CorpusmillError, InputError, UnreadableError, UsageError
from corpusmill.flags import paths_named
from corpusmill.reading.input_plan import InputPlan
from corpusmill.reading.screening import check_sample
from corpusmill.steps.read import ReadUnits, Units
from corpusmill.steps.step import Step
from corpusmill.storage import location, scheme_of
from pipeline.execute.in_loop import run_in_loop
from pipeline.options import Build, Job
from pipeline.process import export_s3_flags, return_freed_memory
from pipeline.progress import Progress, announce, progress_bar
from pipeline.runners.local.family import Family
from pipeline.runners.local.runner import LocalRunner
from pipeline.runners.runner import Runner

# Beam's DirectRunner would first try to download Prism.
_LOCAL = ("direct", "switchingdirect", "fnapi")


def choose_runner(job: Job, early: Family | None = None) -> Runner:
    local = LocalRunner(job, early)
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


def checked_build(job: Job, input: InputPlan, identity: Identity | None = None) -> Build:
    """Loads what the flags name, and reads a little of the input."""
    output = location(job.output, "--output")
    if identity is None:
        revisions = {each.path: each.revision for each in input.files}
        identity = Identity.of(job.task.steps, job.flags, revisions)
    for flag, name in paths_named(job.task.curating, "for_workers"):
        if location(name).resolve() == output.resolve():
            raise UsageError(f"{flag} names --output itself. Build into another folder.")
    return_freed_memory()
    check_sample(input, job.writing.max_rejected)
    # Receipts also hold the paths of the input, and what was found beside it.
    run = digest_of([identity.digest, Units.to_text(input.units), input.listing.summary()])
    return Build(job, input, identity, Staging(output, run[:20]))


def plan_of(build: Build, trial: Sequence[Step] | None = None) -> Plan:
    """`trial` has the steps as a dry run tries them."""
    job, read = build.job, ReadUnits.of(build.input, made_from=build.identity.portable)
    sink = writer(build.staging, job.writing, job.task.seed)
    return Plan(build.staging, read, trial or job.task.steps, sink, reads_again=bool(trial))


def check_way_is_free(build: Build) -> None:
    job = build.job
    check_output(build.staging.output, job.output_format, overwrite=job.writing.overwrite)


def run_builds(runner: Runner, builds: Sequence[Build]) -> None:
    """One after another, in one pipeline. Each is published as soon as it is finished.

    A build that is too small for a second worker gets no pipeline, unless Beam's flags are given.
    """
    with ExitStack() as stack:
        finished = [stack.enter_context(_taken_over(build, runner)) for build in builds]
        if len(builds) == 1 and runner.does_without_beam(builds[0].input):
            run_in_loop(_staged_readings(builds[0]))
        else:
            _run(runner, builds, _staged_readings, finished)
        for build in builds:
            _check_published(build.staging)


def translate(runner: Runner, builds: Sequence[Build]) -> None:
    """For a dry run: have Beam make the job that it would submit, if the runner can stop there."""
    if runner.translates_dry_runs:
        _run(runner, builds, lambda build: plan_of(build).readings, [()] * len(builds))


@contextmanager
def _taken_over(build: Build, runner: Runner) -> Iterator[set[int]]:
    """Takes the output folder over, and yields the units that an earlier run finished."""
    with locked(build.staging.output):
        try:
            check_way_is_free(build)
            finished = prepare(build.staging)
            if finished:
                announce(f"Resuming: {len(finished)} of {build.input.unit_count} units are done.")
            yield finished
        except BaseException as error:
            if not runner.left_running:
                is_bad = _is_fault_of_a_file(error, build.input)
                remove_if_useless(build.staging, build.job.writing, input_is_bad=is_bad)
            raise


def _staged_readings(build: Build) -> list[Reading]:
    """Stages what the workers need, and gives the readings that are still to be done."""
    plan = plan_of(build)
    plan.stage(build.input.units)
    return [each for each in plan.readings if not each.turn.is_finished]


def _is_fault_of_a_file(error: BaseException, input: InputPlan) -> bool:
    """Only of a local one: a broken connection to a store can look like damage."""
    if not isinstance(error, InputError) or isinstance(error, UnreadableError):
        return False
    return any(str(error).startswith(f"{f.path}:") for f in input.files if not scheme_of(f.path))


def _run(
    runner: Runner,
    builds: Sequence[Build],
    readings_of: Callable[[Build], Sequence[Reading]],
    finished: Sequence[Collection[int]],
) -> None:
    with runner.new_pipeline(builds) as pipeline:
        from pipeline.execute.on_beam import add_builds  # imports Beam, which the runner puts off

        readings = [*map(readings_of, builds)]  # only now, so that no warning precedes a refusal
        add_builds(pipeline, readings, runner.takers)
        return_freed_memory()
        progress = [
            Progress(reading.turn, build.input, done)
            for build, its_readings, done in zip(builds, readings, finished, strict=True)
            for reading in its_readings
        ]
        with progress_bar(progress) as refresh:
            runner.run(pipeline, refresh)


def _check_published(staging: Staging) -> None:
    """Workers that found some old dataset on disks of their own would have reported success."""
    if staging.is_open():
        raise CorpusmillError(
            f"{staging.output}: the job ended, but published nothing here, so its workers do not "
            f"share this --output. {SHARING_ADVICE}"
        )
