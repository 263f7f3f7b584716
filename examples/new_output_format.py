"""An output format: JSON lines of token ids, with an object for each record.

To add it, copy this file to corpusmill/shards/json_ids.py, and add this line at the end of FORMATS
in that folder's __init__.py:

    "json_ids",
"""

from __future__ import annotations

import json
from typing import Any

from etils import epy

from corpusmill.records.features import Feature, Schema, Table
from corpusmill.shards import FormatSpec
from corpusmill.shards.jsonl import JsonLines, to_line

with epy.lazy_imports():  # --help reads FORMAT, and must not wait for NumPy
    import numpy as np

    from corpusmill import arrays


class JsonIds(JsonLines):
    """Its base class joins lines into a shard, and reads them back."""

    def encode(self, table: Table) -> list[bytes]:
        columns = {each.name: np.asarray(rows).tolist() for each, rows in table.features.items()}
        return [to_line({name: columns[name][n] for name in columns}) for n in range(len(table))]

    def decode(
        self, records: list[bytes], schema: Schema
    ) -> tuple[dict[Feature, arrays.Ragged], arrays.BoolArray]:
        rows, features, is_whole = [*map(self.decode_one, records)], {}, np.ones(len(records), bool)
        for feature in (each for each in schema if each.kind != "weights"):
            lists = [row.get(feature.name, []) for row in rows]
            values = np.concatenate([np.array(each, np.int64) for each in lists])
            features[feature] = arrays.Ragged(values, arrays.offsets_of([*map(len, lists)]))
            is_whole &= features[feature].lengths == schema[feature]
        return features, is_whole

    def decode_one(self, record: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(record))
        except (ValueError, TypeError):  # damaged, and so it has no features
            return {}


FORMAT = FormatSpec(
    holds=("fixed",),
    limit="json_ids holds records of a fixed length",
    suffixes={"none": ".ids.jsonl", "gzip": ".ids.jsonl.gz"},
    for_dataset=lambda schema, settings: JsonIds(),
)
