"""Fixed-length records in Parquet.

Outside a shard, a record is its features' 32-bit values end to end, after the size that it would
have in a TFRecord. Shards are cut by that size, so they hold the same records in both formats, and
the loaders give the same batches in the same order. A shard has the columns that Hugging Face's
models take, from which the features come back with no loss.
"""

from collections.abc import Iterator, Mapping
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.records import bert_format as bert
from corpusmill.records import converters
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    LOSS_MASK,
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
    Schema,
    Table,
)
from corpusmill.records.separation import (
    article_numbers,
    first_position,
    is_packed,
    sequence_lengths,
    special_ids,
)
from corpusmill.settings import Settings
from corpusmill.shards import Decoded, Serializer, tfrecord
from corpusmill.shards.parquet.files import RowGroups, read_records
from corpusmill.shards.parquet.integer_writer import IntegerWriter
from corpusmill.storage import Location

_VALUES_AT_ONCE = 1 << 14  # a loader holds several copies of these for each open shard

Features = Mapping[Feature, NDArray[Any]]
Columns = dict[str, NDArray[Any]]

_IN_LABELS = MASK_IDS, LOSS_MASK
_NAMES = {
    **dict.fromkeys(_IN_LABELS, converters.LABELS),
    NEXT_SENTENCE_LABELS: converters.NEXT_SENTENCE_LABEL,
}
_NAMES_BY_KIND = {"attention": converters.ATTENTION_MASK, "label": converters.LABELS}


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
        return read_records(file, rows, self._to_records, _needed_columns(self._schema))

    def decode(self, records: list[bytes], schema: Schema) -> Decoded:
        matrices = self._matrices(records)
        wanted = [feature for feature in schema if feature.kind != "weights"]
        features = {each: Ragged.of(matrices[each].astype(np.int64)) for each in wanted}
        return features, np.ones(len(records), bool)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        return {each.name: rows[0].tolist() for each, rows in self._matrices([record]).items()}

    def _columns(self, records: list[bytes]) -> dict[str, Any]:
        """A single value, such as a label, is a number. Ids are a list even if there is one."""
        columns: dict[str, Any] = to_columns(self._matrices(records), self._settings)
        lists = converters.INPUT_IDS, converters.ATTENTION_MASK
        columns |= {n: v[:, 0] for n, v in columns.items() if v.shape[1] == 1 and n not in lists}
        if LOSS_MASK in self._schema and (positions := converters.POSITION_IDS) in columns:
            lengths = sequence_lengths(columns[positions], columns[LENGTH.name])
            columns[converters.SEQUENCE_LENGTHS] = lengths
        return columns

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


def to_columns(stored: Features, settings: Settings) -> Columns:
    """What the task's converter gives, and then the features that those columns do not hold."""
    features = bert.own_features(stored, settings)
    others = {
        _name(each, features): rows for each, rows in features.items() if each not in _IN_LABELS
    }
    if TOKEN_IDS not in features:
        return others
    features[TOKEN_IDS] = np.ascontiguousarray(features[TOKEN_IDS])
    articles = article_numbers(features, settings) if is_packed(settings) else None
    convert = converters.converter_of(settings.task)
    seen = convert(features, special_ids(settings), articles, first_position(settings))
    columns: Columns = {converters.INPUT_IDS: seen.input_ids}
    # transformers keeps articles apart by their positions, but only if there is no mask.
    if seen.position_ids is None:
        columns[converters.ATTENTION_MASK] = seen.is_token
    else:
        columns[converters.POSITION_IDS] = seen.position_ids
    if (labels := seen.labels()) is not None:
        columns[converters.LABELS] = labels
    return columns | {name: rows for name, rows in others.items() if name != converters.INPUT_IDS}


def _needed_columns(schema: Schema) -> list[str] | None:
    """Those that `from_columns` reads, or None for all. An open shard holds a page of each."""
    if bert.MASKED_LM_IDS in schema:
        return None
    return [_name(each, schema) for each in schema]


def from_columns(columns: Columns, schema: Schema) -> Features:
    if bert.MASKED_LM_IDS in schema:
        own = _unmasked(columns) | {TOKEN_TYPE_IDS: columns[TOKEN_TYPE_IDS.name]}
        if converters.NEXT_SENTENCE_LABEL in columns:
            own[NEXT_SENTENCE_LABELS] = columns[converters.NEXT_SENTENCE_LABEL]
        used, predictions = (
            columns[converters.ATTENTION_MASK].sum(axis=1),
            schema[bert.MASKED_LM_IDS],
        )
        return bert.bert_features(own, used, predictions or 0)
    own = _unmasked(columns) if MASK_IDS in schema else {}
    if LOSS_MASK in schema:
        own[LOSS_MASK] = columns[converters.LABELS] != IGNORED
    return {each: own[each] if each in own else columns[_name(each, schema)] for each in schema}


def _name(feature: Feature, among: Mapping[Feature, object]) -> str:
    if feature == next(iter(among)):
        return converters.INPUT_IDS
    return _NAMES.get(feature) or _NAMES_BY_KIND.get(feature.kind, feature.name)


def _unmasked(columns: Columns) -> dict[Feature, NDArray[Any]]:
    shown, labels = columns[converters.INPUT_IDS], columns[converters.LABELS]
    is_masked = labels != IGNORED
    return {
        TOKEN_IDS: np.where(is_masked, labels, shown),
        MASK_IDS: converters.to_mask_ids(shown, is_masked),
    }
