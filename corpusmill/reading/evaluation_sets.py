"""Reading the files of --exclude. Their fields have any names, so each row is given whole."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import Wanted
from corpusmill.reading.formats.json_lines import Json
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.table_header import NO_DELIMITER, SENTENCE
from corpusmill.reading.formats.table_rows import cells_of, read_rows
from corpusmill.reading.formats.tables import Delimited
from corpusmill.reading.formats.text_shapes import refuse_markup
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_format import InputFormat, ObjectFormat
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice, Source

_LINES_TO_JUDGE_BY = 50
_FEWEST_CELLS_OF_AN_ITEM = 5
OPTION_LABEL = (
    r"(?:[(（\[【]\s*{0}\s*[)）\]】]|(?<![A-Za-z]){0}\s*[.．、:：)）])"  # given its letter
)
_OPTION_LINE = re.compile(r"\s*" + OPTION_LABEL.format("[A-Ha-hＡ-Ｈ]"))
_COLUMN_NAME = re.compile(r"(?i)question|answer|id|text|prompt|题目|问题|题干|答案|序号")
# The readers' advice is for --input, whose flags do not apply to these files.
_ADVICE_ON_A_FLAG = re.compile(r"(?<=\. )(?:(?!\. ).)*--(?!exclude)[a-z]\w+.*")
_OUR_ADVICE = "A file of --exclude must be whole, in UTF-8, and named for its format."

Value = tuple[int, object]  # a row's line, and an object, a list, a string or `Cells`
FileRows = tuple[str, Iterator[Value]]  # a path, and its rows


class Cells(NamedTuple):
    """A row of a table that has no header."""

    values: Sequence[str]


def values_in(file: InputFile, reader: Reader) -> Iterator[Value]:
    """A damaged row is an error, since the text in it would stay in the corpus."""
    try:
        with reader.open(Slice.whole(file)) as source:
            for row in _rows(source, reader.format_of(file.path)):
                if isinstance(row, Reject):
                    raise InputError(str(row))
                yield row
    except InputError as error:
        raise for_exclude(str(error)) from None


def _rows(source: Source, kind: InputFormat) -> Iterator[Value | Reject]:
    if isinstance(kind, ObjectFormat):
        rows = kind.read_objects(source, lambda line, value: (line, value), Wanted())
        return _unwrapped(rows) if isinstance(kind, Json) else rows
    if isinstance(kind, Delimited):
        return _table_rows(source)
    if isinstance(kind, PlainText):
        return _text_rows(source)
    articles = kind.read(source)
    return (each if isinstance(each, Reject) else (each.line, each.text) for each in articles)


def for_exclude(message: str) -> InputError:
    message = _ADVICE_ON_A_FLAG.sub(_OUR_ADVICE, message.replace("--input", "--exclude"), count=1)
    return InputError(f"--exclude: {message}")


def _text_rows(source: Source) -> Iterator[Value | Reject]:
    """A line that begins with an option's letter belongs to the one above."""
    refuse_markup(source)
    first, held = 0, ""
    for number, line in source.text_lines():
        if isinstance(line, Reject):
            yield line
        elif held and _OPTION_LINE.match(line):
            held += f"\n{line}"
        elif line := line.strip():
            if held:
                yield first, _cells_if_any(held)
            first, held = number, line
    if held:
        yield first, _cells_if_any(held)


def _cells_if_any(text: str) -> str | Cells:
    is_row = "\t" in text and "\n" not in text and not _OPTION_LINE.match(text.partition("\t")[2])
    return Cells(text.split("\t")) if is_row else text


def _unwrapped(rows: Iterator[Value | Reject]) -> Iterator[Value | Reject]:
    """If the file is one list, or one object with lists of objects, their items are its rows."""
    first = [*islice(rows, 2)]
    if len(first) != 1 or isinstance(first[0], Reject):
        return chain(first, rows)
    line, whole = first[0]
    items, rest = [], []
    for value in whole.values() if isinstance(whole, dict) else [whole]:
        if isinstance(value, list) and (value is whole or dict in map(type, value)):
            items += value
        else:
            rest.append(value)
    items[:1] = [[items[:1], rest]]  # what is beside the lists, such as a version, is no row
    return ((line, item) for item in items)


def _table_rows(source: Source) -> Iterator[Value | Reject]:
    """Many have no header. A first whole row with no sentence is one, unless it may be an item."""
    lines = source.lines()
    top = [*islice(lines, _LINES_TO_JUDGE_BY)]
    texts = [data.decode(errors="replace") for _, data in top if data and data.strip(b",;|\t ")]
    delimiter, width = _layout(texts)
    names: list[str] | None = None  # empty once it is known that there is no header
    for row in read_rows(source, chain(top, lines), delimiter, width):
        if isinstance(row, Reject):
            yield row
            continue
        line, cells = row
        if names is None and not any(map(SENTENCE.search, cells)):
            if sum(map(bool, cells)) < min(width, 2):
                continue  # a title
            if (
                width < _FEWEST_CELLS_OF_AN_ITEM
                or any(_COLUMN_NAME.fullmatch(c.strip()) for c in cells)
                or {"A", "B"} <= {*cells}
            ):
                names = cells
                continue
        names = names or []
        is_named = len({*names}) == len(names) >= len(cells)
        yield line, dict(zip(names, cells, strict=False)) if is_named else Cells(cells)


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
