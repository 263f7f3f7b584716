"""CSV and TSV with a header, as spreadsheets save them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import listing, same_name
from corpusmill.reading.source import Source
from corpusmill.reading.table_rows import cells_of, read_rows

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # with one column, a comma in the text is text
_MAX_LINES_ABOVE_HEADER = 50
_TITLE = "one cell, above the first whole row. Remove it if it is a title, or add a header line."


@dataclass(frozen=True)
class _Header:
    line: int  # 0 if the file has none
    names: list[str]
    delimiter: str

    def complaint(self, cells: int) -> str:
        return (
            f"{cells} cells, but {'the header has' if self.line else '--columns names'} "
            f"{len(self.names)}. Put quotes around text that holds {self.delimiter!r} or a line "
            "break."
        )


def read_table(source: Source) -> Iterator[str | Reject]:
    for row in read_cells(source):
        yield row if isinstance(row, Reject) else row[1]


def read_cells(
    source: Source, optional: str | None = None, names: Sequence[str] | None = None
) -> Iterator[tuple[int, str, str] | Reject]:
    """Each row's line, text and `optional` cell. `names` stand in for a missing header."""
    lines = source.lines()
    top = [*islice(lines, _MAX_LINES_ABOVE_HEADER + 1)]
    texts = {n: (data or b"").decode(errors="replace") for n, data in top}
    texts = {n: text for n, text in texts.items() if text.strip(_DELIMITERS + " ")}
    if not texts:
        if any(data is None or data.strip(_DELIMITERS.encode() + b" ") for _, data in lines):
            raise _no_header(source, texts, may_name_columns=False)
        return
    header = _find_header(texts, names or source.options.fields)
    if names and not header:
        header = _stand_in(source, texts, names, optional)
    if not header:
        raise _no_header(source, texts, may_name_columns=optional is not None)
    source.counts["header_lines_skipped"] += sum(number < header.line for number in texts)
    columns = [_columns(source, header, field)[0] for field in source.options.fields]
    extra = _columns(source, header, optional) if optional else []
    width = len(header.names)
    may_be_title = not header.line  # above the first whole row, with no header to tell by
    for row in read_rows(source, chain(top[header.line :], lines), header.delimiter, width):
        if isinstance(row, Reject):
            yield row
            continue
        number, cells = row
        if not any(map(str.strip, cells)):
            continue
        may_be_title = may_be_title and len(cells) == 1 < width
        if cells == header.names:  # files joined end to end
            source.counts["header_lines_skipped"] += 1
        elif may_be_title or len(cells) <= min(columns) or any(cells[width:]):
            message = _TITLE if may_be_title else header.complaint(len(cells))
            yield source.reject(number, "wrong_columns", message, header.delimiter.join(cells))
        else:
            text = "\n".join(cells[n] for n in columns if n < len(cells) and cells[n])
            yield number, text, "".join(cells[n] for n in extra if n < len(cells))


def _readings(line: str) -> list[tuple[list[str], str]]:
    """Its cells by each delimiter, the most cells first."""
    readings = [(cells_of(line, each) or [], each) for each in _DELIMITERS]
    return sorted(readings, key=lambda reading: -len(reading[0]))


def _find_header(lines: dict[int, str], fields: Sequence[str]) -> _Header | None:
    """The first line that names all the fields."""
    for number, line in lines.items():
        for names, delimiter in _readings(line):
            if all(any(same_name(name, field) for name in names) for field in fields):
                return _Header(number, names, delimiter if len(names) > 1 else _NO_DELIMITER)
    return None


def _stand_in(
    source: Source, lines: dict[int, str], names: Sequence[str], optional: str | None
) -> _Header:
    """The delimiter is the one that gives most lines their cells, with or without `optional`."""
    required = [name for name in names if not same_name(name, optional or "")]
    best = 0, _Header(0, required, _NO_DELIMITER)
    for each in names, required:
        for delimiter in "\t,;|" if len(each) > 1 else "":  # text seldom holds a tab, so that wins
            fits = sum(_fits(cells_of(line, delimiter) or [], len(each)) for line in lines.values())
            if fits > max(best[0], len(lines) / 2) or (fits > best[0] and delimiter == "\t"):
                best = fits, _Header(0, [*each], delimiter)
    if not best[0] and (len(required) > 1 or any("\t" in line for line in lines.values())):
        raise InputError(
            f"{source.path}:{min(lines)}: its rows do not have the {len(names)} cells that "
            "--columns names. Name every column, in order."
        )
    return best[1]


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])


def _no_header(source: Source, lines: dict[int, str], *, may_name_columns: bool) -> InputError:
    widest: list[str] = []
    for line in lines.values():
        if len(widest) < 2:  # a title has one cell, so the first line with more is the best guess
            widest = [name for name in _readings(line)[0][0] if name] or widest
    remedy = (
        "name the columns, as in --columns text,label" if may_name_columns else "add a header line"
    )
    return InputError(
        f'{source.path}: no header with "{source.options.text_field}" (found: {listing(widest)}). '
        f"Pass --text_field with the column's name, or {remedy}."
    )


def _columns(source: Source, header: _Header, field: str) -> list[int]:
    """The one column of this name, or none."""
    exact = [index for index, name in enumerate(header.names) if name == field]
    matches = exact or [index for index, name in enumerate(header.names) if same_name(name, field)]
    if len(matches) > 1:
        raise InputError(
            f'{source.path}:{header.line}: {len(matches)} columns are named "{field}". '
            "Rename all but one."
        )
    return matches
