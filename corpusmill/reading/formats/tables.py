"""CSV and TSV, as spreadsheets save them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from corpusmill.batch import Reject
from corpusmill.errors import UsageError
from corpusmill.reading.fields import Item, same_name
from corpusmill.reading.formats.table_header import DELIMITERS, Header, find_header, no_header
from corpusmill.reading.formats.table_rows import Line, read_rows
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source

_MAX_LINES_ABOVE_HEADER = 50
_FILLER = DELIMITERS + " "  # all that a spreadsheet's blank row has
_TITLE = "one cell, above the first whole row. Remove it if it is a title, or add a header line."

PickCells = Callable[[int, list[str], object], Item]


class Delimited(InputFormat):
    """A table. Its delimiter is found from its lines, so CSV and TSV differ only by name."""

    def read(self, source: Source) -> Iterator[Article | Reject]:
        def pick(line: int, cells: list[str], by_name: object) -> Article | Reject:
            return source.article(line, as_lines(cells), by_name)

        return read_cells(source, pick, source.options.fields)


class Csv(Delimited):
    suffixes = (".csv",)


class Tsv(Delimited):
    suffixes = (".tsv",)


def as_lines(cells: Sequence[str]) -> str:
    return "\n".join(filter(None, cells))


def read_cells(
    source: Source,
    pick: PickCells[Item],
    fields: Sequence[str],
    optional: str | None = None,
    *,
    by_name_too: bool = False,
) -> Iterator[Item | Reject]:
    """Gives what `pick` makes of each row's line, its cells for the `fields` and then that for the
    `optional` one or "", and, if other fields are asked for or `by_name_too`, all its
    cells by name.
    """
    names = source.options.column_names
    for field in fields:
        if names and not any(same_name(name, field) for name in names):
            raise UsageError(f'--columns names no "{field}". Add it, or pass --text_field.')
    lines = source.lines()
    top = [*islice(lines, _MAX_LINES_ABOVE_HEADER + 1)]
    texts = {n: (data or b"").decode(errors="replace") for n, data in top}
    texts = {n: text for n, text in texts.items() if text.strip(_FILLER)}
    if not texts:
        if any(data is None or data.strip(_FILLER.encode()) for _, data in lines):
            raise no_header(source, texts, fields)
        return
    header = find_header(source, texts, fields, optional)
    source.counts["header_lines_skipped"] += sum(number < header.line for number in texts)
    columns = [header.column(field, source.path) or 0 for field in fields]
    extra = header.column(optional, source.path) if optional else None
    for row in _rows_below(source, header, chain(top[header.line :], lines), min(columns)):
        if isinstance(row, Reject):
            yield row
            continue
        line, cells = row
        chosen = [cells[n] for n in columns]
        if optional is not None:
            chosen.append("" if extra is None else cells[extra])
        is_wanted = by_name_too or source.other_fields
        by_name = dict(zip(header.names, cells, strict=False)) if is_wanted else None
        yield pick(line, chosen, by_name)


def _rows_below(
    source: Source, header: Header, lines: Iterator[Line], first_column: int
) -> Iterator[tuple[int, list[str]] | Reject]:
    """Each has a cell for every name. One that ends before `first_column` is rejected."""
    width = len(header.names)
    may_be_title = not header.line  # above the first whole row, with no header to tell by
    for row in read_rows(source, lines, header.delimiter, width):
        if isinstance(row, Reject):
            yield row
            continue
        number, cells = row
        if not any(map(str.strip, cells)):
            continue
        may_be_title = may_be_title and len(cells) == 1 < width
        if cells == header.names:  # files joined end to end
            source.counts["header_lines_skipped"] += 1
        elif may_be_title or len(cells) <= first_column or any(cells[width:]):
            message = _TITLE if may_be_title else header.complaint(len(cells))
            yield source.reject(number, "wrong_columns", message, header.delimiter.join(cells))
        else:
            yield number, cells + [""] * (width - len(cells))
