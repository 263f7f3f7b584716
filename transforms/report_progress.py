"""Telling the launcher how far each unit has got. The local runner has no live metrics."""

import time
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from corpusmill.dataset.staging import Staging
from corpusmill.storage import write_atomically
from transforms.step import Collection, Transform


class ReportProgress(Transform):
    """Passes batches on, and keeps the bytes read of each unit in a file."""

    def __init__(self, staging: Staging, phase: str) -> None:
        super().__init__()
        self._report = _Report(staging, phase)

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.ParDo(self._report)


class _Report(beam.DoFn):
    def __init__(self, staging: Staging, phase: str) -> None:
        self._staging, self._phase = staging, phase

    def process(self, batch: Any) -> Iterator[Any]:
        staging, now = self._staging, time.monotonic()
        if batch.first:
            self._read, self._due = 0, now + staging.progress_seconds
        self._read += batch.ledger.counts["input_bytes"]
        if batch.last or now >= self._due:
            self._due = now + staging.progress_seconds
            with staging.writing():
                write_atomically(staging.progress_path(self._phase, batch.unit), str(self._read))
        yield batch
