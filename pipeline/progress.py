"""The progress bar. It reads what the workers leave in the staging folder."""

import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from tqdm import tqdm

from corpusmill.building.turns import Turn
from corpusmill.concurrency import in_parallel
from corpusmill.errors import printable
from corpusmill.reading.input_plan import InputPlan, Unit
from corpusmill.storage import entries, read_bytes

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}B of {total_fmt}B, {rate_fmt}, {remaining} left"
_LOG_FILE_SECONDS = 30  # between updates when nobody is watching


def announce(message: str) -> None:
    """Print a line without breaking the bar."""
    if sys.stderr.isatty():
        tqdm.write(printable(message), sys.stderr)
    else:  # tqdm would draw the bar too
        print(printable(message), file=sys.stderr, flush=True)


class Progress:
    """That of one reading of the input."""

    def __init__(self, turn: Turn, input: InputPlan, finished: Collection[int]) -> None:
        self.turn, self.total = turn, input.size
        self._sizes = {
            turn.staging.progress_path(turn.name, unit.index).name: _size_of(unit)
            for unit in input.units
            if not (turn.writes and unit.index in finished)
        }
        self._left = dict(self._sizes)

    @property
    def bytes_read(self) -> int:
        return self.total - sum(self._left.values())

    def refresh(self) -> None:
        folder = self.turn.staging.progress_folder
        names = [name for name in entries(folder) if self._left.get(name)]
        reports = in_parallel(read_bytes, [folder / name for name in names])
        for name, report in zip(names, reports, strict=True):
            self._left[name] = self._sizes[name] - int(report)


def _size_of(unit: Unit) -> int:
    return sum(part.end - part.start for part in unit.slices)


@contextmanager
def progress_bar(readings: Sequence[Progress]) -> Iterator[Callable[[], None]]:
    """Yields the function that brings the bar up to date with the first unfinished reading."""
    current, *later = readings
    due, watched = 0.0, sys.stderr.isatty()
    with tqdm(
        total=current.total,
        initial=current.bytes_read,
        desc=current.turn.name,
        unit="B",
        unit_scale=True,
        smoothing=0.05,
        leave=False,
        dynamic_ncols=watched,
        delay=0 if watched else _LOG_FILE_SECONDS,
        mininterval=0.1 if watched else _LOG_FILE_SECONDS,
        maxinterval=2 * _LOG_FILE_SECONDS,
        bar_format=_FORMAT,
    ) as bar:

        def refresh() -> None:
            nonlocal current, due
            if time.monotonic() < due:
                return
            due = time.monotonic() + current.turn.staging.progress_seconds
            with suppress(OSError):  # already published, or the store did not answer
                current.refresh()
                if advance := current.bytes_read - bar.n:
                    bar.update(advance)
                if later and (bar.n == bar.total or current.turn.staging.has_no_launch()):
                    current = later.pop(0)
                    bar.desc, bar.total = current.turn.name, current.total
                    bar.n = bar.last_print_n = current.bytes_read

        yield refresh
