"""Parquet, as Hugging Face datasets ship. A slice holds the row groups that begin in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow
import pyarrow.parquet

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.fields import FieldError, Item, Pick, listing, same_name
from corpusmill.reading.rows import Row
from corpusmill.reading.source import Source

_MAX_ROWS_AT_ONCE = 1024


def row_group_starts(source: Source) -> list[int]:
    return _starts(_open(source).metadata)


def read_parquet(source: Source) -> Iterator[str | Reject]:
    return read_records(source, source.fields.pick)


def read_records(
    source: Source, pick: Pick[Item], optional: Sequence[str] = ()
) -> Iterator[Item | Reject]:
    """`pick` is shown the text's columns, and those of the `optional` ones that are there."""
    file = _open(source)
    columns = _columns(source, file.schema_arrow.names, optional)
    rows_before = 0
    for index, start in enumerate(_starts(file.metadata)):
        group = file.metadata.row_group(index)
        # Clamped, so that a group with a damaged offset fails instead of belonging to no slice.
        if source.part.start <= min(max(start, 0), source.part.file.size - 1) < source.part.end:
            size = min(
                4 * CHUNK_BYTES * group.num_rows // (group.total_byte_size + 1), _MAX_ROWS_AT_ONCE
            )
            batches = file.iter_batches(size + 1, [index], columns, use_threads=False)
            try:
                rows = (row for batch in batches for row in _rows(batch))
                for number, row in enumerate(rows, rows_before + 1):
                    yield _item(source, number, row, pick)
            except (pyarrow.ArrowException, OSError) as error:
                raise _unreadable(source, error) from None
        rows_before += group.num_rows


def _open(source: Source) -> Any:
    try:
        return pyarrow.parquet.ParquetFile(
            source.raw, buffer_size=CHUNK_BYTES, pre_buffer=False, page_checksum_verification=True
        )
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(source, error) from None


def _unreadable(source: Source, error: Exception) -> InputError:
    return InputError(
        f"{source.path}: not a whole, uncompressed Parquet file ({str(error).strip()}). Fetch it "
        "again, or check --format."
    )


def _starts(metadata: Any) -> list[int]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(0).data_page_offset for group in groups]


def _columns(source: Source, names: list[str], optional: Sequence[str]) -> list[str]:
    columns: list[str] = []
    for field in *source.options.fields, *optional:
        root = field.partition(".")[0]
        found = [name for name in names if same_name(name, field) or same_name(name, root)]
        if not found and field not in optional:
            raise InputError(
                f'{source.path}: no column "{field}" (found: {listing(names)}). Pass --text_field.'
            )
        columns += found
    return [*dict.fromkeys(columns)]


def _rows(batch: Any) -> list[object]:
    """The rows as dicts, with None for each that holds invalid UTF-8."""
    try:
        rows: list[object] = batch.to_pylist()
    except UnicodeDecodeError:
        if len(batch) == 1:
            return [None]
        return [row for index in range(len(batch)) for row in _rows(batch.slice(index, 1))]
    return rows


def _item(source: Source, number: int, row: object, pick: Pick[Item]) -> Item | Reject:
    if row is None:
        return source.undecodable(number)
    try:
        item = pick(number, row)
    except FieldError as error:
        return source.reject(number, error.reason, str(error))
    except UnicodeDecodeError:
        return source.undecodable(number)
    text = "".join(item.texts) if isinstance(item, Row) else str(item)
    limit = source.options.max_article_bytes
    too_long = 4 * len(text) > limit and len(text.encode()) > limit
    return source.too_long(number) if too_long else item
