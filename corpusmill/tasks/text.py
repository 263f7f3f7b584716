"""The records of `corpusmill build text`: each article as it is, with some of its other fields."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import Ragged
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.records.features import TEXT, Table
from corpusmill.records.tracing import one_place_each
from corpusmill.shards.parquet.texts import types_of


class TextRecords:
    def __init__(self, paths: Sequence[str], field_types: str | None) -> None:
        self._paths = paths
        self._settings = {"field_types": field_types} if field_types else {}

    def __call__(self, batch: Batch[Articles]) -> Iterator[Batch[Table]]:
        articles = batch.data
        origins, fields = articles.known_origins, kept_fields(articles, self._paths)
        text = Ragged(articles.codes, articles.offsets)
        table = Table({TEXT: text}, {}, one_place_each(origins.places), fields)
        yield batch.holding(table, {"records_per_pass": len(articles)}).noting(**self._settings)


def field_types(batch: Batch[Articles], paths: Sequence[str]) -> Any:
    return types_of(kept_fields(batch.data, paths))


def kept_fields(articles: Articles, paths: Sequence[str]) -> dict[str, NDArray[Any]]:
    """By each path's first name, so that `meta.url` is still inside an object named `meta`."""
    found = articles.known_origins.fields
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
