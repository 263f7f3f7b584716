"""What a dry run prints."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from corpusmill.batch import TRAIN
from corpusmill.dataset.mixing import Size
from corpusmill.errors import printable, warn
from corpusmill.sizes import MB, counted, size_text
from corpusmill.storage import Location
from pipeline.estimating.estimate import Estimate, estimate
from pipeline.next_steps import Line
from pipeline.options import Build
from pipeline.runners.local.runner import LocalRunner
from pipeline.summary import print_rows

# For all the builds together. Each gets a part of the bytes by its size.
_SAMPLE_BYTES, _LEAST_SAMPLE_BYTES = 64 * MB, 2 * MB
_SECONDS, _LEAST_SECONDS = 5, 0.3
_START_UP_SECONDS = 1.5  # of Beam, the workers and their kernels, beyond what the checks took
_ROUGH_ERROR = 0.1
_FEW_ARTICLES = 30


def print_dry_run(builds: Sequence[Build], checking_seconds: float) -> list[Size]:
    total = max(sum(build.input.size for build in builds), 1)
    sizes, seconds = [], checking_seconds + _START_UP_SECONDS
    disk_bytes = extra_bytes = 0.0
    for build in builds:
        job, plan, share = build.job, build.input, build.input.size / total
        budget = max(int(share * _SAMPLE_BYTES), _LEAST_SAMPLE_BYTES)
        found = estimate(build, budget, max(_SECONDS / len(builds), _LEAST_SECONDS))
        sizes.append(found.size)
        disk_bytes += found.disk_bytes
        extra_bytes = max(extra_bytes, found.extra_bytes)
        workers = LocalRunner(job).worker_count(plan)
        seconds += found.work_seconds / workers
        files = f"{counted(len(plan.files), 'file')} in {counted(plan.unit_count, 'unit')}"
        print(printable(f"Dry run: {files} would go to {job.output}"))
        rows = [*_rows(build, found)]
        if not builds[1:]:
            rows.append(("time", f"about {_duration(seconds)} here, with --workers {workers}"))
        print_rows([*rows, *(("unknown", each) for each in _unknowns(build, found))])
        _warn_of_rejects(build, found)
        _warn_of_small_sample(build, found)
    needed = disk_bytes + extra_bytes
    if builds[1:]:
        print(f"In all: about {size_text(needed)} of disk, and {_duration(seconds)} here.")
    _warn_of_small_disk(builds[0].staging.output, needed)
    return sizes


def _rows(build: Build, found: Estimate) -> Iterator[Line]:
    def number(value: float) -> str:
        return f"{value:,.0f}" if found.sample.is_whole else f"about {_rounded(value):,}"

    counts, sample = found.counts, found.sample
    read = "all" if sample.is_whole else size_text(sample.stored_bytes)
    yield "sample", f"{read} of the input's {size_text(build.input.size)}"
    articles = f"{number(counts['articles_read'])} read"
    for fate in "rejected", "dropped":
        if count := counts.get(f"articles_{fate}"):
            articles += f", {number(count)} {fate}"
    yield build.input.reader.noun, articles
    if counts.get("tokens"):
        yield "tokens", number(counts["tokens"])
    if records := found.records.get(TRAIN):
        others = (f", and {number(n)} for {s}" for s, n in found.records.items() if s != TRAIN)
        yield "records", number(records) + "".join(others)
    more = f", and {size_text(found.extra_bytes)} more while it runs" if found.extra_bytes else ""
    yield "disk", f"about {size_text(found.disk_bytes)}{more}"


def _unknowns(build: Build, found: Estimate) -> Iterator[str]:
    steps, is_whole = build.job.task.steps, found.sample.is_whole
    yield from filter(None, (step.unknown_from_sample(is_whole=is_whole) for step in steps))
    if found.sample.has_heads:
        yield "whether the long files that cannot be cut go on as they begin."
    if unseen := found.sample.unseen_files:
        yield f"whether any of {counted(unseen, 'file')} is packed far more tightly than the rest."


def _warn_of_rejects(build: Build, found: Estimate) -> None:
    share = found.counts.get("articles_rejected", 0) / max(found.counts["articles_read"], 1)
    if share > (limit := build.job.writing.max_rejected) and not found.sample.has_heads:
        rejects = (each for batch, _ in found.sample.batches for each in batch.ledger.rejects)
        example = next((f" One, in {each.file}: {each.message}" for each in rejects), "")
        warn(
            f"{share:.1%} of the sample was rejected, which is over --max_rejected ({limit:g}), so "
            f"the build would fail at its end.{example}"
        )


def _warn_of_small_sample(build: Build, found: Estimate) -> None:
    kept, output = found.articles_kept, build.job.output
    if found.sample.is_whole:
        if not kept:
            warn(f"{output}: no text is left, so the build would fail. Check the filters.")
        return
    if kept < _FEW_ARTICLES:
        why = f"only {kept} of its {build.input.reader.noun} would be used"
    elif found.error > _ROUGH_ERROR:
        why = "the parts of the input that it read are too unlike each other"
    else:
        return
    warn(
        f"{output}: the sample is too small, since {why}. The figures may be many times off, and "
        "only the build will tell."
    )


def _warn_of_small_disk(output: Location, needed: float) -> None:
    """An earlier dataset there is no help: it stays until the new one is whole."""
    if isinstance(output, Path):
        existing = next(each for each in (output, *output.parents) if each.exists())
        if (free := shutil.disk_usage(existing).free) < needed:
            warn(
                f"the disk is too small: this needs about {size_text(needed)}, and {existing} has "
                f"{size_text(free)} free. Make room, or choose another output."
            )


def _rounded(value: float) -> int:
    """
    >>> _rounded(1_234_567.8), _rounded(12.3)
    (1230000, 12)
    """
    return round(float(f"{value:.3g}"))


def _duration(seconds: float) -> str:
    """
    >>> [_duration(seconds) for seconds in (4.2, 200, 30_000)]
    ['4 s', '3 min', '8.3 h']
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
