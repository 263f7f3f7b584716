"""An open slice of an input file: what every format's reader is given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

import numpy as np

from corpusmill.arrays import CodeArray, IntArray
from corpusmill.articles import Articles, Origins
from corpusmill.batch import Reject
from corpusmill.reading import encoding
from corpusmill.reading.chunks import (
    CHUNK_BYTES,
    compression_of,
    decompressed_chunks,
    range_chunks,
    split_lines,
)
from corpusmill.reading.fields import ABSENT, FieldError, Item, Pick, TextFields, paths_in, value_at
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.options import InputOptions
from corpusmill.reading.room import Room
from corpusmill.rows import Row

TOO_LONG = "too_long"
CUT_SHORT = "the file is cut short in this line, as after a broken download. Fetch it again."

_EXCERPT_BYTES = 300
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Article(NamedTuple):
    """One that was read by itself. `Origins` says how its file and line are numbered."""

    text: str
    file: int = 0
    line: int = 0
    fields: Sequence[object] = ()  # the values of the other fields that were asked for


def text_in(item: object) -> str:
    """All the text of whatever a reader gave."""
    if isinstance(item, Row):
        return "".join(item.texts)
    return item.text if isinstance(item, Article) else ""


class Slice(NamedTuple):
    """The articles that begin within these bytes of a file."""

    file: InputFile
    start: int
    end: int

    @classmethod
    def whole(cls, file: InputFile) -> "Slice":
        return cls(file, 0, file.size)


@dataclass(eq=False)
class Source:
    """`Reader.open` makes one, and gives it the reader's own settings."""

    part: Slice
    raw: BinaryIO
    number: int  # among the slices of its work unit
    options: InputOptions
    other_fields: Sequence[str]
    separator: str
    copies_fields: bool

    def __post_init__(self) -> None:
        self.path = self.part.file.path
        self.field_names: Sequence[str] = ()  # some that the file has, to tell whoever mistyped one
        self.counts: Counter[str] = Counter()  # of what a reader passes over
        self.room: Room | None = None  # where the batcher would like the text to be decoded
        self.chunk_bytes = CHUNK_BYTES  # from now on, unless the file is compressed
        self.line_count = 0
        self.last_chunk = b""
        self._is_exhausted = False
        # After decompression, and before decoding.
        if compression := compression_of(self.path):
            self.stored_chunks = decompressed_chunks(self.raw, self.path, compression)
        else:
            self.stored_chunks = range_chunks(
                self.raw, self.part.start, self.part.end, lambda: self.chunk_bytes
            )

    @cached_property
    def fields(self) -> TextFields:
        return TextFields(self.options.fields, self.separator)

    @cached_property
    def _chunks(self) -> Iterator[bytes]:
        codec = self.options.codec
        return (
            self.stored_chunks
            if codec == "utf-8"
            else encoding.as_utf8(self.stored_chunks, self.path, codec)
        )

    @cached_property
    def head(self) -> bytes:
        """The first chunk, as UTF-8."""
        return next(self._chunks, b"")

    def chunks(self) -> Iterator[bytes]:
        for chunk in chain([self.head], self._chunks):
            self.last_chunk = chunk or self.last_chunk
            yield chunk
        self._is_exhausted = True

    def ends_in_line(self, number: int) -> bool:
        """Whether the file stops in this line, with no line end."""
        is_last = self._is_exhausted and number == self.line_count
        return is_last and not self.last_chunk.endswith((b"\n", b"\r"))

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

    def article(self, line: int, text: str | Reject, row: object = None) -> Article | Reject:
        """`row` is the object or the cells by name, if the format has other fields than text."""
        if isinstance(text, Reject):
            return text
        return Article(text, self.number, line, self.values_in(row) if self.other_fields else ())

    def values_in(self, row: object) -> Sequence[object]:
        """The value of each of the other fields, or None where the row lacks it."""
        if not self.other_fields:
            return ()
        if not self.field_names:
            self.field_names = [*paths_in(row), *self.partitions]
        return [self._value(row, path) for path in self.other_fields]

    def picked(self, pick: Pick[Item], line: int, row: object, excerpt: str = "") -> Item | Reject:
        """What `pick` makes of a row, or the reject that says why it could not."""
        try:
            return pick(line, row)
        except FieldError as error:
            return self.reject(line, error.reason, str(error), excerpt)

    def pick_article(self, line: int, row: object) -> Article | Reject:
        return self.article(line, self.fields.text(row), row)

    def articles(
        self, codes: CodeArray, offsets: IntArray, lines: IntArray, rows: Sequence[object] = ()
    ) -> Articles:
        """The same for many. Their `rows` are needed only if there are other fields to read."""
        fields = {
            path: np.fromiter((self._value(row, path) for row in rows), object, len(lines))
            for path in self.other_fields
        }
        return Articles(codes, offsets, Origins(np.full(len(lines), self.number), lines, fields))

    def _value(self, row: object, path: str) -> object:
        if (value := value_at(row, path)) is ABSENT:
            value = value_at(self.partitions, path) if self.partitions else None
        return None if value is ABSENT else value

    @cached_property
    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive and Spark keep in folders' names, as in lang=zh/part-0.parquet."""
        pairs = (name.partition("=") for name in self.path.split("/")[:-1] if "=" in name)
        return {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, _, v in pairs}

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
        message = f"damaged: it has bytes that are not {codec}. Mend it, or remove it."
        if encoding.ends_inside_character(data, codec):
            message = "this line is cut short, inside a character. Mend it, or remove it."
            message = CUT_SHORT if self.ends_in_line(line) else message
        # Only if all before it was ASCII could another encoding read the whole file.
        elif (
            data
            and self.head[: encoding.SAMPLE_BYTES].isascii()
            and (other := encoding.encoding_that_reads(data))
        ):
            message = f"not {codec} text. If it is {other.upper()}, convert the file with "
            message += f"`{encoding.conversion(other, codec)}`."
        return self.reject(line, "encoding", message, data)
