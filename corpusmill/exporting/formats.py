"""From an export's rows to the bytes of its shards."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from corpusmill.arrays import Ragged
from corpusmill.exporting.rows import Rows
from corpusmill.records.features import TEXT
from corpusmill.settings import Settings
from corpusmill.shards import tfrecord
from corpusmill.shards.parquet import texts
from corpusmill.shards.parquet.files import ArrowWriter
from corpusmill.shards.parquet.integer_writer import IntegerWriter
from corpusmill.shards.tfrecord.examples import encode_examples


class Encoder(NamedTuple):
    """Gives the bytes of one shard, a part at a time."""

    add: Callable[[Rows], bytes]
    finish: Callable[[], bytes]


NewEncoder = Callable[[Rows], Encoder]  # from a shard's first rows


def examples(_: Rows) -> Encoder:
    def add(rows: Rows) -> bytes:
        lists = {
            n: each[:, None] if len(each.shape) == 1 else each for n, each in rows.columns.items()
        }
        return tfrecord.frame(encode_examples(lists))

    return Encoder(add, bytes)


def integer_columns(first: Rows) -> Encoder:
    if not any(isinstance(each, Ragged) for each in first.columns.values()):
        fixed = IntegerWriter("none")
        return Encoder(lambda rows: fixed.row_group(rows.columns), fixed.footer)
    writer = ArrowWriter(_as_table(first).schema, "none")
    return Encoder(lambda rows: writer.row_group(_as_table(rows)), writer.footer)


def text_columns(all_rows: Iterable[Rows]) -> NewEncoder:
    """Reads `all_rows` first, since the sources may have kept other fields, or other types."""
    types = texts.types_of({})
    for rows in all_rows:
        objects = [*map(json.loads, rows.columns[TEXT.name])]
        names = dict.fromkeys(name for each in objects for name in each if name != TEXT.name)
        fields: Any = {name: [each.get(name) for each in objects] for name in names}
        types = texts.wider_types(types, texts.types_of(fields))
    return partial(
        _text_encoder, texts.TextParquet(Settings(field_types=texts.types_to_text(types)))
    )


def _text_encoder(text_format: texts.TextParquet, _: Rows) -> Encoder:
    serializer = text_format.serializer("none")
    return Encoder(lambda rows: serializer.add([*rows.columns[TEXT.name]]), serializer.finish)


def _as_table(rows: Rows) -> Any:
    def column(values: Any) -> Any:
        if isinstance(values, Ragged):
            return pyarrow.ListArray.from_arrays(values.offsets, values.values.astype(np.int32))
        return pyarrow.array(values.astype(np.int32))

    return pyarrow.table({name: column(values) for name, values in rows.columns.items()})
