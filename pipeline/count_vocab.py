"""`corpusmill vocab`: a job like any other, of whose output one file is kept."""

import time
from dataclasses import replace

from corpusmill.dataset import names
from corpusmill.errors import UsageError, printable
from corpusmill.storage import delete, delete_folder, location, move
from corpusmill.vocab import Vocab
from pipeline.build import run_job
from pipeline.options import Job
from pipeline.summary import print_rows, reading_rows, time_row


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
    move(work / names.COUNTED_VOCAB, target)
    delete_folder(work)

    vocab = Vocab.load(str(target))
    total = sum(vocab.counts)
    print(printable(f"Wrote {job.output}: {len(vocab):,} {vocab.token} tokens"))
    tokens = "tokens", f"{total:,}, {vocab.counts[vocab.unk] / max(total, 1):.2%} <unk>"
    took = time_row(manifest, time.monotonic() - started)
    print_rows([*reading_rows(manifest, rejects.name), tokens, took])
