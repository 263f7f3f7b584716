"""Running a build's steps on a sample, in this process, and scaling up what they give."""

import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from corpusmill.arrays import Ragged
from corpusmill.batch import TRAIN, Batch
from corpusmill.building.running import Sink
from corpusmill.building.staging import Staging
from corpusmill.dataset.mixing import Size
from corpusmill.reading.sampling import Sample, Weighted, sample_input
from corpusmill.records.packing import as_table
from corpusmill.steps.step import Prepass
from pipeline.execute.in_loop import Parts, drain
from pipeline.launch import plan_of
from pipeline.options import Build


@dataclass(frozen=True)
class Estimate:
    sample: Sample
    counts: dict[str, float]  # as in a manifest
    records: dict[str, float]  # by split, of all passes
    disk_bytes: float
    extra_bytes: float  # that it needs only while it runs
    work_seconds: float  # on one core
    error: float  # the standard error of the records, as a share of them
    articles_kept: int  # in the sample

    @property
    def size(self) -> Size:
        return Size.of(defaultdict(float, self.counts), self.records.get(TRAIN, 0))


def estimate(build: Build, budget: int, seconds: float) -> Estimate:
    """From about `budget` bytes of text, or as much of that as the steps get through in time."""
    job, sample = build.job, sample_input(build.input, budget, seconds)
    with tempfile.TemporaryDirectory(prefix="corpusmill-") as scratch:
        staging = Staging(Path(scratch), "sample")
        staging.begin()
        trial = replace(
            build, staging=staging, job=replace(job, writing=replace(job.writing, shuffle="none"))
        )
        plan = plan_of(trial, [step.for_sample() for step in job.task.steps])
        plan.stage(build.input.units)
        readings: list[_Reading] = []
        for turn, _, parts in plan.readings:
            # A label or a word that an earlier reading did not get to would be unknown.
            limit = readings[-1].done if readings else None
            readings.append(_Reading(sample, seconds if turn.writes else seconds / 2, limit))
            if not turn.writes:
                drain((batch for batch, _ in readings[-1]), parts)
        totals = _last_reading(readings[-1], parts)
        receipts = staging.receipts()
        logs = [staging.folder / each.dropped_file for each in receipts if each.dropped_file]
        written = sum(path.stat().st_size for path in logs)

    scale = readings[-1].scale
    times_written = scale * totals.weighted_values / totals.values if totals.values else 0
    written += sum(file.bytes for each in receipts for file in each.sized_files)
    plain = times_written * sum(size for each in receipts for size in each.plain_bytes)
    signatures = times_written * sum(each.signatures.bytes for each in receipts if each.signatures)
    return Estimate(
        sample,
        counts={name: scale * count for name, count in totals.counts.items()},
        records={split: scale * count for split, count in totals.records.items()},
        disk_bytes=times_written * written + totals.vocabulary_bytes,
        # A global shuffle holds the records in their first order, and in its spill.
        extra_bytes=signatures + (2 * plain if job.writing.shuffle == "global" else 0),
        work_seconds=sum(sample.reading_seconds + each.seconds for each in readings),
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


class _Totals:
    """Sums over batches of records, each taken as often as its weight says."""

    def __init__(self) -> None:
        self.counts: dict[str, float] = defaultdict(float)
        self.records: dict[str, float] = defaultdict(float)
        self.values = self.weighted_values = 0.0  # in the records, as a measure of their size
        self.weight = 1.0  # of the batch that is being read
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

    def add(self, batch: Batch[Any]) -> None:
        table, counts, weight = as_table(batch.data), Counter(batch.ledger.counts), self.weight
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


def _last_reading(reading: _Reading, parts: Parts) -> _Totals:
    """Writes the units' files, and publishes nothing."""
    totals, (*steps, writer) = _Totals(), parts
    assert isinstance(writer, Sink)

    def batches() -> Iterator[Batch[Any]]:
        for batch, weight in reading:
            totals.weight, before = weight, totals.values
            yield batch
            totals.yields.append((weight, _text_in([Weighted(batch, 1)]), totals.values - before))

    tally = Sink.of("Totals", Prepass(count=totals.add, conclude=_nothing, add=_nothing))
    drain(batches(), [*steps, tally, writer._replace(finish=_nothing)])
    return totals


def _nothing(*_: object) -> None:
    return None
