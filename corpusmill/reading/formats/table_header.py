"""Finding a table's header and delimiter, or making do with the names from --columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from corpusmill.errors import InputError
from corpusmill.reading.fields import NoFieldError, listing, same_name
from corpusmill.reading.formats.table_rows import cells_of
from corpusmill.reading.source import Source

DELIMITERS = ",;\t|"

NO_DELIMITER = "\x1f"  # with one column, a comma in the text is text
_NUMBER = re.compile(r"\s*[-+]?\d+(\.\d*)?\s*")
SENTENCE = re.compile(r"[。！？，]|\S+( \S+){4}|.{40}")
_NAME_THE_COLUMNS = "name the columns, as in --columns text,label"

Lines = dict[int, str]  # the first ones that are not blank, by number


@dataclass(frozen=True)
class Header:
    line: int  # 0 if the file has none
    names: list[str]
    delimiter: str

    def complaint(self, cells: int) -> str:
        return (
            f"{cells} cells, but {'the header has' if self.line else '--columns names'} "
            f"{len(self.names)}. Put quotes around text that holds {self.delimiter!r} or a line "
            "break."
        )

    def column(self, field: str, path: str) -> int | None:
        exact = [index for index, name in enumerate(self.names) if name == field]
        found = exact or [index for index, name in enumerate(self.names) if same_name(name, field)]
        if len(found) > 1:
            raise InputError(
                f'{path}:{self.line}: {len(found)} columns are named "{field}". Rename all but one.'
            )
        return found[0] if found else None


def find_header(
    source: Source, lines: Lines, fields: Sequence[str], optional: str | None
) -> Header:
    """The first line that names all the `fields`, or all of --columns if that is given."""
    names = source.options.column_names
    header = next(_lines_naming(source, lines, names or fields), None)
    if names:
        is_there = header and not _is_a_row(header, lines, fields[0])
        return header if header and is_there else _stand_in(source, lines, names, optional)
    if not header:
        raise no_header(source, lines, fields)
    if _is_a_row(header, lines, fields[0]):
        raise InputError(
            f'{source.path}:{header.line}: the "{fields[0]}" here is a value in a row, so the '
            f"table has no header. Leave --text_field out, and {_NAME_THE_COLUMNS}."
        )
    return header


def no_header(source: Source, lines: Lines, fields: Sequence[str]) -> InputError:
    widest: list[str] = []
    for line in lines.values():
        if len(widest) < 2:  # a title has one cell, so the first line with more is the best guess
            widest = [name for name in _readings(source, line)[0][0] if name] or widest
    return NoFieldError(
        f'{source.path}: no header with "{",".join(fields)}" (found: {listing(widest)}). Pass '
        f"--text_field with the column's name, or {_NAME_THE_COLUMNS}."
        + (" If those ran together, pass --delimiter." if len(widest) == 1 else "")
    )


def _readings(source: Source, line: str) -> list[tuple[list[str], str]]:
    """Its cells by each delimiter, the most cells first."""
    given = source.options.cell_separator
    readings = [(cells_of(line, each) or [], each) for each in ([given] if given else DELIMITERS)]
    return sorted(readings, key=lambda reading: -len(reading[0]))


def _lines_naming(source: Source, lines: Lines, fields: Sequence[str]) -> Iterator[Header]:
    for number, line in lines.items():
        for names, delimiter in _readings(source, line):
            if all(any(same_name(name, field) for name in names) for field in fields):
                yield Header(number, names, delimiter if len(names) > 1 else NO_DELIMITER)


def _is_a_row(header: Header, lines: Lines, field: str) -> bool:
    """Whether a line has the field's name only because that is its label, as in `好天气<tab>0`."""
    column = next(n for n, name in enumerate(header.names) if same_name(name, field))
    rows = {number: cells_of(line, header.delimiter) or [] for number, line in lines.items()}
    rows = {
        n: row for n, row in rows.items() if len(row) == len(header.names) and row != header.names
    }
    values = [row[column] for row in rows.values() if row[column].strip()]
    beside_sentence = any(map(SENTENCE.search, header.names[:column] + header.names[column + 1 :]))
    if _NUMBER.fullmatch(field):  # pandas names columns so, but then they hold text
        return all(map(_NUMBER.fullmatch, values)) and bool(values or beside_sentence)
    if any(map(SENTENCE.search, values)):
        return False
    recurs = any(same_name(value, field) for value in values)
    is_below_rows = any(number < header.line for number in rows)
    return (beside_sentence and (recurs or is_below_rows)) or (
        recurs and len(header.names) > 1 and (is_below_rows or 2 * len({*values}) <= len(values))
    )


def _stand_in(source: Source, lines: Lines, names: Sequence[str], optional: str | None) -> Header:
    """The delimiter is the one that gives most lines their cells, with or without `optional`."""
    required = [name for name in names if not same_name(name, optional or "")]
    given = source.options.cell_separator
    delimiters = [given] if given else "\t,;|"  # text seldom holds a tab, so that wins
    best = 0, Header(0, required, NO_DELIMITER)
    for each in names, required:
        for delimiter in delimiters if len(each) > 1 else ():
            fits = sum(_fits(cells_of(line, delimiter) or [], len(each)) for line in lines.values())
            if fits > best[0] and (fits > len(lines) / 2 or delimiter == delimiters[0]):
                best = fits, Header(0, [*each], delimiter)
    if not best[0] and (len(required) > 1 or any(delimiters[0] in line for line in lines.values())):
        raise InputError(
            f"{source.path}:{min(lines)}: its rows do not have the {len(names)} cells that "
            "--columns names. Name every column, in order, or check --delimiter."
        )
    return best[1]


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])
