"""Text in Parquet. A record is the same line as in JSON lines.

All shards must have the same columns, so the types of the other fields are found beforehand.
"""

import base64
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedIOBase
from typing import Any

import orjson
import pyarrow
import pyarrow.ipc
import pyarrow.parquet
from numpy.typing import NDArray
from pyarrow import types

from corpusmill.errors import InputError
from corpusmill.records.features import TEXT
from corpusmill.settings import Settings
from corpusmill.shards import Serializer
from corpusmill.shards.jsonl import JsonLines, to_line
from corpusmill.shards.parquet.files import ArrowWriter, RowGroups, read_records
from corpusmill.storage import Location

_ROWS_AT_ONCE = 256


class TextParquet(JsonLines):
    def __init__(self, settings: Settings) -> None:
        stored = base64.b64decode(settings.field_types)
        others = pyarrow.ipc.read_schema(pyarrow.py_buffer(stored)) if stored else []
        self._schema = pyarrow.schema([pyarrow.field(TEXT.name, pyarrow.string()), *others])

    def serializer(self, compression: str) -> Serializer:
        writer = ArrowWriter(self._schema, compression)
        return RowGroups(lambda lines: writer.row_group(self._to_table(lines)), writer.footer)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        return read_records(file, _ROWS_AT_ONCE, lambda batch: [*map(to_line, batch.to_pylist())])

    def _to_table(self, lines: list[bytes]) -> Any:
        in_json = pyarrow.schema(_with_leaves(field, _type_in_json) for field in self._schema)
        with _explaining_mixed_types():
            table = pyarrow.Table.from_pylist([*map(orjson.loads, lines)], in_json)
            return table.cast(self._schema)


def types_of(fields: Mapping[str, NDArray[Any]]) -> Any:
    """Arrow's schema for one batch's values."""
    with _explaining_mixed_types():
        return pyarrow.schema((n, pyarrow.array([*values]).type) for n, values in fields.items())


def wider_types(one: Any, other: Any) -> Any:
    with _explaining_mixed_types():
        return pyarrow.unify_schemas([one, other], promote_options="permissive")


def types_to_text(schema: Any) -> str:
    ordered = pyarrow.schema(_with_leaves(field, lambda kind: kind) for field in schema)
    return base64.b64encode(ordered.serialize()).decode()


def _with_leaves(field: Any, change: Callable[[Any], Any]) -> Any:
    """Also sorts each object's keys, whose order would depend on which worker saw one first."""
    kind = field.type
    if types.is_struct(kind):
        keys = sorted((_with_leaves(each, change) for each in kind), key=lambda each: each.name)
        # Parquet cannot store an object that never has a key.
        return field.with_type(pyarrow.struct(keys or [("empty", pyarrow.null())]))
    if types.is_list(kind):
        return field.with_type(pyarrow.list_(_with_leaves(kind.value_field, change)))
    return field.with_type(change(kind))


def _type_in_json(kind: Any) -> Any:
    return pyarrow.string() if types.is_temporal(kind) or types.is_decimal(kind) else kind


@contextmanager
def _explaining_mixed_types() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OverflowError, ValueError) as error:
        raise InputError(
            "a field of --keep_fields has values that no one Parquet column can hold "
            f"({error!s:.200}). Leave that field out, or pass --output_format jsonl."
        ) from None
