"""Text as one stream, in which line ends and blank lines count too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.reading.formats.text_shapes import refuse_markup
from corpusmill.reading.readers import Reader, read_articles
from corpusmill.reading.source import Source
from corpusmill.rows import Row


@dataclass(frozen=True)
class LineReader(Reader):
    """A row is a line of plain text with its end, or another format's article as such a line."""

    noun: ClassVar[str] = "lines"

    def read(self, source: Source) -> Iterator[Row | Reject]:
        if self.format_of(source.path) == "text":
            return _lines(source)
        return _articles(source)


def _articles(source: Source) -> Iterator[Row | Reject]:
    for each in read_articles(source):
        if isinstance(each, Reject):
            yield each
        else:
            yield Row(source.path, each.line, each.text and [each.text + "\n"])


def _lines(source: Source) -> Iterator[Row | Reject]:
    refuse_markup(source)
    held = None  # until it is known whether the file ends with it
    for number, line in source.text_lines():
        if held:
            yield held
        held = line if isinstance(line, Reject) else Row(source.path, number, [line + "\n"])
    if isinstance(held, Row) and not source.last_chunk.endswith((b"\n", b"\r")):
        held = held._replace(texts=[held.texts[0][:-1]])
    if held:
        yield held
