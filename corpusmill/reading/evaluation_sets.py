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
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice, Source
from corpusmill.rows import Row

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

FileRows = tuple[str, Iterator[tuple[int, object]]]  # a path, and each row's line and value


class Cells(NamedTuple):
    """A row of a table that has no header."""

    values: Sequence[str]


class ValueReader(Reader):
    """A row's `value` is an object, a list, a string or `Cells`."""

    def read(self, source: Source) -> Iterator[Row | Reject]:
        def pick(line: int, value: object) -> Row:
            return Row(source.path, line, (), value)

        kind = self.format_of(source.path)
        if isinstance(kind, ObjectFormat):
            rows = kind.read_objects(source, pick, Wanted())
            return _unwrapped(rows) if isinstance(kind, Json) else rows
        if isinstance(kind, Delimited):
            return _table_rows(source)
        if isinstance(kind, PlainText):
            return _text_rows(source)
        articles = kind.read(source)
        return (
            each if isinstance(each, Reject) else pick(each.line, each.text) for each in articles
        )

    def values(self, file: InputFile) -> Iterator[tuple[int, object]]:
        """A damaged row is an error, since the text in it would stay in the corpus."""
        try:
            with self.open(Slice.whole(file)) as source:
                for row in self.read(source):
                    if isinstance(row, Reject):
                        raise InputError(str(row))
                    yield row.line, row.value
        except InputError as error:
            raise for_exclude(str(error)) from None


def for_exclude(message: str) -> InputError:
    message = _ADVICE_ON_A_FLAG.sub(_OUR_ADVICE, message.replace("--input", "--exclude"), count=1)
    return InputError(f"--exclude: {message}")


def _text_rows(source: Source) -> Iterator[Row | Reject]:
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
                yield Row(source.path, first, (), _cells_if_any(held))
            first, held = number, line
    if held:
        yield Row(source.path, first, (), _cells_if_any(held))


def _cells_if_any(text: str) -> str | Cells:
    is_row = "\t" in text and "\n" not in text and not _OPTION_LINE.match(text.partition("\t")[2])
    return Cells(text.split("\t")) if is_row else text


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
    return (whole._replace(value=item) for item in items)


def _table_rows(source: Source) -> Iterator[Row | Reject]:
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
        yield Row(
            source.path,
            line,
            (),
            dict(zip(names, cells, strict=False)) if is_named else Cells(cells),
        )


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
