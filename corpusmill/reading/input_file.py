"""An input file, as it was when the run began."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from corpusmill import storage
from corpusmill.concurrency import Result
from corpusmill.errors import InputError, UnreadableError
from corpusmill.storage import Location


class InputFile(NamedTuple):
    path: str  # absolute, or a URL
    size: int
    revision: str  # see storage.Status
    depth: int = 0  # below the folder that the user named. 0 if a path or pattern names the file.

    @property
    def in_folder(self) -> bool:
        return self.depth > 0

    @property
    def inner_path(self) -> str:
        """From that folder, or else its name."""
        return "/".join(self.path.split("/")[-max(self.depth, 1) :])

    def head(self, size: int) -> bytes:
        """Its first bytes, as stored."""
        size = min(size, self.size)
        try:
            if storage.scheme_of(self.path):
                return storage.read_range(storage.location(self.path), 0, size) if size else b""
            descriptor = os.open(self.path, os.O_RDONLY)  # a file object takes twice as long
            try:
                return os.read(descriptor, size)
            finally:
                os.close(descriptor)
        except EOFError:
            raise self._changed("its size") from None
        except OSError as error:
            raise self._unreadable(error) from None

    @contextmanager
    def open(self, block_bytes: int = storage.BLOCK_BYTES) -> Iterator[BinaryIO]:
        with self.unchanged(), storage.open_file(storage.location(self.path), block_bytes) as raw:
            yield raw

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Around reading it: fails if it is no longer the file that the run began with."""
        try:
            try:
                yield
            except InputError:
                self._refuse_change()  # which would be the real cause
                raise
            self._refuse_change()
        except OSError as error:
            raise self._unreadable(error) from None

    def _refuse_change(self) -> None:
        if (found := storage.status_of(storage.location(self.path))) != (self.size, self.revision):
            raise self._changed("it" if found.size == self.size else "its size")

    def _changed(self, what: str) -> InputError:
        return InputError(
            f"{self.path}: {what} changed during the run, or a worker has another copy of it. Run "
            "again when it is complete."
        )

    def _unreadable(self, error: OSError) -> InputError:
        return UnreadableError(f"{self.path}: {storage.reason(error)}. Check the file.")


class OwnOutput(NamedTuple):
    """The build's own folder, which must never be read back as input."""

    folder: Location
    may_write: Callable[[str], bool]  # a file of this name


def for_each_file(look: Callable[[InputFile], Result], files: Sequence[InputFile]) -> list[Result]:
    return storage.for_each(look, files, *(file.path for file in files))


def short_names(paths: Sequence[str]) -> list[str]:
    """Each path from the folder that holds them all.

    >>> short_names(["/data/film.jsonl", "/data/fiction/a.jsonl"])
    ['film.jsonl', 'fiction/a.jsonl']
    """
    paths = [os.path.normpath(path) for path in paths]
    folder = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071 (some may be URLs)
    return [path[folder:] for path in paths]
