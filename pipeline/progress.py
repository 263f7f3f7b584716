"""The progress bar. It reads what ReportProgress leaves in the staging folder."""

import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from tqdm import tqdm

from corpusmill.building.turns import Turn
from corpusmill.concurrency import in_parallel
from corpusmill.errors import printable
from corpusmill.reading.input_plan import InputPlan
from corpusmill.storage import entries, read_bytes

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}B of {total_fmt}B, {rate_fmt}, {remaining} left"
_LOG_FILE_SECONDS = 30  # between updates when nobody is watching


def announce(message: str) -> None:
    """Print a line without breaking the bar."""
    if sys.stderr.isatty():
        tqdm.write(printable(message), sys.stderr)
    else:  # tqdm would draw the bar too
        print(printable(message), file=sys.stderr, flush=True)


class _Phase:
    """One reading of the input."""

    def __init__(self, turn: Turn, input: InputPlan, finished: Collection[int]) -> None:
        self.title, self._folder = turn.name, turn.staging.progress_folder
        self._sizes = {
            turn.staging.progress_path(turn.name, u.index).name: sum(
                s.end - s.start for s in u.slices
            )
            for u in input.units
            if not (turn.writes and u.index in finished)
        }
        self._left = dict(self._sizes)

    def bytes_left(self, begun: Collection[str] = ()) -> int:
        names = [name for name in begun if self._left.get(name)]
        reports = in_parallel(read_bytes, [self._folder / name for name in names])
        for name, report in zip(names, reports, strict=True):
            self._left[name] = self._sizes[name] - int(report)
        return sum(self._left.values())


@contextmanager
def progress_bar(
    input: InputPlan, turns: Sequence[Turn], finished: Collection[int]
) -> Iterator[Callable[[], None]]:
    """Yields the function that brings the bar up to date."""
    phase, *later = (_Phase(turn, input, finished) for turn in turns)
    staging, total, due, watched = turns[0].staging, input.size, 0.0, sys.stderr.isatty()
    with tqdm(
        total=total,
        initial=total - phase.bytes_left(),
        desc=phase.title,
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
            nonlocal phase, due
            if time.monotonic() < due:
                return
            due = time.monotonic() + staging.progress_seconds
            with suppress(OSError):  # already published, or the store did not answer
                left = phase.bytes_left(entries(staging.progress_folder))
                if advance := total - left - bar.n:
                    bar.update(advance)
                if not left and later:
                    phase = later.pop(0)
                    bar.desc, bar.n, bar.last_print_n = phase.title, 0, 0

        yield refresh
