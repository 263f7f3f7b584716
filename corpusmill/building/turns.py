"""A worker's view of one reading of the input: which units to read, and how far it has got."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from corpusmill.batch import Batch
from corpusmill.building.running import Staged
from corpusmill.building.staging import Staging
from corpusmill.reading.input_plan import Unit
from corpusmill.steps.read import Units, unit_of
from corpusmill.steps.step import Step
from corpusmill.storage import exists, write_atomically
from corpusmill.versions import check_versions, required_versions

COUNTING, BUILDING = "Counting", "Building"


@dataclass(frozen=True)
class Turn:
    """`tidy_up` has what to call once the reading is finished."""

    staging: Staging
    name: str
    tidy_up: Sequence[Callable[[], None]] = ()
    versions: dict[str, str] = field(default_factory=lambda: dict(required_versions()))

    @property
    def writes(self) -> bool:
        return self.name == BUILDING

    @property
    def is_finished(self) -> bool:
        return not self.writes and exists(self.staging.reading_done_path(self.name))

    def is_wanted(self) -> bool:
        """Not in a retry after publishing, or in a job that is submitted again after this."""
        with self.staging.writing():
            return self.staging.is_open() and not self.is_finished

    def units(self, *, claiming: bool = False) -> Iterator[Unit]:
        """Those still to be read. With `claiming`, only those that no other worker has taken."""
        check_versions(self.versions)
        if self.is_wanted():
            finished = self.staging.finished_units() if self.writes else ()
            for index, line in enumerate(Staged(self.staging, Units()).load()):
                if index not in finished and (not claiming or self.staging.claim(self.name, index)):
                    yield unit_of(index, line)

    def accepts(self, unit: Unit) -> bool:
        """For the worker that is dealt the unit, so that a runner's retry repeats little."""
        check_versions(self.versions)
        with self.staging.writing():
            is_done = self.writes and exists(self.staging.receipt_path(unit.index))
            return self.staging.is_open() and not is_done

    def finish(self) -> None:
        if not self.writes and self.staging.is_open():
            with self.staging.writing():
                write_atomically(self.staging.reading_done_path(self.name), "")
            for tidy_up in self.tidy_up:
                tidy_up()


@dataclass(frozen=True)
class ReadUnitsInTurn(Step):
    """Also keeps each unit's bytes read in a file, since the local runner has no live metrics."""

    read: Any  # ReadUnits, or what stands for it
    turn: Turn

    def outputs(self, unit: Unit, _: None) -> Iterator[Batch[Any]]:
        staging, bytes_read = self.turn.staging, 0
        due = time.monotonic() + staging.progress_seconds
        for batch in self.read.outputs(unit, None):
            bytes_read += batch.ledger.counts["input_bytes"]
            if batch.last or time.monotonic() >= due:
                due = time.monotonic() + staging.progress_seconds
                with staging.writing():
                    path = staging.progress_path(self.turn.name, unit.index)
                    write_atomically(path, str(bytes_read))
            yield batch
