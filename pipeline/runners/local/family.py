"""A worker process, and those that it forks. Importing this takes no time, so the first can start
its own imports while the launcher does its.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, islice
from pathlib import Path

from etils import epy

from corpusmill.errors import CorpusmillError
from corpusmill.kernel import note_compiling
from corpusmill.sizes import MB
from pipeline.options import Job

with epy.lazy_imports():
    from pipeline.runners import runner

IS_COMPILING = b"\0"  # a worker may send this once, before any traceback
SMALL_INPUT_BYTES = 8 * MB  # done in about the time that a process takes to start
MOST_MEMBERS = 64  # each takes two of the launcher's descriptors while it starts

_MOST_BYTES = 1 << 16
_GLANCED = 1000  # files


class Family:
    def __init__(self, *, verbose: bool) -> None:
        # Orders go one way and a traceback the other. A worker exits when our end closes.
        ours, theirs = socket.socketpair()
        # -P keeps a transforms.py in the current folder from hiding our package.
        command = [sys.executable, "-P", "-m", "pipeline.runners.local.worker"]
        with theirs:
            self._process = subprocess.Popen(
                [*command, *["--verbose"] * verbose, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stderr=None if verbose else subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the launcher
            )
        self.lines = [ours]

    def grow(self, size: int) -> None:
        """The first process waits for this, and forks once for each socket that it is sent."""
        pairs = [socket.socketpair() for _ in range(size - 1)]
        with suppress(OSError):  # if it has died, check() says so
            socket.send_fds(self.lines[0], [b"\n"], [theirs.fileno() for _, theirs in pairs])
        for ours, theirs in pairs:
            self.lines.append(ours)
            theirs.close()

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
                    raise runner.error_from_traceback(report.decode(errors="replace"))
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        raise CorpusmillError(
            f"a worker died ({cause}). If memory ran out, lower --workers. The same command goes "
            "on from the work that is finished."
        )

    def stop(self) -> None:
        if not self.lines:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        while self.lines:
            with self.lines.pop() as line, suppress(OSError):
                while line.recv(_MOST_BYTES):  # until it is gone, and can write no more files
                    pass


@contextmanager
def started_early(job: Job) -> Iterator[Family | None]:
    """A family for a job that looks as if it will need one. If it does not, little is lost."""
    is_parallel = not job.beam_flags and (job.run.workers or os.cpu_count()) != 1
    sizes = accumulate(_local_sizes(job.task.inputs))
    if not (is_parallel and any(size >= SMALL_INPUT_BYTES for size in sizes)):
        yield None
        return
    family = Family(verbose=job.run.verbose)
    try:
        yield family
    finally:
        family.stop()


def _local_sizes(names: Iterable[str]) -> Iterator[int]:
    for path in map(Path, names):
        with suppress(OSError, ValueError):
            yield from (
                each.stat().st_size for each in islice(chain([path], path.rglob("*")), _GLANCED)
            )
