"""Reading the files of --exclude. Their fields have any names, so every string in them counts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from corpusmill.batch import Reject
from corpusmill.errors import InputError, UsageError
from corpusmill.reading.batches import Row
from corpusmill.reading.file_types import COLUMNAR, TABLES
from corpusmill.reading.formats.json_lines import has_one_article_a_line, read_values
from corpusmill.reading.formats.table_header import NO_DELIMITER, SENTENCE
from corpusmill.reading.formats.table_rows import cells_of, read_rows
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.listing import list_input
from corpusmill.reading.plan import Plan
from corpusmill.reading.readers import Reader, read_articles, read_columns
from corpusmill.reading.screening import check_encodings
from corpusmill.reading.source import Slice, Source, open_source
from corpusmill.settings import InputOptions

_LINES_TO_JUDGE_BY = 50
_URL_OR_ID = re.compile(r"https?://[!-~]++|[0-9a-f-]{32,64}")  # long, but no part of a question
# The readers' advice is for --input, whose flags do not apply to these files.
_ADVICE_ON_A_FLAG = re.compile(r"(?<=\. )(?:(?!\. ).)*--(?!exclude)[a-z]\w+.*")
_OUR_ADVICE = "A file of --exclude must be whole, in UTF-8, and named for its format."


class _StringReader(Reader):
    """A row's texts are all its strings."""

    def read(self, source: Source) -> Iterator[Row | Reject]:
        def pick(line: int, value: object) -> Row:
            return Row(source.path, line, _strings(value), value)

        name = self.format_of(source.path)
        if name in COLUMNAR:
            return read_columns(source, pick, [])
        if name in TABLES:
            return _table_rows(source)
        if name == "jsonl":
            return _unwrapped(read_values(source, pick, by_line=has_one_article_a_line(source)))
        articles = read_articles(source)
        return (
            each if isinstance(each, Reject) else pick(each.line, each.text) for each in articles
        )


def evaluation_rows(names: Sequence[str]) -> Iterator[tuple[str, Iterator[Sequence[str]]]]:
    """Each file's path, and the strings of each of its rows. A damaged row is an error, since
    the text in it would stay in the corpus.
    """
    reader = _StringReader(InputOptions())
    try:
        listing = list_input(names, reader.options)
        reader.check_formats(listing.files)
        check_encodings(Plan(reader, listing, []))
    except (InputError, UsageError) as error:
        raise _for_exclude(str(error)) from None
    return ((file.path, _rows(file, reader)) for file in listing.files)


def _rows(file: InputFile, reader: _StringReader) -> Iterator[Sequence[str]]:
    try:
        with open_source(Slice.whole(file), reader.options) as source:
            for row in reader.read(source):
                if isinstance(row, Reject):
                    raise InputError(str(row))
                if any(map(str.strip, row.texts)):
                    yield [text for text in row.texts if not _URL_OR_ID.fullmatch(text)]
    except InputError as error:
        raise _for_exclude(str(error)) from None


def _for_exclude(message: str) -> InputError:
    message = _ADVICE_ON_A_FLAG.sub(_OUR_ADVICE, message.replace("--input", "--exclude"), count=1)
    return InputError(f"--exclude: {message}")


def _strings(value: object) -> list[str]:
    """
    >>> sorted(_strings({"id": 7, "question": "a", "choices": [{"text": "b"}]}))
    ['a', 'b']
    """
    found, waiting = [], [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str | bytes):
            found.append(node if isinstance(node, str) else node.decode(errors="ignore"))
        elif isinstance(node, dict | list | tuple):
            waiting += node.values() if isinstance(node, dict) else node
    return found


def _unwrapped(rows: Iterator[Row | Reject]) -> Iterator[Row | Reject]:
    """If the file is one list, or one object with lists of objects, their items are its rows."""
    first = [*islice(rows, 2)]
    if len(first) != 1 or not isinstance(whole := first[0], Row):
        return chain(first, rows)
    items, rest = [], []
    for value in whole.value.values() if isinstance(whole.value, dict) else [whole.value]:
        if isinstance(value, list) and (value is whole.value or dict in map(type, value)):
            items += value
        else:
            rest.append(value)
    items[:1] = [[items[:1], rest]]  # what is beside the lists, such as a version, is no row
    return (whole._replace(texts=_strings(item)) for item in items)


def _table_rows(source: Source) -> Iterator[Row | Reject]:
    """Many have no header. A first whole row that has no sentence is taken for one."""
    lines = source.lines()
    top = [*islice(lines, _LINES_TO_JUDGE_BY)]
    texts = [data.decode(errors="replace") for _, data in top if data and data.strip(b",;|\t ")]
    delimiter, width = _layout(texts)
    is_above_rows = True
    for row in read_rows(source, chain(top, lines), delimiter, width):
        if isinstance(row, Reject):
            yield row
        elif not is_above_rows or any(map(SENTENCE.search, row[1])):
            is_above_rows = False
            yield Row(source.path, *row)
        elif sum(map(bool, row[1])) >= min(width, 2):  # the header, below any title
            is_above_rows = False


def _layout(lines: Sequence[str]) -> tuple[str, int]:
    """The first delimiter that gives most lines the same number of cells, and that number."""
    for delimiter in "\t,;|" if lines else "":
        # A line whose quotes do not close is part of a longer row, and says nothing.
        widths = Counter(map(len, filter(None, (cells_of(line, delimiter) for line in lines))))
        for width, count in widths.most_common(1):
            if width > 1 and 2 * count > widths.total():
                return delimiter, width
        if delimiter != "\t" and any(f'{delimiter}"' in e or f'"{delimiter}' in e for e in lines):
            return delimiter, 2
    return NO_DELIMITER, 1
