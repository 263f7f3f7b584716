"""The entry point: dispatch, and the translation of failures into a line and an exit status."""

import gc
import io
import logging
import os
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from corpusmill.errors import CorpusmillError, CorpusmillWarning, printable
from corpusmill.kernel import when_compiling
from corpusmill.storage import location, scheme_of
from pipeline.allocator import keep_freed_memory
from pipeline.arguments import job_from, options_from, parse_arguments
from pipeline.options import InspectOptions, ReportOptions

COMPILING = "Compiling kernels for this machine. That takes up to a minute, and later runs skip it."

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels and records are seldom ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # After a failure, Beam's threads wait for ever on workers that are gone.
    os._exit(status)


def run(argv: Sequence[str]) -> int:
    verbose = "--verbose" in argv
    try:
        arguments, rest = parse_arguments(argv)
        configure_process(verbose=verbose)
        when_compiling(_say_compiling)
        _dispatch(arguments, rest)
    except KeyboardInterrupt:
        _say("interrupted. The same command goes on from the work that is finished.")
        return 1
    except Exception as error:
        if verbose:
            traceback.print_exc()
        if isinstance(error, CorpusmillError):
            _say(f"error: {error}")
            return error.exit_status
        _say(f"error: {type(error).__name__}: {error}. --verbose shows where.")
        return 1
    return 0


def _dispatch(arguments: Namespace, beam_flags: list[str]) -> None:
    """Each command imports only what it needs."""
    if arguments.command == "build":
        job = job_from(arguments, beam_flags)
        from pipeline.build import build

        return build(job)
    if arguments.command == "vocab":
        job = job_from(arguments, beam_flags)
        from pipeline.count_vocab import count_vocab

        return count_vocab(job)
    name = arguments.dataset
    folder = location(name, "DIR") if scheme_of(name) else Path(name).expanduser()
    if arguments.command == "inspect":
        from pipeline.viewing.inspect import inspect

        with suppress(BrokenPipeError):  # as in `corpusmill inspect DIR | head`
            inspect(folder, options_from(arguments, InspectOptions))
        return None
    if arguments.command == "report":
        from pipeline.viewing.report import report

        return report(folder, options_from(arguments, ReportOptions))
    from pipeline.verify import verify

    return verify(folder)


def configure_libraries() -> None:
    """Call it before Beam is imported."""
    # Imports make a million objects and no garbage, and collecting took a fifth of their time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    keep_freed_memory()
    # One process a core: the libraries' own thread pools would only compete.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # gRPC would send even the workers' local calls to a configured HTTP proxy.
    exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(filter(None, [exempt, "localhost", "127.0.0.1"]))  # noqa: SIM112


def configure_process(*, verbose: bool) -> None:
    """For the launcher and each local worker."""
    configure_libraries()
    if verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        logging.basicConfig(handlers=[logging.NullHandler()])
        warnings.simplefilter("ignore")
    warnings.simplefilter("always", CorpusmillWarning)
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")


def _say_compiling() -> None:
    from pipeline.progress import announce

    announce(COMPILING)


def _say(message: str) -> None:
    print(f"corpusmill: {printable(message)}", file=sys.stderr, flush=True)
