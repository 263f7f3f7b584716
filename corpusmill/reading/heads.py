"""Reading only the head of a slice, and knowing for how many of its stored bytes that stands."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

from corpusmill.articles import Articles
from corpusmill.errors import InputError
from corpusmill.reading.chunks import compression_of, decompressed_chunks
from corpusmill.reading.formats.columnar import Columnar
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Source, text_in

_LEAST_SIP_BYTES, _SIPS = 16, 256
_OVERRUN_BYTES = 16 << 20  # in search of a line's end
_UNEVEN = 2  # times as dense in one half of a head as in the other


class HeadReader:
    """Reads a slice as its reader would, until `is_enough` holds of the bytes of its text."""

    def __init__(self, reader: Reader, is_enough: Callable[[int], bool]) -> None:
        self._reader, self._is_enough = reader, is_enough
        self.stored_bytes: float | None = None  # that it stands for, if it could count them
        self.stopped_short = False
        self.is_uneven = False  # so the rest of the slice may well be unlike the head

    def read(self, source: Source) -> Iterator[Any]:
        if isinstance(kind := self._reader.format_of(source.path), Columnar):
            yield from self._first_rows(source, kind)
            return
        source.stored_chunks = self._first_chunks(source, source.stored_chunks)
        try:
            yield from self._reader.read_in_bulk(source)
        except InputError:
            if not self.stopped_short:  # otherwise it has met our own cut
                raise

    def _first_rows(self, source: Source, kind: Columnar) -> Iterator[Any]:
        rows = characters = 0
        marks = [(0, 0)]
        for item in self._reader.read_in_bulk(source):
            if self._is_enough(2 * characters):
                with self._reader.open(source.part) as again:
                    share = self._share(marks, characters, kind.count_rows(again))
                self.stored_bytes = share * (source.part.end - source.part.start)
                self.stopped_short = True
                return
            are_many = isinstance(item, Articles)
            rows += len(item) if are_many else 1
            characters += len(item.codes) if are_many else len(text_in(item))
            if rows > marks[-1][1] * (1 + 1 / _SIPS):
                marks.append((characters, rows))
            yield item

    def _first_chunks(self, source: Source, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """They end with a whole line, so that a long article is not counted and then lost."""
        if compression := compression_of(source.path):
            sipping = cast(BinaryIO, _Sipping(source.raw))
            chunks = decompressed_chunks(sipping, source.path, compression)
        is_text = isinstance(self._reader.format_of(source.path), PlainText)  # may be cut anywhere
        overrun = _OVERRUN_BYTES if is_text else source.options.max_article_bytes
        given = position = beyond = 0
        marks = [(0, 0)]
        for chunk in chunks:
            if compression and source.raw.tell() > position:
                # Only now is it certain that all of the bytes before have been unpacked.
                marks += [(given, position)] if given else []
                position = source.raw.tell()
            beyond += len(chunk) if beyond or self._is_enough(given) else 0
            if beyond and (b"\n" in chunk or beyond > overrun):
                last = chunk[: chunk.find(b"\n") + 1] or chunk
                self.stored_bytes = given = given + len(last)
                self.stopped_short, size = True, source.part.file.size
                if compression:
                    # With no mark, it is still in a block of bzip2's, which is read all at once.
                    self.is_uneven = not marks[1:] and position == size
                    marks += [] if marks[1:] else [(given, position)]
                    self.stored_bytes = size * self._share(marks, given, size)
                yield last
                return
            given += len(chunk)
            yield chunk
        self.stored_bytes = None if compression else given

    def _share(self, marks: list[tuple[int, int]], given: int, end: int) -> float:
        """The head's share of the slice's text. A mark is some text, and the place where it ends.

        The rest is taken to go on as the head ends: a file that repeats itself compresses far
        worse at its start. Here 200 of the head's 210 came from its last 10 places, of 110:

        >>> head = HeadReader(None, bool)
        >>> head._share([(0, 0), (10, 100), (210, 110)], 210, end=152), head.is_uneven
        (0.2, True)
        """
        text, place = marks[-1]
        half_text, half_place = marks[min(bisect_right(marks, (text // 2,)), len(marks) - 1) - 1]
        pace, overall = (text - half_text) / (place - half_place), text / place
        if not overall / _UNEVEN < pace < overall * _UNEVEN:
            self.is_uneven = True
        else:
            pace = overall
        return given / max(text + pace * (end - place), given, 1) or 1


class _Sipping(io.RawIOBase):
    """Gives a few bytes at a time, so that the file's position says how far a decompressor is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        sip = max(self._file.tell() // _SIPS, _LEAST_SIP_BYTES)
        data = self._file.read(min(len(buffer), sip))
        buffer[: len(data)] = data
        return len(data)
