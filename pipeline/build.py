"""`corpusmill build`: check everything that can be checked, then run the graph."""

import hashlib
import time
from dataclasses import replace
from pathlib import Path

from corpusmill.building.assets import Assets, units_to_text
from corpusmill.building.ownership import locked, own_output
from corpusmill.building.resuming import check_output, prepare, remove_if_useless
from corpusmill.building.staging import SHARING_ADVICE, Staging
from corpusmill.dataset import names
from corpusmill.dataset.manifest import FORMAT_VERSION, Manifest, read_manifest
from corpusmill.errors import CorpusmillError, UsageError, printable
from corpusmill.reading.plan import Plan
from corpusmill.reading.screening import check_sample
from corpusmill.storage import Location, delete, delete_folder, location, move
from corpusmill.versions import library_versions, required_versions
from corpusmill.vocab import COUNTED_VOCAB, Vocab
from pipeline.options import Job
from pipeline.process import export_s3_flags, return_freed_memory
from pipeline.progress import announce, progress_bar
from pipeline.runners.local.runner import LocalRunner
from pipeline.runners.runner import Runner
from pipeline.summary import print_rows, print_summary, reading_rows, time_row

# Beam's DirectRunner would first try to download Prism.
_LOCAL = ("direct", "switchingdirect", "fnapi")


def build(job: Job) -> None:
    started = time.monotonic()
    if manifest := run_job(job):
        heading, seconds = f"Built {job.name} dataset {job.output}", time.monotonic() - started
        print_summary(manifest, heading, location(job.output), seconds)


def run_job(job: Job) -> Manifest | None:
    """The manifest of what it published, which a dry run does not."""
    runner = choose_runner(job)
    output = location(job.output, "--output")
    plan = job.task.plan(job.reading, job.writing, own_output(output, job.output_format))
    with runner.getting_ready(plan):
        return _check_and_run(runner, plan, output)


def _check_and_run(runner: Runner, plan: Plan, output: Location) -> Manifest | None:
    job = runner.job
    loaded = job.task.loaded
    for earlier in loaded.criteria.earlier:
        if _is_same_folder(location(earlier.folder), output):
            raise UsageError("--dedup_against names --output itself. Build into another folder.")
    return_freed_memory()
    check_sample(plan, job.writing.max_rejected)

    staging = Staging(output, _fingerprint(job, plan))
    if runner.is_dry_run:
        check_output(output, job.output_format, overwrite=job.writing.overwrite)
        if runner.translates_dry_runs:
            _run(runner, plan, staging, finished=set(), prepass_done=False)
        files, units = len(plan.files), plan.unit_count
        print(printable(f"Dry run: {files:,} files in {units:,} units would go to {job.output}"))
        return None
    with locked(output):
        try:
            check_output(output, job.output_format, overwrite=job.writing.overwrite)
            finished = prepare(staging)
            Assets(staging).save(plan.units, loaded)
            _run(runner, plan, staging, finished, prepass_done=staging.prepass_done_path.exists())
            _check_published(staging)
        except BaseException:
            if not runner.left_running:
                remove_if_useless(staging)
            raise
        return read_manifest(output)


def _is_same_folder(one: Location, other: Location) -> bool:
    return one.resolve() == other.resolve() if isinstance(one, Path) else one == other


def _run(
    runner: Runner, plan: Plan, staging: Staging, finished: set[int], *, prepass_done: bool
) -> None:
    with runner.new_pipeline(plan, staging) as pipeline:
        from pipeline.graph import add_main_graph  # imports Beam, which the runner puts off

        if finished:
            announce(f"Resuming: {len(finished)} of {plan.unit_count} units are done.")
        has_prepass = add_main_graph(
            pipeline, runner.job, plan, staging, prepass_done=prepass_done, takers=runner.takers
        )
        with progress_bar(plan, staging, finished, counting=has_prepass) as refresh:
            runner.run(pipeline, refresh)


def _check_published(staging: Staging) -> None:
    """Workers that found some old dataset on disks of their own would have reported success."""
    if staging.is_open():
        raise CorpusmillError(
            f"{staging.output}: the job ended, but published nothing here, so its workers do not "
            f"share this --output. {SHARING_ADVICE}"
        )


def _fingerprint(job: Job, plan: Plan) -> str:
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


def count_vocab(job: Job) -> None:
    started, target = time.monotonic(), location(job.output, "--output")
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Name a file, as in --output vocab.json.")
    if target.exists() and not job.writing.overwrite:
        raise UsageError(f"{target} already exists. Pass --overwrite to replace it.")
    work = target.with_name(f".{target.name}.corpusmill")
    rejects = target.with_name(f"{target.name}.{names.REJECTED}")
    writing = replace(job.writing, overwrite=True)
    if not (manifest := run_job(replace(job, output=str(work), writing=writing))):
        return
    if manifest.rejects:
        move(work / names.REJECTED, rejects)
    elif job.writing.overwrite:
        delete(rejects)
    move(work / COUNTED_VOCAB, target)
    delete_folder(work)

    vocab = Vocab.load(str(target))
    total = sum(vocab.counts)
    print(printable(f"Wrote {job.output}: {len(vocab):,} {vocab.token} tokens"))
    tokens = "tokens", f"{total:,}, {vocab.counts[vocab.unk] / max(total, 1):.2%} <unk>"
    took = time_row(manifest, time.monotonic() - started)
    print_rows([*reading_rows(manifest, rejects.name), tokens, took])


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
