"""The local runner's worker processes.

Beam can start its own, but then it hangs when one dies, leaves them running when the launcher is
killed, and reports one worker's error only after the others have done all their work. Ours hold
a socket to the launcher, send their first error over it, and exit when it closes.

They are processes because Beam and the Python between kernels hold the GIL, which would cap threads
at a few cores' worth. Nothing has been measured on more than two cores.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Self

from corpusmill.errors import CorpusmillError
from corpusmill.kernel import note_compiling
from corpusmill.reading.input_plan import InputPlan
from corpusmill.sizes import MB
from pipeline.runners.runner import error_from_traceback

IS_COMPILING = b"\0"  # a worker may send this once, before any traceback

SMALL_INPUT_BYTES = 8 * MB  # done in about the time that a process takes to start
_FAMILY_SIZE = 64  # each takes two of the launcher's descriptors while it starts
_MOST_BYTES = 1 << 16


def worker_count(requested: int | None, input: InputPlan) -> int:
    """A count of 1 means that the launcher does the work itself."""
    if requested:
        return min(requested, input.unit_count)
    return 1 if input.size < SMALL_INPUT_BYTES else min(usable_cores(), input.unit_count)


def usable_cores() -> int:
    from joblib import cpu_count  # it knows about CPU affinity and container quotas

    count: int = cpu_count()
    return count


class _Family:
    """A process, and those that it forks."""

    def __init__(self, size: int, *, verbose: bool) -> None:
        # Orders go one way and a traceback the other. A worker exits when our end closes.
        self.lines, theirs = zip(*(socket.socketpair() for _ in range(size)), strict=True)
        descriptors = [each.fileno() for each in theirs]
        # -P keeps a transforms.py in the current folder from hiding our package.
        command = [sys.executable, "-P", "-m", "pipeline.runners.local.worker"]
        self._process = subprocess.Popen(
            [*command, *["--verbose"] * verbose, *map(str, descriptors)],
            pass_fds=descriptors,
            stdin=subprocess.DEVNULL,
            stderr=None if verbose else subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the launcher
        )
        for each in theirs:
            each.close()

    def check(self) -> None:
        status = self._process.poll()
        for line in self.lines:
            with suppress(OSError):
                if line.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK) == IS_COMPILING:
                    line.recv(1)
                    note_compiling()
        if status is None:
            return
        for line in self.lines:
            with suppress(OSError):
                if report := line.recv(_MOST_BYTES, socket.MSG_DONTWAIT):
                    raise error_from_traceback(report.decode(errors="replace"))
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        raise CorpusmillError(
            f"a worker died ({cause}). If memory ran out, lower --workers. The same command goes "
            "on from the work that is finished."
        )

    def stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for line in self.lines:
            with line, suppress(OSError):
                while line.recv(_MOST_BYTES):  # until it is gone, and can write no more files
                    pass


class WorkerPool:
    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._families: list[_Family] = []
        self._orders = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._families:
            self._families.pop().stop()

    def start(self, count: int) -> None:
        size = _FAMILY_SIZE if sys.platform == "linux" else 1  # macOS's libraries forbid forking
        for first in range(0, count if count > 1 else 0, size):
            self._families.append(_Family(min(size, count - first), verbose=self._verbose))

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
