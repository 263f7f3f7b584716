"""Whole-process timings of commands, each printed as a row of one table."""

import json
import shlex
import shutil
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import megabytes
from benchmarks.measure import Measurement, measure
from corpusmill.sizes import MB

COMMAND = str(Path(sys.executable).with_name("corpusmill"))


@dataclass(frozen=True)
class Case:
    name: str
    command: Sequence[object]
    corpus: Path | None = None
    text_mb: float | None = None  # if that is not the corpus's size


@dataclass(frozen=True)
class Timing:
    megabytes: float
    seconds: float
    peak_bytes: int
    stdout: str

    @property
    def rate(self) -> float:
        return self.megabytes / self.seconds

    @property
    def own_rate(self) -> float:
        """By a peer's own clock. It gets a slice, on which its start-up would weigh too much."""
        return self.megabytes / float(
            json.loads(self.stdout.splitlines()[-1])["seconds_after_startup"]
        )

    def rate_beyond(self, smaller: "Timing") -> float:
        """With start-up left out."""
        return (self.megabytes - smaller.megabytes) / (self.seconds - smaller.seconds)


class Timer:
    def __init__(self, scratch: Path, vocab: str, workers: int, rounds: int) -> None:
        self.scratch, self.output = scratch, scratch / "output"
        self.vocab, self.workers, self._rounds = vocab, workers, rounds
        print("| run | text MB | seconds | MB/s | memory MB |\n|---|---:|---:|---:|---:|")

    def build(self, name: str, task: str, corpus: Path, *flags: object) -> Case:
        paths = ["--input", corpus, "--vocab", self.vocab, "--output", self.output]
        return Case(
            name, [COMMAND, "build", task, *paths, "--workers", self.workers, *flags], corpus
        )

    def separately(self, name: str, task: str, corpus: Path) -> Case:
        """A whole one-worker job on each core: what the machine gives when nothing is shared."""
        jobs = [
            self.build(name, task, corpus, "--workers", 1, "--output", self.output / str(number))
            for number in range(self.workers)
        ]
        started = "".join(f"{shlex.join(map(str, job.command))} & " for job in jobs)
        script = started + " && ".join(["wait -n"] * self.workers)
        return Case(name, ["bash", "-c", script], corpus, self.workers * megabytes(corpus))

    def compare(self, *cases: Case, once: bool = False, quietly: bool = False) -> list[Timing]:
        """The median of each. They take turns, so that a slow minute falls on all alike."""
        rounds = [[*map(self._measure, cases)] for _ in range(1 if once else self._rounds)]
        timings = [*map(_median, cases, zip(*rounds, strict=True))]
        for case, timing in zip(cases, timings, strict=True):
            if not quietly:
                _report(case, timing)
        return timings

    def _measure(self, case: Case) -> Measurement:
        for file in case.corpus.iterdir() if case.corpus else ():
            file.read_bytes()  # into the system's cache
        try:
            return measure([*map(str, case.command)])
        finally:
            shutil.rmtree(self.output, ignore_errors=True)


def _median(case: Case, runs: Sequence[Measurement]) -> Timing:
    seconds = statistics.median(run.seconds for run in runs)
    size = case.text_mb or (megabytes(case.corpus) if case.corpus else 0)
    return Timing(size, seconds, max(run.peak_bytes for run in runs), runs[0].stdout)


def _report(case: Case, timing: Timing) -> None:
    cells = ["", f"{timing.seconds:.2f}", ""]
    if timing.megabytes:
        cells = [f"{timing.megabytes:.0f}", f"{timing.seconds:.1f}", f"{timing.rate:.3g}"]
    print(f"| {case.name} | {' | '.join(cells)} | {timing.peak_bytes / MB:.0f} |", flush=True)
