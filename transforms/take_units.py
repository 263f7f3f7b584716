"""Workers on one machine take the next work unit when they are free, so that none sits idle."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from corpusmill.dataset.briefing import staged_units
from corpusmill.dataset.staging import Staging
from corpusmill.libraries import check_versions, required_versions
from corpusmill.reading.plan import Unit
from transforms.step import Collection, Transform


class TakeUnits(Transform):
    """One element, the signal to start, in. Units out, each on the worker that claimed it.

    A claim is never given back, so this is only for a runner that does not retry.
    """

    def __init__(self, staging: Staging, phase: str, workers: int, *, resume: bool) -> None:
        super().__init__()
        self._arguments, self._workers = (staging, phase, resume, required_versions()), workers

    def expand(self, start: Collection) -> Collection:
        if self._workers > 1:
            start = start | "Tickets" >> beam.FlatMap(_tickets, self._workers) | beam.Reshuffle()
        return start | "Take" >> beam.FlatMap(_take, *self._arguments)


def _tickets(_: object, workers: int) -> Iterator[int]:
    yield from range(workers)


def _take(
    _: object, staging: Staging, phase: str, resume: bool, versions: Mapping[str, str]
) -> Iterator[Unit]:
    check_versions(versions)
    if staging.is_open():
        units, finished = staged_units(staging).load(), staging.finished_units() if resume else ()
        for index in range(len(units)):
            if index not in finished and staging.claim(phase, index):
                yield units[index]
