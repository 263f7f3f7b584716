"""The records of `corpusmill build text`: each article as it is, with some of its other fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import Ragged
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.records.features import TEXT, Table
from corpusmill.records.packing import one_place_each
from corpusmill.shards.parquet import texts as parquet
from corpusmill.steps.step import Prepass, Scratch, Step


@dataclass(frozen=True)
class FindFieldTypes(Step):
    """Parquet must know each column's type before its first row."""

    paths: Sequence[str]

    def prepass(self, scratch: Scratch) -> Prepass | None:
        prepass = Prepass(self._types, parquet.types_to_text, add=parquet.wider_types)
        return prepass if self.paths else None

    def _types(self, batch: Batch[Articles]) -> Any:
        return parquet.types_of(kept_fields(batch.data, self.paths))


@dataclass(frozen=True)
class TextRecords(Step):
    paths: Sequence[str]

    def prepare(self, _: None, field_types: str | None) -> dict[str, Any]:
        settings = {"task": "text", "tokenizer": {}, "output_format": "jsonl"}
        return settings | {"keep_fields": self.paths, "field_types": field_types}

    def process(self, batch: Batch[Articles], settings: dict[str, Any]) -> Batch[Table]:
        articles = batch.data
        origins, fields = articles.known_origins, kept_fields(articles, self.paths)
        text = Ragged(articles.codes, articles.offsets)
        table = Table({TEXT: text}, {}, one_place_each(origins.places), fields)
        return batch.holding(table, {"records_per_pass": len(articles)}).noting(**settings)


def kept_fields(articles: Articles, paths: Sequence[str]) -> dict[str, NDArray[Any]]:
    """By each path's first name, so that `meta.url` is still inside an object named `meta`."""
    found: Any = {path: articles.known_origins.values_of(path) for path in paths}
    fields: dict[str, NDArray[Any]] = {}
    for path in paths:
        name, *keys = path.split(".")
        if not keys:
            fields[name] = found[path]
            continue
        if name not in fields:
            fields[name] = np.fromiter(({} for _ in range(len(articles))), object, len(articles))
        for node, value in zip(fields[name], found[path], strict=True):
            for key in keys[:-1]:
                node = node.setdefault(key, {})
            node[keys[-1]] = value
    return fields
