"""Plain text: an article is a line, a paragraph between blank lines, or the whole file."""

from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.reading.chunks import BoundedBuffer
from corpusmill.reading.formats.text_shapes import refuse_markup, refuse_table
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import TOO_LONG, Article, Source


class ArticleOfLines:
    """Joins lines. A damaged line is rejected alone; an article over the limit, whole."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._buffer = BoundedBuffer(source.options.max_article_bytes + 1)  # its last newline
        self.first_line = 0

    def add(self, number: int, line: str | Reject) -> Iterator[Reject]:
        if not self._buffer.size:
            self.first_line = number
        if isinstance(line, str):
            self._buffer.add(line.encode() + b"\n")
        elif line.reason == TOO_LONG:
            self._buffer.overflow()
        else:
            yield line

    @property
    def started(self) -> bool:
        return self._buffer.size > 0

    def finish(self) -> str | Reject:
        data = self._buffer.take()
        return self._source.decode(self.first_line, data and data.strip(b"\n"))


class PlainText(InputFormat):
    suffixes = ".txt", ".text"
    has_fields = False

    def has_one_value_a_line(self, source: Source) -> bool:
        return source.options.text_unit == "line"

    def read(self, source: Source) -> Iterator[Article | Reject]:
        refuse_markup(source)
        unit = source.options.text_unit
        if unit == "line":
            refuse_table(source)
            for number, line in source.text_lines():
                if isinstance(line, Reject) or (line and not line.isspace()):
                    yield source.article(number, line)
        else:
            for number, text in paragraphs(source, whole_file=unit == "file"):
                yield source.article(number, text)


def paragraphs(source: Source, *, whole_file: bool = False) -> Iterator[tuple[int, str | Reject]]:
    """The text between blank lines, with the number of its first line."""
    article = ArticleOfLines(source)
    for number, line in source.text_lines():
        if whole_file or isinstance(line, Reject) or (line and not line.isspace()):
            for reject in article.add(number, line):
                yield number, reject
        elif article.started:
            yield article.first_line, article.finish()
    if article.started or whole_file:
        yield article.first_line, article.finish()
