"""Text as JSON lines: an object for each article, with its text and then any other fields."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from io import BufferedIOBase
from typing import Any

import orjson
from etils import epy

from corpusmill import shards
from corpusmill.errors import InputError, UsageError
from corpusmill.records.features import TEXT, Schema, Table
from corpusmill.settings import Settings
from corpusmill.storage import Location

with epy.lazy_imports():
    import numpy as np

    from corpusmill import arrays, articles


class JsonLines:
    def encode(self, table: Table) -> list[bytes]:
        codes = arrays.Ragged.of(table.features[TEXT])
        texts = articles.Articles(codes.values, codes.offsets).texts()
        names = [TEXT.name, *table.fields]
        rows = zip(texts, *table.fields.values(), strict=True)
        return [to_line(dict(zip(names, row, strict=True))) for row in rows]

    def sizes(self, records: list[bytes]) -> arrays.IntArray:
        return arrays.lengths_of(records)

    def serializer(self, compression: str) -> shards.Serializer:
        return shards.Stream(b"".join, compression)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        with shards.decompressed(file, path.name) as plain:
            for line in plain:
                if not line.endswith(b"\n"):
                    raise shards.DamagedRecordError("is cut short")
                yield line

    def decode(self, records: list[bytes], schema: Schema) -> shards.Decoded:
        return {}, np.array([TEXT.name in self.decode_one(record) for record in records], bool)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        """Nothing, if it is damaged."""
        with suppress(ValueError, RecursionError):
            if isinstance(row := json.loads(record), dict) and isinstance(row.get(TEXT.name), str):
                return row
        return {}


def _for_dataset(schema: Schema, _: Settings) -> JsonLines:
    if TEXT not in schema:
        raise UsageError(
            "JSON lines are for `corpusmill build text`. Choose another output_format."
        )
    return JsonLines()


FORMAT = shards.FormatSpec(
    holds=("text",),
    limit="JSON lines hold text that is not tokenized",
    suffixes={"none": ".jsonl", "gzip": ".jsonl.gz"},
    for_dataset=_for_dataset,
    is_read_by_datasets=True,
)


def to_line(row: Mapping[str, Any]) -> bytes:
    try:
        return orjson.dumps(row, _as_string, orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # a number of over 64 bits, or half a surrogate pair
        return json.dumps(row, separators=(",", ":"), default=_as_string).encode() + b"\n"


def _as_string(value: object) -> str:
    if not isinstance(value, date | Decimal):
        raise InputError(
            f"--keep_fields names a field of {type(value).__name__} values, which it cannot carry. "
            "Leave that field out."
        )
    return value.isoformat() if isinstance(value, date) else str(value)
