"""Fixed-length records in Parquet.

Outside a shard, a record is its features' 32-bit values end to end, after the size that it would
have in a TFRecord. Shards are cut by that size, so they hold the same records in both formats, and
the loaders give the same batches in the same order.
"""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray, Ragged, offsets_of
from corpusmill.records.converters import ATTENTION_MASK, INPUT_IDS
from corpusmill.records.features import Feature, Schema, Table
from corpusmill.settings import Settings
from corpusmill.shards import Serializer, tfrecord
from corpusmill.shards.parquet.columns import (
    Columns,
    Features,
    from_columns,
    needed_columns,
    to_columns,
)
from corpusmill.shards.parquet.files import RowGroups, read_records
from corpusmill.shards.parquet.integer_writer import IntegerWriter
from corpusmill.storage import Location

_VALUES_AT_ONCE = 1 << 14  # a loader holds several copies of these for each open shard


class TokenParquet:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self._schema, self._settings = schema, settings
        *starts, self._size = (1 + offsets_of([width or 0 for width in schema.values()])).tolist()
        self._spans = dict(zip(schema, map(slice, starts, [*starts[1:], None]), strict=True))

    def encode(self, table: Table) -> list[bytes]:
        matrices = {each: np.asarray(rows) for each, rows in table.features.items()}
        return self._records(matrices, tfrecord.stored_sizes(matrices))

    def sizes(self, records: list[bytes]) -> IntArray:
        return np.frombuffer(b"".join([record[:4] for record in records]), np.int32).astype(int)

    def serializer(self, compression: str) -> Serializer:
        writer = IntegerWriter(compression)
        return RowGroups(lambda records: writer.row_group(self._columns(records)), writer.footer)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        rows = _VALUES_AT_ONCE // self._size + 1
        return read_records(file, rows, self._to_records, needed_columns(self._schema))

    def decode(
        self, records: list[bytes], schema: Schema
    ) -> tuple[dict[Feature, Ragged], BoolArray]:
        matrices = self._matrices(records)
        wanted = [feature for feature in schema if feature.kind != "weights"]
        features = {each: Ragged.of(matrices[each].astype(np.int64)) for each in wanted}
        return features, np.ones(len(records), bool)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        return {each.name: rows[0].tolist() for each, rows in self._matrices([record]).items()}

    def _columns(self, records: list[bytes]) -> Columns:
        """A single value, such as a label, is a number. Ids are a list even if there is one."""
        columns = to_columns(self._matrices(records), self._settings).items()
        lists = INPUT_IDS, ATTENTION_MASK
        return {n: rows if rows.shape[1] > 1 or n in lists else rows[:, 0] for n, rows in columns}

    def _to_records(self, batch: Any) -> list[bytes]:
        columns = {name: _from_arrow(batch[name]) for name in batch.schema.names}
        return self._records(from_columns(columns, self._schema), np.zeros(len(batch), np.int64))

    def _records(self, matrices: Features, sizes: IntArray) -> list[bytes]:
        rows = np.empty((len(sizes), self._size), np.int32)
        rows[:, 0] = sizes
        for feature, values in matrices.items():
            rows.view(_type_of(feature))[:, self._spans[feature]] = values
        records: list[bytes] = rows.view(f"V{4 * self._size}").ravel().tolist()
        return records

    def _matrices(self, records: list[bytes]) -> Features:
        rows = np.frombuffer(b"".join(records), np.int32).reshape(len(records), self._size)
        return {each: rows.view(_type_of(each))[:, span] for each, span in self._spans.items()}


def _type_of(feature: Feature) -> type[np.generic]:
    return np.float32 if feature.kind == "weights" else np.int32


def _from_arrow(column: Any) -> NDArray[Any]:
    values = column.flatten() if pyarrow.types.is_nested(column.type) else column
    rows: NDArray[Any] = values.to_numpy().reshape(len(column), -1)
    return rows
