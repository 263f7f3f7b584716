"""A digest of what each file holds. A file is read again only if it may have been written since."""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from corpusmill.concurrency import in_parallel
from corpusmill.reading.input_file import InputFile
from corpusmill.sizes import MB, size_text
from corpusmill.storage import Location, read_bytes, scheme_of, write_atomically
from pipeline.progress import announce

_TICK_NS = 2 * 10**9  # of the coarsest file system's clock
_WORTH_A_THREAD_BYTES = 1 << 20
_SLOW_BYTES = 5000 * MB


class Contents:
    """Remembers the digests of one source's files, in the file `cache`."""

    def __init__(self, cache: Location) -> None:
        self._cache = cache
        self._stored: dict[str, str] = {}  # by a file's `_stamp`
        self._current: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._stored = dict(json.loads(read_bytes(cache)))

    def digests(self, files: Sequence[InputFile]) -> list[str]:
        """An object has its store's own tag for a digest, so that it need not be fetched."""
        large = [file for file in files if file.size >= _WORTH_A_THREAD_BYTES]
        if (size := sum(file.size for file in large if self._must_read(file))) > _SLOW_BYTES:
            announce(f"Reading {size_text(size)} once, to tell whether it changes.")
        found = dict(zip(large, in_parallel(self._digest, large), strict=True))
        return [found.get(file) or self._digest(file) for file in files]

    def note_written(self, digests: Mapping[InputFile, str]) -> None:
        """Takes the digests of local files that a build has just written, without reading them."""
        self._current |= {_stamp(file): digest for file, digest in digests.items()}

    def save(self) -> None:
        if self._current != self._stored:
            with suppress(OSError):  # the next run then reads the files again
                write_atomically(self._cache, json.dumps(self._current))
                self._stored = dict(self._current)

    def _must_read(self, file: InputFile) -> bool:
        with suppress(OSError):  # reading it says what is wrong
            return not scheme_of(file.path) and _stamp(file) not in self._stored
        return False

    def _digest(self, file: InputFile) -> str:
        if scheme_of(file.path):
            return file.revision
        with file.unchanged():
            stamp = _stamp(file)
            if not (digest := self._current.get(stamp) or self._stored.get(stamp)):
                # A second write within one tick would leave the file's times as they are.
                is_settled = time.time_ns() - Path(file.path).stat().st_ctime_ns > _TICK_NS
                with Path(file.path).open("rb") as content:
                    digest = hashlib.file_digest(content, "sha256").hexdigest()
                if not is_settled:
                    return digest
        self._current[stamp] = digest
        return digest


def _stamp(file: InputFile) -> str:
    """Any write changes it, even one that puts the size and the modification time back."""
    return f"{os.stat(file.path).st_ino} {file.size} {file.revision}"  # noqa: PTH116
