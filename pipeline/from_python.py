"""The child process of `corpusmill.build`. It reads one request, and answers with JSON lines."""

import io
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn, get_origin

from etils import epy

from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.flags import without_none
from pipeline import cli
from pipeline.arguments import COMMA_SEPARATED, flag_types, unknown_flag
from pipeline.tasks import TASKS

with epy.lazy_imports():
    from pipeline.runners import beam_flags


def command_line(task: str, flags: Mapping[str, Any]) -> list[str]:
    """
    >>> command_line("gpt", {"input": ["a", "b"], "lower_case": False, "columns": ["x", "y"]})
    ['build', 'gpt', '--input=a', '--input=b', '--no_lower_case', '--columns=x,y']
    """
    if task not in TASKS:
        raise UsageError(f"the task must be one of {', '.join(TASKS)}, got {task!r}")
    argv, types = ["build", task], flag_types(TASKS[task])
    for name, value in flags.items():
        argv += _own_flag(name, value, types[name]) if name in types else _beam_flag(name, value)
    return argv


def _own_flag(name: str, value: Any, annotation: Any) -> Iterator[str]:
    kind = without_none(annotation)
    if isinstance(value, list) and name in COMMA_SEPARATED:
        value = ",".join(map(str, value))
    if value is None:
        return
    if kind is bool:
        if not isinstance(value, bool):
            raise UsageError(f"{name} must be True or False, got {value!r}")
        if value or kind is not annotation:  # otherwise False is the default
            yield f"--{name}" if value else f"--no_{name}"
        return
    for each in value if isinstance(value, list) and get_origin(kind) is list else [value]:
        if each is None or isinstance(each, bool | list):
            raise UsageError(f"{name} cannot be {value!r}. See corpusmill build TASK --help.")
        yield f"--{name}={each}"


def _beam_flag(name: str, value: Any) -> Iterator[str]:
    if not beam_flags.is_beam_flag(f"--{name}"):
        raise unknown_flag(f"--{name}")
    for each in value if isinstance(value, list) else [value]:
        if each is True:
            yield f"--{name}"
        elif each is False and beam_flags.is_beam_flag(f"--no_{name}"):
            yield f"--no_{name}"
        elif each is not None and each is not False:
            yield f"--{name}={each}"


def _tell(events: BinaryIO, kind: str, text: str = "") -> None:
    with suppress(BrokenPipeError):  # the caller is gone, and we are about to be interrupted
        events.write(json.dumps([kind, text]).encode() + b"\n")
        events.flush()


class _Stream(io.TextIOBase):
    """Text for the caller's own sys.stdout or sys.stderr, which in a notebook is no file."""

    encoding = "utf-8"

    def __init__(self, events: BinaryIO, kind: str, *, is_watched: bool) -> None:
        self._events, self._kind, self._is_watched = events, kind, is_watched

    def write(self, text: str) -> int:
        _tell(self._events, self._kind, text)
        return len(text)

    def isatty(self) -> bool:
        return self._is_watched


def _stop_with_the_caller() -> None:
    os.read(0, 1)  # it sends nothing more, so this returns when it is interrupted or gone
    os.kill(os.getpid(), signal.SIGINT)


def main() -> NoReturn:
    cli.fill_closed_descriptors()
    request, events = json.loads(sys.stdin.buffer.readline()), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # standard output is kept for the events, so all else written there is moved
    sys.stdout = _Stream(events, "stdout", is_watched=False)
    sys.stderr = _Stream(events, "stderr", is_watched=request["is_watched"])
    warnings.showwarning = lambda message, *_, **__: _tell(events, "warning", str(message))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # the caller may have ignored it
    with suppress(KeyboardInterrupt):
        threading.Thread(target=_stop_with_the_caller, daemon=True).start()
        try:
            cli.execute(command_line(request["task"], request["flags"]))
            _tell(events, "done")
        except CorpusmillError as error:
            _tell(events, type(error).__name__, str(error))
        os._exit(0)
    os._exit(1)


if __name__ == "__main__":
    main()
