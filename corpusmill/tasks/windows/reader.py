"""Text as one stream, in which line ends and blank lines count too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.text_shapes import refuse_markup
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Article, Source
from corpusmill.rows import Row


@dataclass(frozen=True)
class LineReader(Reader):
    """A row is a line of plain text with its end, or another format's article as such a line."""

    noun: ClassVar[str] = "lines"

    def read(self, source: Source) -> Iterator[Row | Reject]:
        if isinstance(kind := self.format_of(source.path), PlainText):
            return _lines(source)
        return (_as_line(source, each) for each in kind.read(source))


def _as_line(source: Source, article: Article | Reject) -> Row | Reject:
    if isinstance(article, Reject):
        return article
    texts = article.text and [article.text + "\n"]
    return Row(source.path, article.line, texts, None, article.fields)


def _lines(source: Source) -> Iterator[Row | Reject]:
    refuse_markup(source)
    path, fields = source.path, source.values_in(None)  # only its folders' names can give any
    held = None  # until it is known whether the file ends with it
    for number, line in source.text_lines():
        if held:
            yield held
        held = line if isinstance(line, Reject) else Row(path, number, [line + "\n"], None, fields)
    if isinstance(held, Row) and not source.last_chunk.endswith((b"\n", b"\r")):
        held = held._replace(texts=[held.texts[0][:-1]])
    if held:
        yield held
