"""The time and peak memory of a command with all its processes, and the time of a call."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

_SAMPLE_SECONDS = 0.25  # looking takes time from what is measured


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int  # the largest sum of resident sizes, so shared pages count more than once
    stdout: str


def measure(command: list[str]) -> Measurement:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        ending = ThreadPoolExecutor(1).submit(lambda: (process.wait(), time.perf_counter()))
        peak = 0
        while True:
            with suppress(psutil.Error):  # a process ended while we looked
                head = psutil.Process(process.pid)
                family = [head, *head.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(TimeoutError):
                status, ended = ending.result(_SAMPLE_SECONDS)
                break
        seconds = ended - started
        stdout.seek(0)
        stderr.seek(0)
        if status:
            print(stderr.read())
            raise subprocess.CalledProcessError(status, command)
        return Measurement(seconds, peak, stdout.read())


def best_seconds(
    calls: Sequence[Callable[[Any], object]], batches: Sequence[Any], rounds: int
) -> list[float]:
    """Each call's best CPU time for all the batches. They take turns, to share any busy spell."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for number, call in enumerate(calls):
            started = time.process_time()
            for batch in batches:
                call(batch)
            best[number] = min(best[number], time.process_time() - started)
    return best
