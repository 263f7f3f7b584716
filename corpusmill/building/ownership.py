"""Who may change an output folder: one build at a time, and only the files that we wrote."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.names import MANIFEST, STAGING, is_dataset_file
from corpusmill.errors import UsageError
from corpusmill.reading.input_file import OwnOutput
from corpusmill.storage import Location, entries, exists, open_file, read_bytes, write_atomically

REPORT_HEAD = "<!doctype html>\n<!-- written by corpusmill report -->\n"

_OWNED = "owned.json"


def is_our_report(path: Location) -> bool:
    with suppress(OSError), open_file(path) as file:
        return file.read(len(REPORT_HEAD)) == REPORT_HEAD.encode()
    return False


def listed_files(output: Location) -> set[str]:
    if not exists(output / MANIFEST):
        return set()
    return {file.name for file in read_manifest(output).all_files}


def owned_files(output: Location) -> set[str]:
    names = listed_files(output)
    with suppress(FileNotFoundError):
        names.update(json.loads(read_bytes(output / STAGING / _OWNED)))
    sizes = entries(output)
    return {name for name in names if is_dataset_file(name) and sizes.get(name) is not None}


def claim(output: Location, names: Iterable[str]) -> None:
    """Note files as ours before writing them, so that a crash cannot orphan them."""
    write_atomically(output / STAGING / _OWNED, json.dumps(sorted({*owned_files(output), *names})))


def own_output(output: Location, output_format: str) -> OwnOutput:
    """A build reads neither what it will write, nor a dataset of another format that is there."""
    owned = cache(lambda: owned_files(output))

    def is_ours(name: str) -> bool:
        return is_dataset_file(name, output_format) or (is_dataset_file(name) and name in owned())

    return OwnOutput(output, is_ours)


def refuse_foreign_files(output: Location, output_format: str) -> None:
    ours = {*owned_files(output), MANIFEST, STAGING}
    for name in sorted(entries(output)):
        if is_dataset_file(name, output_format) and name not in ours:
            raise UsageError(
                f"{output / name} is in the way, and no manifest says that corpusmill wrote it. "
                "Move it, or choose another --output."
            )


@contextmanager
def locked(output: Location) -> Iterator[None]:
    """Create the folder and lock it. The system frees the lock however the process ends.

    A store has no lock. There, the latest launch takes over: see `Staging.is_open`.
    """
    if not isinstance(output, Path):
        yield
        return
    existed = output.exists()
    try:
        output.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(output, os.O_RDONLY)
    except OSError as error:
        raise UsageError(
            f"{output}: cannot be a folder ({error.strerror}). Check --output."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"{output}: another build is writing here. Wait for it, or choose another --output."
            ) from None
        try:
            yield
        finally:
            if not existed:
                with suppress(OSError):
                    output.rmdir()  # only if the build failed and left nothing
    finally:
        os.close(descriptor)
