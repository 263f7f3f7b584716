"""The source: files in, batches of articles out."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.listing import plan_input
from corpusmill.reading.input_plan import InputPlan, Unit
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from corpusmill.reading.screening import check_encodings, check_other_fields
from corpusmill.reading.units import read_unit
from corpusmill.settings import Settings
from transforms.step import Collection, Step, Transform

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def path_names(paths: Paths) -> list[str]:
    return [
        os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


class ReadArticles(Transform):
    """Reads files, folders and globs as batches of articles, one work unit after another.

    With `keep_empty`, an empty article still takes one of the places in its group. `fields` are
    those of a row's other fields that `KeepIf` will need.
    """

    def __init__(
        self,
        paths: Paths,
        options: InputOptions | None = None,
        *,
        num_shards: int | None = None,
        keep_empty: bool = False,
        fields: Sequence[str] = (),
    ) -> None:
        super().__init__()
        others = (fields,) if isinstance(fields, str) else tuple(fields)
        reader = ArticleReader(options or InputOptions(), keep_empty, other_fields=others)
        self.plan = plan_input(path_names(paths), reader, num_shards=num_shards)
        check_encodings(self.plan)
        check_other_fields(self.plan)

    def expand(self, begin: Collection) -> Collection:
        return begin | "Units" >> beam.Create(self.plan.units) | "Read" >> ReadUnits(self.plan)


class ReadUnits(Step):
    """Reads the work units that it is sent, so that the graph need hold no list of files."""

    def __init__(self, plan: InputPlan) -> None:
        super().__init__()
        self._reader = reader = plan.reader
        summary = plan.listing.summary()
        if not isinstance(reader, ArticleReader):
            summary["rows"] = reader.noun
        settings = {"input": summary, **asdict(reader.options)}
        self._whole = Batch(None, unit_count=plan.unit_count, settings=Settings.of(settings))

    def _process(self, unit: Unit) -> Iterator[Batch[Any]]:
        # The manifest takes this from the first unit, and it may name a thousand files.
        whole = self._whole if unit.index == 0 else self._whole.noting(input={})
        return read_unit(unit, self._reader, whole)
