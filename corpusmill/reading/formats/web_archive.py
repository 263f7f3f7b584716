"""The records of a web archive, which WARC and WET files both are."""

import io
from collections.abc import Iterator
from typing import Any

from etils import epy

from corpusmill.errors import InputError
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.source import Source

with epy.lazy_imports():
    from fastwarc import warc


class _ChunkStream(io.RawIOBase):
    """Lets the library read through our decompression, which notices a file that is cut short."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest, self._position = chunks, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._position += size
        return size


def records_of(source: Source) -> Iterator[tuple[int, Any]]:
    """Numbered from 1."""
    stream: Any = _ChunkStream(source.stored_chunks)
    number = 0
    try:
        for number, record in enumerate(warc.ArchiveIterator(stream, parse_http=False), 1):
            yield number, record
    except OSError as error:
        raise InputError(
            f"{source.path}: not a whole web archive ({error}, after record {number:,}). Fetch it "
            "again, or check --format."
        ) from None


def block_of(source: Source, number: int, record: Any, most: int) -> bytes:
    """Its first bytes. The library takes a record that is cut short for whole."""
    block = bytes(record.reader.read(min(record.content_length, most))) if most else b""
    rest = sum(map(len, iter(lambda: record.reader.read(CHUNK_BYTES), b"")))
    if len(block) + rest < record.content_length or not record.headers.get("Content-Length"):
        raise InputError(
            f"{source.path}: record {number:,} is cut short or damaged. Fetch the file again."
        )
    return block
