"""An open slice of an input file: what every format's reader is given."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import BinaryIO, NamedTuple

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.chunks import CHUNK_BYTES, decompressed_chunks, range_chunks
from corpusmill.reading.encoding import as_utf8, encoding_advice, refuse_undecodable
from corpusmill.reading.fields import TextFields
from corpusmill.reading.formats import compression_of, refuse_binary
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.lines import split_lines
from corpusmill.settings import InputOptions
from corpusmill.storage import Result, in_parallel, location, open_file, reason, scheme_of

TOO_LONG = "too_long"

_EXCERPT_BYTES = 300


class Slice(NamedTuple):
    """The articles that begin within these bytes of a file."""

    file: InputFile
    start: int
    end: int

    @classmethod
    def whole(cls, file: InputFile) -> "Slice":
        return cls(file, 0, file.size)


class Source:
    def __init__(self, part: Slice, raw: BinaryIO, options: InputOptions) -> None:
        self.part = part
        self.path = part.file.path
        self.raw = raw
        self.options = options
        self.fields = TextFields(options.fields)
        self.counts: Counter[str] = Counter()  # of what a reader passes over
        self.line_count = 0
        self.last_chunk = b""
        if compression := compression_of(self.path):
            chunks = decompressed_chunks(raw, self.path, compression)
        else:
            chunks = range_chunks(raw, part.start, part.end)
        self._chunks = iter(as_utf8(self._unless_binary(chunks), self.path, options.codec))

    def _unless_binary(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        head = next(chunks, b"")
        if self.part.start == 0:
            refuse_binary(self.path, head)
        yield head
        yield from chunks

    @cached_property
    def head(self) -> bytes:
        """The first chunk, as UTF-8."""
        head = next(self._chunks, b"")
        if self.part.start == 0:
            refuse_undecodable(head, self.path, self.options.codec)
        return head

    def chunks(self) -> Iterator[bytes]:
        for chunk in chain([self.head], self._chunks):
            self.last_chunk = chunk or self.last_chunk
            yield chunk

    def lines(self) -> Iterator[tuple[int, bytes | None]]:
        """Numbered lines, with None for one that is too long."""
        for line in split_lines(self.chunks(), self.options.max_article_bytes):
            self.line_count += 1
            yield self.line_count, line

    def text_lines(self) -> Iterator[tuple[int, str | Reject]]:
        for number, line in self.lines():
            yield number, self.decode(number, line)

    def decode(self, number: int, data: bytes | None) -> str | Reject:
        if data is None:
            return self.too_long(number)
        try:
            return data.decode()
        except UnicodeDecodeError:
            return self.undecodable(number, data)

    @property
    def bytes_read(self) -> int:
        return max(min(self.raw.tell(), self.part.end) - self.part.start, 0)

    def reject(self, line: int, reason: str, message: str, data: bytes | str = b"") -> Reject:
        start = data[:_EXCERPT_BYTES]
        excerpt = start if isinstance(start, str) else start.decode(errors="replace")
        return Reject(self.path, line, reason, message, excerpt)

    def too_long(self, line: int) -> Reject:
        limit = self.options.max_article_mb
        return self.reject(line, TOO_LONG, f"over {limit:g} MB. Raise --max_article_mb.")

    def undecodable(self, line: int, data: bytes = b"") -> Reject:
        codec = self.options.codec
        message = f"damaged, or not {codec} text. {encoding_advice(codec)}"
        return self.reject(line, "encoding", message, data)


@contextmanager
def open_source(part: Slice, options: InputOptions, *, peek: bool = False) -> Iterator[Source]:
    """With `peek`, little will be read, so little is fetched ahead from a store."""
    path = location(part.file.path)
    try:
        with open_file(path, CHUNK_BYTES) if peek else open_file(path) as raw:
            yield Source(part, raw, options)
        changed = path.stat().st_size != part.file.size
    except OSError as error:
        raise InputError(f"{path}: {reason(error)}. Check the file.") from None
    if changed:
        raise InputError(f"{path}: its size changed during the run. Run again when it is complete.")


def for_each_file(look: Callable[[InputFile], Result], files: Sequence[InputFile]) -> list[Result]:
    """Many at once if they are in a store, where the time goes in waiting."""
    is_remote = any(scheme_of(file.path) for file in files)
    return in_parallel(look, files) if is_remote else [*map(look, files)]
