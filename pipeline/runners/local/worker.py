"""Local worker processes: one for each socket to the launcher's WorkerPool.

The first imports what all need, and then forks the others, so that more cores take no longer to
start. If one of those ends, the first ends in the same way, and the launcher need watch only it.
"""

import json
import logging
import os
import socket
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import NoReturn

from corpusmill.kernel import warm_up, when_compiling
from pipeline.process import configure_process, import_beam
from pipeline.runners.beam_internals import local_harness
from pipeline.runners.local.family import IS_COMPILING, MOST_MEMBERS

_REPORT_BYTES = 4000  # the launcher reads it after we exit, so it must fit the socket's buffer


class _FailFast(logging.Handler):
    """Beam's harness logs an error while it handles a bundle's exception. We stop right there."""

    def __init__(self, launcher: socket.socket) -> None:
        super().__init__(logging.ERROR)
        self._launcher = launcher

    def emit(self, record: logging.LogRecord) -> None:
        if sys.exception():
            _report_and_exit(self._launcher)


def _report_and_exit(launcher: socket.socket) -> NoReturn:
    try:
        launcher.sendall(traceback.format_exc().encode(errors="replace")[-_REPORT_BYTES:])
    finally:
        os._exit(1)


def _listen(launcher: socket.socket, orders: SimpleQueue[list[str]]) -> NoReturn:
    try:
        for line in launcher.makefile("rb"):
            orders.put(json.loads(line))
    finally:
        os._exit(0)  # the launcher is gone, however it ended


def _fork(launchers: list[socket.socket]) -> socket.socket:
    """Returns in each worker, with its own socket."""
    own = launchers[0]
    for each in launchers[1:]:
        if os.fork() == 0:
            own = each
            break
    else:
        if launchers[1:]:
            threading.Thread(target=_end_with_any_other, daemon=True).start()
    for each in launchers:
        if each is not own:
            each.close()
    return own


def _end_with_any_other() -> None:
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(abs(status))


def main() -> NoReturn:
    launcher = socket.socket(fileno=int(sys.argv[-1]))
    try:
        configure_process(verbose="--verbose" in sys.argv)
        import_beam()
        serve, log = local_harness()
        import transforms  # noqa: F401 (loaded while the launcher builds the graph)

        when_compiling(lambda: launcher.sendall(IS_COMPILING))
        warm_up()
        _, others, _, _ = socket.recv_fds(launcher, 1, MOST_MEMBERS)
        launcher = _fork([launcher, *(socket.socket(fileno=each) for each in others)])
        orders: SimpleQueue[list[str]] = SimpleQueue()
        threading.Thread(target=_listen, args=(launcher, orders), daemon=True).start()
        log.addHandler(_FailFast(launcher))
        while True:
            serve(*orders.get())
    except Exception:
        _report_and_exit(launcher)


if __name__ == "__main__":
    main()
