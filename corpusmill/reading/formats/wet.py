"""Common Crawl's WET: a web archive whose `conversion` records each hold a page's text."""

import io
import re
from collections.abc import Iterator
from typing import Any

from etils import epy

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source

with epy.lazy_imports():
    from fastwarc import warc

_ABOUT_THE_CRAWL = "warcinfo", "metadata"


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


class Wet(InputFormat):
    suffixes = (".wet",)
    is_binary = True
    magic = (
        rb"WARC/1\.\d\r\nWARC-",
        "a web archive. Pass --format wet, if it is Common Crawl's text.",
    )
    opening = re.compile(rb"WARC/1\.\d\s")

    def read(self, source: Source) -> Iterator[Article | Reject]:
        """A page's line is its record's number, and its other fields are the record's headers."""
        stream: Any = _ChunkStream(source.stored_chunks)
        number = 0
        try:
            for number, record in enumerate(warc.ArchiveIterator(stream, parse_http=False), 1):
                kind, body = record.headers.get("WARC-Type"), _body(source, number, record)
                if kind == "conversion":
                    headers = dict(record.headers.items()) if source.other_fields else None
                    yield source.article(number, source.decode(number, body), headers)
                elif kind in _ABOUT_THE_CRAWL:
                    source.counts["crawl_records_skipped"] += 1
                else:
                    raise InputError(
                        f'{source.path}: record {number:,} is a "{kind!s:.40}", not extracted '
                        "text. Pass the crawl's WET files, not its WARC files."
                    )
        except OSError as error:
            raise InputError(
                f"{source.path}: not a whole WET file ({error}, after record {number:,}). Fetch it "
                "again, or check --format."
            ) from None


def _body(source: Source, number: int, record: Any) -> bytes | None:
    """None if it is too long. The library takes a record that is cut short for whole."""
    length = record.content_length
    if length <= source.options.max_article_bytes:
        body = bytes(record.reader.read())
        found = len(body)
    else:
        body, found = None, sum(map(len, iter(lambda: record.reader.read(CHUNK_BYTES), b"")))
    if found < length or not record.headers.get("Content-Length"):
        raise InputError(
            f"{source.path}: record {number:,} is cut short or damaged. Fetch the file again."
        )
    return body
