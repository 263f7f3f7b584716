"""Parquet, as Hugging Face datasets ship. A slice holds the row groups that begin in it."""

from collections.abc import Iterator, Sequence
from typing import Any

from etils import epy

from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.fields import Wanted
from corpusmill.reading.formats.columnar import RUN_BYTES, Columnar, NumberedRows, columns_for
from corpusmill.reading.source import Source

with epy.lazy_imports():
    from pyarrow import compute, parquet, types

_MAX_ROWS_AT_ONCE = 4096
_MAX_BATCH_BYTES = 32 << 20  # if every row of a batch were its column's longest
_ROWS_OF_UNKNOWN_SIZE = 32


class Parquet(Columnar):
    suffixes = (".parquet",)
    magic = rb"PAR1\x15", "Parquet data. Pass --format parquet."

    def group_starts(self, source: Source) -> list[int]:
        with self.explaining_damage(source):
            return _starts(_open(source).metadata)

    def count_rows(self, source: Source) -> int:
        with self.explaining_damage(source):
            metadata = _open(source).metadata
            groups = [n for n, start in enumerate(_starts(metadata)) if _is_in_slice(start, source)]
            return sum(metadata.row_group(index).num_rows for index in groups)

    def record_batches(self, source: Source, wanted: Wanted) -> Iterator[NumberedRows]:
        with self.explaining_damage(source):
            file = _open(source)
            columns = columns_for(wanted, file.schema_arrow.names, source)
            strings = _string_columns(file, columns)
            unexpanded = _open(source, metadata=file.metadata, read_dictionary=[*strings.values()])
            first = 1
            for index, start in enumerate(_starts(file.metadata)):
                if _is_in_slice(start, source):
                    rows, number = _rows_at_once(unexpanded, index, strings), first
                    reader = file if rows else unexpanded
                    for batch in reader.iter_batches(
                        rows or 1, [index], columns, use_threads=False
                    ):
                        yield number, batch
                        number += len(batch)
                first += file.metadata.row_group(index).num_rows


def _is_in_slice(start: int, source: Source) -> bool:
    """Clamped, so that a group with a damaged offset fails instead of belonging to no slice."""
    part = source.part
    return part.start <= min(max(start, 0), part.file.size - 1) < part.end


def _string_columns(file: Any, columns: Sequence[str]) -> dict[int, str]:
    """The number and path of each stored column of strings that is within these."""
    within = tuple(f"{name}." for name in columns)
    # `file.schema` would make a cycle, which keeps each unit's copy of a large footer in memory.
    schema = parquet.ParquetSchema(file.metadata)
    return {
        number: column.path
        for number, column in enumerate(schema)
        if column.physical_type == "BYTE_ARRAY" and f"{column.path}.".startswith(within)
    }


def _rows_at_once(unexpanded: Any, index: int, strings: dict[int, str]) -> int:
    """0 if even one row may be too large to expand.

    A stored size says little of the decoded one where rows refer to a dictionary, or share a prefix
    with the row before: a few kilobytes can stand for gigabytes.
    """
    group = unexpanded.metadata.row_group(index)
    rows: int = min(
        RUN_BYTES * group.num_rows // (group.total_byte_size + 1) + 1, _MAX_ROWS_AT_ONCE
    )
    for number in strings if group.num_rows else ():
        chunk = group.column(number)
        values_per_row = -(-chunk.num_values // group.num_rows)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            rows = min(rows, _ROWS_OF_UNKNOWN_SIZE)
        elif rows * values_per_row * chunk.total_uncompressed_size <= _MAX_BATCH_BYTES:
            continue
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            batches = unexpanded.reader.iter_batches(1, [index], [number], use_threads=False)
            longest = next(filter(None, (_longest_entry(each[0]) for each in batches)), 1)
            rows = min(rows, _MAX_BATCH_BYTES // (longest * values_per_row))
    return rows


def _longest_entry(array: Any) -> int:
    """Of a column's dictionary, which comes whole with the first value that is read."""
    while not types.is_dictionary(array.type):
        if not types.is_nested(array.type):
            return 1
        array = array.field(0) if types.is_struct(array.type) else array.values
    return compute.max(compute.binary_length(array.dictionary)).as_py() or 0


def _open(source: Source, **options: Any) -> Any:
    return parquet.ParquetFile(
        source.raw,
        buffer_size=CHUNK_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        **options,
    )


def _starts(metadata: Any) -> list[int]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(0).data_page_offset for group in groups]
