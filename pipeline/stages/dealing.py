"""Handing the staged work units out to the workers, and telling how far each has got."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.building.assets import Assets
from corpusmill.building.staging import Staging
from corpusmill.curating.duplicates import Search, UnitFindings
from corpusmill.reading.input_plan import Unit
from corpusmill.storage import exists, write_atomically
from corpusmill.versions import check_versions, required_versions
from transforms.step import Collection, Step, Transform


class DealUnits(Transform):
    """Turns one start signal into the list of work units, spread over the workers.

    With `resume`, finished units are left out, so a runner's retry repeats little. Without, they
    are for a prepass, and all are left out if that is finished.
    """

    def __init__(self, staging: Staging, *, resume: bool) -> None:
        super().__init__()
        self._staging, self._resume = staging, resume

    def expand(self, start: Collection) -> Collection:
        arguments = self._staging, self._resume, required_versions()
        return (
            start
            | "List" >> beam.FlatMap(_list, *arguments)
            | "Spread" >> beam.Reshuffle()  # or all that follows would fuse with that one element
            | "Accept" >> beam.Filter(_accept, *arguments)
        )


def _list(_: object, staging: Staging, resume: bool, versions: Mapping[str, str]) -> Iterator[Unit]:
    check_versions(versions)
    yield from _units_left(staging, resume, is_ours=lambda _: True)


def _units_left(staging: Staging, resume: bool, is_ours: Callable[[int], bool]) -> Iterator[Unit]:
    if staging.is_open() if resume else staging.awaits_prepass():
        units, finished = Assets(staging).units.load(), staging.finished_units() if resume else ()
        for index in range(len(units)):
            if index not in finished and is_ours(index):
                yield units[index]


def _accept(unit: Unit, staging: Staging, resume: bool, versions: Mapping[str, str]) -> bool:
    check_versions(versions)
    with staging.writing():
        return staging.is_open() and not (resume and exists(staging.receipt_path(unit.index)))


class TakeUnits(Transform):
    """Turns one start signal into work units too. Each worker claims its next when it is free.

    A claim is never given back, so this is only for a runner that does not retry.
    """

    def __init__(self, staging: Staging, phase: str, workers: int, *, resume: bool) -> None:
        super().__init__()
        self._arguments, self._workers = (staging, phase, resume, required_versions()), workers

    def expand(self, start: Collection) -> Collection:
        if self._workers > 1:
            tickets = range(self._workers)
            start = start | "Tickets" >> beam.FlatMap(lambda _: tickets) | beam.Reshuffle()
        return start | "Take" >> beam.FlatMap(_take, *self._arguments)


def _take(
    _: object, staging: Staging, phase: str, resume: bool, versions: Mapping[str, str]
) -> Iterator[Unit]:
    check_versions(versions)
    yield from _units_left(staging, resume, is_ours=partial(staging.claim, phase))


def with_duplicates(unit: Unit, search: Search) -> Unit:
    return replace(unit, duplicates=UnitFindings(search, unit.index))


class ReportProgress(Step):
    """Passes batches on, and keeps the bytes read of each unit in a file, for the progress bar.

    The local runner has no live metrics.
    """

    def __init__(self, staging: Staging, phase: str) -> None:
        super().__init__()
        self._staging, self._phase = staging, phase

    def _process(self, batch: Batch[Any]) -> Iterator[Batch[Any]]:
        staging, now = self._staging, time.monotonic()
        if batch.first:
            self._read, self._due = 0, now + staging.progress_seconds
        self._read += batch.ledger.counts["input_bytes"]
        if batch.last or now >= self._due:
            self._due = now + staging.progress_seconds
            with staging.writing():
                write_atomically(staging.progress_path(self._phase, batch.unit), str(self._read))
        yield batch
