"""`corpusmill.build`: the command, called from Python.

A build sets up its process for Beam, and after a failure only exiting stops Beam's threads. So it
runs in a child process, `pipeline.from_python`, and this one stays as the caller had it.
"""

import json
import numbers
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from corpusmill import errors
from corpusmill.errors import CorpusmillError, CorpusmillWarning, UsageError
from corpusmill.loaders.dataset import Dataset
from corpusmill.loaders.opening import open
from corpusmill.versions import ROOT


def build(task: str, **flags: object) -> Dataset | Any:
    """Runs `corpusmill build TASK` with keywords for its flags, and opens what it built.

        data = corpusmill.build("gpt", input=["wiki/", "news/"], vocab="gpt2", output="out/mix")

    None leaves a flag at its default. With `dry_run=True`, nothing is built and None is returned.
    """
    plain = {name: _plain(name, value) for name, value in flags.items()}
    request = {"task": str(task), "flags": plain, "is_watched": _is_watched()}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "pipeline.from_python"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_environment(),
        start_new_session=True,  # Ctrl-C comes here, and closing its input stops the child
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            with suppress(BrokenPipeError):  # it died at once, which is told below
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
            is_done = _relay(child.stdout)
        finally:
            child.communicate()  # lets it tidy up and free the output's lock
    if not is_done:
        raise CorpusmillError(
            f"the build's process died (status {child.returncode}). If memory ran out, lower "
            "workers. The same call goes on from the work that is finished."
        )
    return None if flags.get("dry_run") else open(str(plain["output"]))


def _plain(name: str, value: object) -> object:
    """The value in JSON's types."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, os.PathLike) or hasattr(value, "protocol"):  # the latter is a UPath
        return str(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | dict | set):
        return [_plain(name, each) for each in value]
    raise UsageError(f"{name} must be a string, path, number, boolean or list, got {value!r}")


def _environment() -> dict[str, str]:
    """The child must import this very copy, even if the caller found it through sys.path."""
    if ROOT.name in ("site-packages", "dist-packages"):
        return dict(os.environ)
    paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def _is_watched() -> bool:
    return bool(sys.stderr) and not getattr(sys.stderr, "closed", False) and sys.stderr.isatty()


def _show(text: str, stream: TextIO | None) -> None:
    """The build goes on though nobody reads, as after `| head`."""
    if stream is None or getattr(stream, "closed", False):
        return
    try:
        print(text, end="", file=stream, flush=True)
    except UnicodeEncodeError:
        _show(text.encode("ascii", "backslashreplace").decode(), stream)
    except BrokenPipeError:
        # The text is still in the stream's buffer, and would fail again when Python exits.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _relay(events: Iterable[bytes]) -> bool:
    """Prints, warns and raises as the child asks. Returns whether it got to the end."""
    for kind, text in map(json.loads, events):
        if kind == "done":
            return True
        if kind in ("stdout", "stderr"):
            _show(text, getattr(sys, kind))
        elif kind == "warning":
            warnings.warn(text, CorpusmillWarning, stacklevel=3)
        else:
            raise getattr(errors, kind, CorpusmillError)(text)
    return False
