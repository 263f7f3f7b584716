"""Plain text: an article is a line, a paragraph between blank lines, or the whole file."""

import re
from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.batches import Article
from corpusmill.reading.lines import BoundedBuffer
from corpusmill.reading.source import TOO_LONG, Source

_OTHER_FORMATS = {
    "jsonl": re.compile(rb'(\xef\xbb\xbf)?\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:'),
    "wikiextractor": re.compile(rb"(\xef\xbb\xbf)?\s*+<doc id="),
}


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


def refuse_markup(source: Source) -> None:
    if source.options.format is None and source.part.start == 0:
        for name, signature in _OTHER_FORMATS.items():
            if signature.match(source.head):
                raise InputError(
                    f"{source.path}: named as plain text, but it looks like {name}. Pass "
                    f"--format {name}, or --format text to train on the markup."
                )


def read_plain_text(source: Source) -> Iterator[Article | Reject]:
    refuse_markup(source)
    unit = source.options.text_unit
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
