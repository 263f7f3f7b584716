"""The rows of a CSV or TSV file. A stray quote costs one line, not the rest of the file."""

import csv
from collections import deque
from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.options import MAX_ARTICLE_MB
from corpusmill.reading.source import Source
from corpusmill.sizes import MB

csv.field_size_limit(max(csv.field_size_limit(), MAX_ARTICLE_MB * MB))  # ours is checked first

Line = tuple[int, bytes | None]

_BAD_QUOTES = "bad_quotes", 'a quoted cell does not end properly. Write a " inside one as "".'


def cells_of(line: str, delimiter: str) -> list[str] | None:
    """The cells of a row that is one line, or None if its quotes are wrong."""
    if len(delimiter) > 1:  # such as `|||`, which is chosen so that nothing needs quotes
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        # Most programs write TSV with no quoting at all.
        return line.split(delimiter) if delimiter == "\t" else None


class _RowTooLongError(Exception):
    pass


class _Feed:
    """Hands lines to the csv module, and remembers those of the row it is reading."""

    def __init__(self, lines: Iterator[Line], limit: int) -> None:
        self._lines, self._limit, self._size = lines, limit, 0
        self.put_back: deque[Line] = deque()
        self.row: list[Line] = []

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        number, data = self.put_back.pop() if self.put_back else next(self._lines)
        self._size = (self._size if self.row else 0) + len(data or b"")
        self.row.append((number, data))
        if data is None or self._size > self._limit:
            raise _RowTooLongError
        return data.decode(errors="surrogateescape") + "\n"


def read_rows(
    source: Source, lines: Iterator[Line], delimiter: str, width: int
) -> Iterator[tuple[int, list[str]] | Reject]:
    if len(delimiter) > 1:
        for number, data in lines:
            text = source.decode(number, data)
            yield text if isinstance(text, Reject) else (number, text.split(delimiter))
        return
    feed = _Feed(lines, source.options.max_article_bytes)
    reader = csv.reader(feed, delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        feed.row = []
        try:
            cells = next(reader)
            if delimiter == "\t" and _are_rows_themselves(feed.row, width):
                raise csv.Error
            yield _checked(source, feed.row, cells)
        except StopIteration:
            return
        except _RowTooLongError:
            yield _skip_row(source, feed.row, lines)
        except csv.Error:
            if len(feed.row) > 1:  # the line that showed the fault may begin a good row
                feed.put_back.append(feed.row.pop())
            for number, data in feed.row:
                line = (data or b"").decode(errors="surrogateescape")
                alone = cells_of(line, delimiter)
                if alone is None:
                    yield source.reject(number, *_BAD_QUOTES, data or b"")
                else:
                    yield _checked(source, [(number, data)], alone)


def _are_rows_themselves(row: list[Line], width: int) -> bool:
    """Whether two stray quotes in an unquoted TSV happened to pair up across whole rows."""
    return len(row) > 1 and all((data or b"").count(b"\t") == width - 1 for _, data in row)


def _checked(source: Source, row: list[Line], cells: list[str]) -> tuple[int, list[str]] | Reject:
    for number, data in row:
        if isinstance(problem := source.decode(number, data), Reject):
            return problem
    return row[0][0], cells


def _skip_row(source: Source, row: list[Line], lines: Iterator[Line]) -> Reject:
    """Pass over the rest of a row that is too long, up to the quote that closes its cell."""
    reject = source.too_long(row[0][0])
    quotes = sum((data or b"").count(b'"') for _, data in row)
    while quotes % 2:
        if (line := next(lines, None)) is None:
            raise InputError(f"{source.path}:{reject.line}: {_BAD_QUOTES[1]}")
        quotes += (line[1] or b"").count(b'"')
    return reject
