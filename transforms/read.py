"""The source: files in, batches of articles out."""

import os
from collections.abc import Sequence

import apache_beam as beam

from corpusmill.listing import plan_input
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from corpusmill.reading.screening import check_encodings, check_other_fields
from corpusmill.steps.read import ReadUnits
from transforms.adapter import Apply, Collection, Transform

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
        self.input = plan_input(path_names(paths), reader, num_shards=num_shards)
        check_encodings(self.input)
        check_other_fields(self.input)

    def expand(self, begin: Collection) -> Collection:
        units = begin | "Units" >> beam.Create(self.input.units)
        return units | "Read" >> Apply(ReadUnits.of(self.input))
