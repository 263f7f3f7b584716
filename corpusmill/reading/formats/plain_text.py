"""Plain text: an article is a line, a paragraph between blank lines, or the whole file."""

from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.reading.batchers import Article
from corpusmill.reading.chunks import BoundedBuffer
from corpusmill.reading.formats.text_shapes import refuse_markup, refuse_table
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import TOO_LONG, Source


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
        article = ArticleOfLines(source)
        for number, line in source.text_lines():
            blank = isinstance(line, str) and (not line or line.isspace())
            if unit == "line":
                if not blank:
                    yield source.article(number, line)
            elif not blank or unit == "file":
                yield from article.add(number, line)
            elif article.started:
                yield source.article(article.first_line, article.finish())
        if article.started or unit == "file":
            yield source.article(article.first_line, article.finish())
