"""Running a build's steps on a sample, in this process, and scaling up what they give."""

import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from corpusmill.arrays import Ragged
from corpusmill.batch import TRAIN, Batch
from corpusmill.building.assets import Assets
from corpusmill.building.staging import Staging
from corpusmill.dataset.mixing import Size
from corpusmill.reading.sampling import Sample, Weighted, sample_input
from corpusmill.records.features import Table
from corpusmill.records.packing import as_table
from pipeline.in_process import before_copies_are_known, through
from pipeline.options import Build
from pipeline.stages.prepass import CountFirst, needs_prepass
from transforms.deduplicate import DropDuplicates
from transforms.step import Transform
from transforms.write import WriteUnits


@dataclass(frozen=True)
class Estimate:
    sample: Sample
    counts: dict[str, float]  # as in a manifest
    records: dict[str, float]  # by split, of all passes
    disk_bytes: float
    extra_bytes: float  # that it needs only while it runs
    work_seconds: float  # on one core
    counted_vocabulary: bool
    error: float  # the standard error of the records, as a share of them
    articles_kept: int  # in the sample

    @property
    def size(self) -> Size:
        return Size.of(defaultdict(float, self.counts), self.records.get(TRAIN, 0))


def estimate(build: Build, budget: int, seconds: float) -> Estimate:
    """From about `budget` bytes of text, or as much of that as the steps get through in time."""
    job, sample = build.job, sample_input(build.plan, budget, seconds)
    with tempfile.TemporaryDirectory(prefix="corpusmill-") as scratch:
        staging, task = Staging(Path(scratch), "sample"), job.task.for_sample()
        staging.begin()
        assets = Assets(staging)
        assets.save(build.plan.units, task.loaded)
        steps, readings, signatures = task.steps(assets), [], 0.0
        if any(map(needs_prepass, steps)):
            readings.append(_Reading(sample, seconds / 2))
            signatures = _first_reading(readings[0], steps)
        # A label or a word that the first reading did not get to would be unknown.
        readings.append(_Reading(sample, seconds, limit=readings[0].done if readings else None))
        writer = WriteUnits(staging, replace(job.writing, shuffle="none"), task.seed)
        totals = _second_reading(readings[-1], steps, writer)
        receipts = staging.receipts()
        logs = [staging.folder / each.dropped_file for each in receipts if each.dropped_file]
        written = sum(path.stat().st_size for path in logs)
        counted_vocabulary = not task.loaded.vocabulary and assets.vocabulary.path.exists()

    scale = readings[-1].scale
    times_written = scale * totals.weighted_values / totals.values if totals.values else 0
    written += sum(file.bytes for each in receipts for file in each.sized_files)
    plain = times_written * sum(size for each in receipts for size in each.plain_bytes)
    return Estimate(
        sample,
        counts={name: scale * count for name, count in totals.counts.items()},
        records={split: scale * count for split, count in totals.records.items()},
        disk_bytes=times_written * written + signatures + totals.vocabulary_bytes,
        # A global shuffle holds the records in their first order, and in its spill.
        extra_bytes=signatures + (2 * plain if job.writing.shuffle == "global" else 0),
        work_seconds=sum(sample.reading_seconds + each.seconds for each in readings),
        counted_vocabulary=counted_vocabulary,
        error=math.hypot(totals.error(scale), sample.text_error / (sample.text or 1)),
        articles_kept=totals.articles_kept,
    )


class _Reading:
    """Gives the sample's batches until the time is up, and times what is done with each."""

    def __init__(self, sample: Sample, seconds: float, limit: int | None = None) -> None:
        self.sample, self._allowed, self._batches = sample, seconds, [*sample.batches]
        if not sample.is_whole:
            # In a random order, but those that stand for more tend to come before time is up.
            rng = random.Random(0)
            self._batches.sort(key=lambda each: rng.expovariate(1) / (_text_in([each]) or 1))
        self._limit = limit or len(self._batches)
        self._timings: list[float] = []

    def __iter__(self) -> Iterator[Weighted]:
        """A part of the input comes as one unit, or each piece would end in a part-empty record."""
        for batch, weight in self._batches:
            is_late = sum(self._timings[1:]) > self._allowed and not self.sample.is_whole
            is_last = is_late or self.done + 1 == self._limit
            if not self.sample.is_whole:
                batch = replace(batch, unit=0, path=(self.done,), last=is_last)
            started = time.perf_counter()
            yield Weighted(batch, weight)
            self._timings.append(time.perf_counter() - started)
            if is_last:
                return

    @property
    def done(self) -> int:
        return len(self._timings)

    @property
    def scale(self) -> float:
        """From the batches that there was time for, to all of the sample."""
        return _text_in(self._batches) / (_text_in(self._batches[: self.done]) or 1) or 1

    @property
    def seconds(self) -> float:
        """For all the input, at the later batches' pace: the first load kernels and fill caches."""
        later = slice((self.done + 1) // 2, self.done)
        size = _text_in(Weighted(batch, 1) for batch, _ in self._batches[later])
        return sum(self._timings[later]) / (size or 1) * _text_in(self._batches)


def _text_in(batches: Iterable[Weighted]) -> float:
    """Characters, or rows if they hold ids."""
    counts = ((batch.ledger.counts, weight) for batch, weight in batches)
    return sum(weight * (each["characters"] or each["articles_read"]) for each, weight in counts)


def _first_reading(reading: _Reading, steps: Sequence[Transform]) -> float:
    """Stages what it counts. Gives the bytes that all the input's signatures would take."""
    counted: dict[int, list[Any]] = defaultdict(list)
    signatures = 0.0
    for batch, weight in reading:
        for number, step in enumerate(steps):
            seen = through(before_copies_are_known(steps[:number]), [batch])
            if isinstance(step, CountFirst):
                counted[number] += map(step.count, seen)
            elif isinstance(step, DropDuplicates):
                signatures += weight * sum(step.policy.sign(each.data).nbytes for each in seen)
    for number, step in enumerate(steps):
        if isinstance(step, CountFirst):
            step.stage(counted[number])
    return signatures * reading.scale


class _Totals:
    """Sums over batches of records, each taken as often as its weight says."""

    def __init__(self) -> None:
        self.counts: dict[str, float] = defaultdict(float)
        self.records: dict[str, float] = defaultdict(float)
        self.values = self.weighted_values = 0.0  # in the records, as a measure of their size
        self.vocabulary_bytes = self.articles_kept = 0
        self.yields: list[tuple[float, float, float]] = []  # a batch's weight, text and values

    def error(self, scale: float) -> float:
        """From how much the batches differ in what their text gives."""
        text = sum(weight * text for weight, text, _ in self.yields)
        usual = self.weighted_values / (text or 1)
        variance = sum(
            max(1 - 1 / (scale * weight), 0) * (weight * (values - usual * text)) ** 2
            for weight, text, values in self.yields
        )
        return math.sqrt(variance) / (self.weighted_values or 1)

    def add(self, batch: Batch[Table], weight: float) -> None:
        table, counts = batch.data, Counter(batch.ledger.counts)
        counts["articles_dropped"] = sum(each["articles"] for each in batch.ledger.dropped.values())
        self.articles_kept += counts["articles_used"] - counts["articles_dropped"]
        for name, count in counts.items():
            self.counts[name] += weight * count
        self.records[batch.split] += weight * len(table)
        values = sum(len(Ragged.of(rows).values) for rows in table.features.values())
        self.values += values
        self.weighted_values += weight * values
        if not self.vocabulary_bytes:
            self.vocabulary_bytes = sum(len(text.encode()) for text in table.files.values())


def _second_reading(reading: _Reading, steps: Sequence[Transform], writer: WriteUnits) -> _Totals:
    totals = _Totals()
    for batch, weight in reading:
        before = totals.values
        for each in through(before_copies_are_known(steps), [batch]):
            totals.add(each.holding(as_table(each.data)), weight)
            [*writer._process(each)]
        totals.yields.append((weight, _text_in([Weighted(batch, 1)]), totals.values - before))
    return totals
