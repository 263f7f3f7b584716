"""Rows to records, for the tasks that take one step to do it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.records.table import Table
from transforms.step import Collection, Transform

Maker = Callable[[Batch[Any]], Iterator[Batch[Table]]]


class MakeRecords(Transform):
    """`load` gives a worker its maker. `settings` go into the manifest."""

    def __init__(self, load: Callable[[], Maker], **settings: Any) -> None:
        super().__init__()
        self._make = _Make(load, settings)

    def expand(self, rows: Collection) -> Collection:
        return rows | beam.ParDo(self._make)


class _Make(beam.DoFn):
    def __init__(self, load: Callable[[], Maker], settings: Mapping[str, Any]) -> None:
        self._load, self._settings = load, settings
        self._maker: Maker | None = None

    def process(self, batch: Any) -> Iterator[Any]:
        # Not in setup: a runner may call that before a survey has ended.
        self._maker = self._maker or self._load()
        return self._maker(batch.noting(**self._settings))
