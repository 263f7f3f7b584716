"""The entry point: dispatch, and the translation of failures into a line and an exit status."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TextIO

from etils import epy

from corpusmill.errors import CorpusmillError, printable
from corpusmill.kernel import when_compiling
from corpusmill.shards.options import ExportOptions
from corpusmill.storage import location, reason, scheme_of
from pipeline.arguments import job_from, options_from, parse_arguments
from pipeline.options import InspectOptions, RecipeOptions, ReportOptions
from pipeline.process import configure_process

with epy.lazy_imports():  # each command imports only what it needs
    from pipeline import build, export, progress
    from pipeline.recipes import run as recipes
    from pipeline.runners.local import family
    from pipeline.viewing import inspect, report, verify

COMPILING = "Compiling kernels for this machine. That takes up to a minute, and later runs skip it."

_STDOUT, _STDERR = 1, 2


class _Output(io.FileIO):
    """If its reader leaves, as `| head` does, the work and its exit status stay the same."""

    def write(self, data: Any) -> int:
        with suppress(ConnectionError):  # a broken pipe, or a socket's like
            return super().write(data)
        return len(data)


def fill_closed_descriptors() -> None:
    """Otherwise a file that we open would take a standard stream's number, and get its text."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _lenient(stream: TextIO | None, descriptor: int) -> TextIO:
    """It also escapes what the terminal cannot show: labels and records are seldom ASCII."""
    if stream and stream not in (sys.__stdout__, sys.__stderr__):  # a caller's own
        return stream
    output = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(output, encoding, "backslashreplace", line_buffering=True)


def main() -> NoReturn:
    fill_closed_descriptors()
    sys.stdout, sys.stderr = _lenient(sys.stdout, _STDOUT), _lenient(sys.stderr, _STDERR)
    try:
        status = run(sys.argv[1:])
    except SystemExit as request:  # argparse's, or that of a user's --function
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            _say(f"error: {request.code}")
    except KeyboardInterrupt:  # a second one, while the first was being told
        status = 1
    try:
        sys.stdout.flush()
    except OSError as error:
        if not status:
            _say(f"error: standard output: {reason(error)}. Send it elsewhere.")
        status = status or 1
    # After a failure, Beam's threads wait for ever on workers that are gone.
    os._exit(status)


def run(argv: Sequence[str]) -> int:
    say_once = cache(_say)  # or a recipe's shared flag would give its warning for every source
    warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
    try:
        execute(argv)
    except KeyboardInterrupt:
        _say("interrupted. The same command goes on from the work that is finished.")
        return 1
    except CorpusmillError as error:
        _say(f"error: {error}")
        return error.exit_status
    return 0


def execute(argv: Sequence[str]) -> None:
    """Runs a command. Whatever goes wrong in it comes out as a CorpusmillError."""
    verbose = "--verbose" in argv
    try:
        _dispatch(argv, verbose=verbose)
    except Exception as error:
        if verbose:
            traceback.print_exc()
        if isinstance(error, CorpusmillError):
            raise
        raise CorpusmillError(f"{type(error).__name__}: {error}. --verbose shows where.") from error


def _dispatch(argv: Sequence[str], *, verbose: bool) -> None:
    arguments, beam_flags = parse_arguments(argv)
    configure_process(verbose=verbose)
    when_compiling(lambda: progress.announce(COMPILING))
    if arguments.command == "build":
        job = job_from(arguments, beam_flags)
        with family.started_early(job) as early:
            return build.build(job, early)
    if arguments.command == "vocab":
        return build.count_vocab(job_from(arguments, beam_flags))
    if arguments.command == "run":
        return recipes.run(arguments.recipe, options_from(arguments, RecipeOptions), beam_flags)
    name = arguments.dataset
    folder = location(name, "DIR") if scheme_of(name) else Path(name).expanduser()
    if arguments.command == "export":
        export.export(folder, options_from(arguments, ExportOptions))
    elif arguments.command == "inspect":
        inspect.inspect(folder, options_from(arguments, InspectOptions))
    elif arguments.command == "report":
        report.report(folder, options_from(arguments, ReportOptions))
    else:
        verify.verify(folder)
    return None


def _say(message: str) -> None:
    with suppress(OSError):  # there is nowhere else to say it
        print(f"corpusmill: {printable(message)}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
