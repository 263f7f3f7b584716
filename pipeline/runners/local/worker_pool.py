"""The local runner's worker processes.

Beam can start its own, but then it hangs when one dies, leaves them running when the launcher is
killed, and reports one worker's error only after the others have done all their work. Ours hold
a socket to the launcher, send their first error over it, and exit when it closes.

They are processes because Beam and the Python between kernels hold the GIL, which would cap threads
at a few cores' worth. Nothing has been measured on more than two cores.
"""

import json
import sys
from contextlib import suppress
from typing import Self

from corpusmill.reading.input_plan import InputPlan
from pipeline.runners.local.family import MOST_MEMBERS, SMALL_INPUT_BYTES, Family


def worker_count(requested: int | None, input: InputPlan) -> int:
    """A count of 1 means that the launcher does the work itself."""
    if requested:
        return min(requested, input.unit_count)
    return 1 if input.size < SMALL_INPUT_BYTES else min(usable_cores(), input.unit_count)


def usable_cores() -> int:
    from joblib import cpu_count  # it knows about CPU affinity and container quotas

    count: int = cpu_count()
    return count


class WorkerPool:
    def __init__(self, *, verbose: bool, early: Family | None = None) -> None:
        self._verbose, self._early = verbose, early
        self._families: list[Family] = []
        self._orders = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._families:
            self._families.pop().stop()

    def start(self, count: int) -> None:
        size = MOST_MEMBERS if sys.platform == "linux" else 1  # macOS's libraries forbid forking
        for first in range(0, count if count > 1 else 0, size):
            family, self._early = self._early or Family(verbose=self._verbose), None
            self._families.append(family)
            family.grow(min(size, count - first))
        if self._early:
            self._early.stop()

    def serve(self, control_address: str, worker_id: str) -> None:
        """Have the next worker in turn connect to a pipeline."""
        lines = [line for family in self._families for line in family.lines]
        order = json.dumps([control_address, worker_id]).encode() + b"\n"
        with suppress(OSError):  # if it has died, check() says so
            lines[self._orders % len(lines)].sendall(order)
        self._orders += 1

    def check(self) -> None:
        """Raise the failure of any worker that has stopped."""
        for family in self._families:
            family.check()
