"""Rows from Arrow's record batches, which both Parquet and Arrow files are read as."""

import struct
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from etils import epy

from corpusmill.arrays import ByteArray, IntArray, offsets_of
from corpusmill.articles import Articles
from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import Item, NoFieldError, Pick, Wanted, listing, same_name
from corpusmill.reading.formats.json_text import decode_texts
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.source import Article, Source, text_in
from corpusmill.sizes import MB

with epy.lazy_imports():
    import pyarrow
    from pyarrow import types

RUN_BYTES = 1 << 20  # decoded at once

_ALWAYS_DECODED_BYTES = 64 * MB  # a row this small is judged by its text, whatever else it holds
_BYTES_PER_VALUE = 8

NumberedRows = tuple[int, Any]  # its first row's number, and a RecordBatch


class Columnar(ObjectFormat):
    """A subclass is read through `source.raw`, and only in the columns that are wanted."""

    is_binary = True

    @abstractmethod
    def record_batches(self, source: Source, wanted: Wanted) -> Iterator[NumberedRows]: ...

    @abstractmethod
    def count_rows(self, source: Source) -> int:
        """Those of the slice."""

    @abstractmethod
    def group_starts(self, source: Source) -> list[int]:
        """The offsets of the groups of rows that can be read by themselves."""

    @contextmanager
    def explaining_damage(self, source: Source) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, OverflowError, MemoryError, struct.error) as error:
            raise InputError(
                f"{source.path}: not a whole, uncompressed {self.name.title()} file "
                f"({str(error).strip()}). Fetch it again, or check --format."
            ) from None

    def cut_points(self, source: Source, grain: int) -> list[int]:
        return [at for at in self.group_starts(source)[1:] if 0 < at < source.part.file.size]

    def read_objects(
        self, source: Source, pick: Pick[Item], wanted: Wanted
    ) -> Iterator[Item | Reject]:
        for first, run in _runs(source, self.record_batches(source, wanted)):
            yield from _items(source, first, run, pick)

    def read_in_bulk(self, source: Source) -> Iterator[Articles | Article | Reject]:
        """Many at a time where the text is a column of strings."""
        if source.other_fields:
            yield from self.read(source)
            return
        fields, limit = source.options.fields, source.options.max_article_bytes
        for first, run in _runs(source, self.record_batches(source, Wanted(fields))):
            is_plain = run is not None and run.num_columns == len(fields) == 1
            strings = (
                _strings(run[0]) if is_plain and same_name(run.schema[0].name, fields[0]) else None
            )
            if strings is None:
                yield from _items(source, first, run, source.pick_article)
                continue
            codes, offsets, others = decode_texts(*strings, limit)
            plain, done = source.articles(codes, offsets, first + np.arange(len(run))), 0
            for row in others.tolist():
                if done < row:
                    yield plain.between(done, row)
                done = row + 1
                yield from _items(source, first + row, run.slice(row, 1), source.pick_article)
            if done < len(plain):
                yield plain.between(done, len(plain))


def columns_for(wanted: Wanted, names: Sequence[str], source: Source) -> list[str]:
    """Which of a file's columns to read: the wanted fields', and those of the other fields."""

    def holding(*fields: str) -> list[str]:
        return [
            name
            for field in fields
            for name in names
            if same_name(name, field) or same_name(name, field.partition(".")[0])
        ]

    source.field_names, fields = names, [*wanted.required, *wanted.optional]
    if not fields:
        return [*names]
    missing = [each for each in wanted.required if not holding(each)]
    if missing or not holding(*fields):
        raise NoFieldError(
            f'{source.path}: no column "{(missing or fields)[0]}" (found: {listing(names)}). '
            "Pass --text_field."
        )
    return [*dict.fromkeys(holding(*fields, *source.other_fields))]


def _runs(source: Source, batches: Iterable[NumberedRows]) -> Iterator[NumberedRows]:
    """Slices that are small once decoded. None stands for a row that is too large to decode."""
    limit = max(source.options.max_article_bytes * 2, _ALWAYS_DECODED_BYTES)
    for first, batch in batches:
        sizes = sum(map(_decoded_sizes, batch.columns), np.zeros(len(batch), np.int64))
        ends, start = offsets_of(sizes), 0
        while start < len(batch):
            stop = max(int(ends.searchsorted(ends[start] + RUN_BYTES, "right")) - 1, start + 1)
            yield first + start, batch.slice(start, stop - start) if sizes[start] <= limit else None
            start = stop


def _decoded_sizes(array: Any) -> IntArray:
    """About how many bytes each value has, once the references to a dictionary are followed."""
    kind = array.type
    if types.is_dictionary(kind) and len(array.dictionary):
        indexes = array.indices.fill_null(0) if array.null_count else array.indices
        sizes: IntArray = _decoded_sizes(array.dictionary)[indexes.to_numpy()]
        return sizes
    if types.is_struct(kind):
        fields = map(array.field, range(kind.num_fields))
        return sum(map(_decoded_sizes, fields), np.zeros(len(array), np.int64))
    if len(array) and (types.is_list(kind) or types.is_large_list(kind)):
        bounds = array.offsets.to_numpy()
        items = _decoded_sizes(array.values[bounds[0] : bounds[-1]])
        ends: IntArray = offsets_of(items)[bounds - bounds[0]]
        return np.diff(ends) + _BYTES_PER_VALUE
    if len(array) and (width := _offset_type(kind)):
        return np.diff(_offsets(array, width)) + _BYTES_PER_VALUE
    return np.full(len(array), array.nbytes // max(len(array), 1) + 1, np.int64)


def _offset_type(kind: Any) -> Any:
    if types.is_string(kind) or types.is_binary(kind):
        return np.int32
    return np.int64 if types.is_large_string(kind) or types.is_large_binary(kind) else None


def _offsets(array: Any, width: Any) -> IntArray:
    stored = np.frombuffer(array.buffers()[1], width, array.offset + len(array) + 1)
    return stored[array.offset :].astype(np.int64)


def _strings(array: Any) -> tuple[ByteArray, IntArray] | None:
    """The bytes and offsets of a column of strings, in which a null is empty."""
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if str(array.type) == "string_view":  # as Polars writes them
        array = array.cast(pyarrow.large_string())
    if not (width := _offset_type(array.type)):
        return None
    array = array.fill_null("") if array.null_count else array
    offsets = _offsets(array, width)
    data = bytes(array.buffers()[2][offsets[0] : offsets[-1]]) + b"\n"
    return np.frombuffer(data, np.uint8), offsets - offsets[0]


def _items(source: Source, first: int, run: Any, pick: Pick[Item]) -> Iterator[Item | Reject]:
    if run is None:
        yield source.too_long(first)
    else:
        run = _with_floats_as_written(run) if source.other_fields else run
        for number, row in enumerate(_dicts(run), first):
            yield _item(source, number, row, pick)


def _with_floats_as_written(batch: Any) -> Any:
    """By way of text. Widened directly, a 32-bit 0.9 would become 0.8999999761581421."""

    def changed(field: Any, kind: Any) -> Any:
        if types.is_struct(field.type):
            return field.with_type(pyarrow.struct(changed(each, kind) for each in field.type))
        if types.is_list(field.type):
            return field.with_type(pyarrow.list_(changed(field.type.value_field, kind)))
        return field.with_type(kind) if types.is_float32(field.type) else field

    fields = batch.schema
    for kind in pyarrow.string(), pyarrow.float64():
        batch = batch.cast(pyarrow.schema(changed(field, kind) for field in fields))
    return batch


def _dicts(batch: Any) -> list[object]:
    """The rows as dicts, with None for each that holds invalid UTF-8."""
    try:
        rows: list[object] = batch.to_pylist()
    except UnicodeDecodeError:
        if len(batch) == 1:
            return [None]
        return [row for index in range(len(batch)) for row in _dicts(batch.slice(index, 1))]
    return rows


def _item(source: Source, number: int, row: object, pick: Pick[Item]) -> Item | Reject:
    if row is None:
        return source.undecodable(number)
    try:
        item = source.picked(pick, number, row)
    except UnicodeDecodeError:
        return source.undecodable(number)
    text = text_in(item)
    limit = source.options.max_article_bytes
    too_long = 4 * len(text) > limit and len(text.encode()) > limit
    return source.too_long(number) if too_long else item
