"""Reading a shard only if it is still the one that the dataset was opened with."""

import hashlib
import io
import os
from dataclasses import dataclass
from typing import Any

from corpusmill.dataset.manifest import Shard
from corpusmill.errors import DatasetError
from corpusmill.storage import Location, status_of_open

_BUFFER_BYTES = 1 << 17


@dataclass(frozen=True)
class SeenShard(Shard):
    """A shard of a dataset that is open. Another build may give a new file the same name."""

    revision: str | None  # of its file at that time


def checked(file: io.BufferedReader, path: Location, shard: Shard) -> io.BufferedReader:
    """What to read an open shard through. A new file with the same bytes, such as a copy or the
    same build again, is as good as the old one.
    """
    if not isinstance(shard, SeenShard):
        return file
    if status_of_open(file) != (shard.bytes, shard.revision):
        if hashlib.file_digest(file, "sha256").hexdigest() != shard.sha256:
            raise _changed(path)
        file.seek(0)
    if isinstance(file.raw, io.FileIO):
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        return io.BufferedReader(_Watched(file.raw, path), _BUFFER_BYTES)
    return file  # a store's reader keeps to the version that it opened


class _Watched(io.RawIOBase):
    """A build renames its files into place, and an open one stays. `cp` writes into that one."""

    def __init__(self, file: io.FileIO, path: Location) -> None:
        self._file, self._path = file, path
        self._modified = os.fstat(file.fileno()).st_mtime_ns

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        if os.fstat(self._file.fileno()).st_mtime_ns != self._modified:
            raise _changed(self._path)
        return size


def _changed(path: Location) -> DatasetError:
    return DatasetError(
        f"{path} has changed since the dataset was opened: it was overwritten, or is damaged. Open "
        "it again, and build a new dataset into a folder that no job is reading."
    )
