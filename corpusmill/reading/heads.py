"""Reading only the head of a slice, and knowing for how many of its stored bytes that stands."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from corpusmill.articles import Articles
from corpusmill.errors import InputError
from corpusmill.reading.batches import text_in
from corpusmill.reading.chunks import decompressed_chunks
from corpusmill.reading.file_types import COLUMNAR, compression_of
from corpusmill.reading.readers import Reader, columnar_format
from corpusmill.reading.source import Source, open_source

_SIP_BYTES = 4096
_OVERRUN = 8  # times the limit, in search of a line's end


class HeadReader:
    """Stands in for a reader, and stops each slice after about `limit` bytes of text."""

    def __init__(self, reader: Reader, limit: int) -> None:
        self._reader, self._limit = reader, limit
        self.stored_bytes: float | None = None  # that it has read, if it could count them
        self.stopped_short = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        if self._reader.format_of(source.path) in COLUMNAR:
            yield from self._first_rows(source)
            return
        source.stored_chunks = self._first_chunks(source, source.stored_chunks)
        try:
            yield from self._reader.read_in_bulk(source)
        except InputError:
            if not self.stopped_short:  # otherwise it has met our own cut
                raise

    def _first_rows(self, source: Source) -> Iterator[Any]:
        rows = characters = 0
        for item in self._reader.read_in_bulk(source):
            if characters > self._limit // 2:
                with open_source(source.part, source.options) as again:
                    share = rows / columnar_format(again).count_rows(again)
                self.stored_bytes = share * (source.part.end - source.part.start)
                self.stopped_short = True
                return
            are_many = isinstance(item, Articles)
            rows += len(item) if are_many else 1
            characters += len(item.codes) if are_many else len(text_in(item))
            yield item

    def _first_chunks(self, source: Source, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """They end with a whole line, so that a long article is not counted and then lost."""
        if compression := compression_of(source.path):
            sipping = cast(BinaryIO, _Sipping(source.raw))
            chunks = decompressed_chunks(sipping, source.path, compression)
        given = position = 0
        stored_per_byte = 1.0
        for chunk in chunks:
            if compression and source.raw.tell() > position:
                # Only now is it certain that all of the bytes before have been unpacked.
                stored_per_byte, position = position / max(given, 1), source.raw.tell()
            if given > self._limit and (b"\n" in chunk or given > _OVERRUN * self._limit):
                last = chunk[: chunk.find(b"\n") + 1]
                stored_per_byte = stored_per_byte or position / given
                self.stored_bytes, self.stopped_short = (given + len(last)) * stored_per_byte, True
                yield last
                return
            given += len(chunk)
            yield chunk
        self.stored_bytes = None if compression else given


class _Sipping(io.RawIOBase):
    """Gives a few bytes at a time, so that the file's position says how far a decompressor is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), _SIP_BYTES))
        buffer[: len(data)] = data
        return len(data)
