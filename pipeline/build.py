"""`corpusmill build` and `corpusmill vocab`."""

import time
from dataclasses import replace

from corpusmill.building.ownership import own_output
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, read_manifest
from corpusmill.errors import UsageError, printable
from corpusmill.storage import delete, delete_folder, exists, is_folder, location, move
from corpusmill.vocab import COUNTED_VOCAB, Vocab
from pipeline.estimating import dry_run
from pipeline.launch import check_way_is_free, checked_build, choose_runner, run_builds, translate
from pipeline.options import Job
from pipeline.process import return_freed_memory
from pipeline.runners.local.family import Family
from pipeline.summary import print_rows, print_summary, reading_rows, time_row


def build(job: Job, early: Family | None = None) -> None:
    started = time.monotonic()
    if manifest := run_job(job, early):
        heading, seconds = f"Built {job.name} dataset {job.output}", time.monotonic() - started
        print_summary(manifest, heading, location(job.output), seconds)


def run_job(job: Job, early: Family | None = None) -> Manifest | None:
    """The manifest of what it published, which a dry run does not."""
    started, runner = time.monotonic(), choose_runner(job, early)
    runner.check(job)
    output = location(job.output, "--output")
    plan = job.task.plan_input(job.reading, job.writing, own_output(output, job.output_format))
    job.task.tokenizer  # noqa: B018 (a new one takes much memory to load, so no worker forks yet)
    return_freed_memory()
    with runner.getting_ready([plan]):
        build = checked_build(job, plan)
        if runner.is_dry_run:
            check_way_is_free(build)
            translate(runner, [build])
            dry_run.print_dry_run([build], time.monotonic() - started)
            return None
        run_builds(runner, [build])
    return read_manifest(output)


def count_vocab(job: Job) -> None:
    started, target = time.monotonic(), location(job.output, "--output")
    if is_folder(target):
        raise UsageError(f"{target} is a folder. Name a file, as in --output vocab.json.")
    if exists(target) and not job.writing.overwrite:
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
