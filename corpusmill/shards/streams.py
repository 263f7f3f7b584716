"""Shards that are one record after another, and maybe all in gzip."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase

from corpusmill.shards import Serializer

_GZIP_LEVEL = 1  # higher levels take several times as long as all the rest of the job


class Stream(Serializer):
    def __init__(self, join: Callable[[list[bytes]], bytes], compression: str) -> None:
        one_member = 16 + zlib.MAX_WBITS  # with no time stamp
        is_gzip, self._join = compression == "gzip", join
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=one_member) if is_gzip else None

    def add(self, records: list[bytes]) -> bytes:
        return self._gzip.compress(self._join(records)) if self._gzip else self._join(records)

    def finish(self) -> bytes:
        return self._gzip.flush() if self._gzip else b""


@contextmanager
def decompressed(file: BufferedIOBase, name: str) -> Iterator[BufferedIOBase]:
    try:
        yield gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file
    except (EOFError, zlib.error) as error:
        raise OSError(str(error)) from None
