"""Work units to batches."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from corpusmill.batch import Batch
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_plan import InputPlan, Unit
from corpusmill.reading.readers import ArticleReader, Reader
from corpusmill.reading.source import Slice
from corpusmill.reading.units import read_unit
from corpusmill.settings import MAIN_TEXT_VERSION, Settings
from corpusmill.steps.step import Step


@dataclass(frozen=True)
class ReadUnits(Step):
    """Reads the work units that it is sent, so that the graph need hold no list of files."""

    reader: Reader
    whole: Batch[None]  # whose children it makes

    @staticmethod
    def of(input: InputPlan, **settings: Any) -> "ReadUnits":
        reader, summary = input.reader, input.listing.summary()
        if not isinstance(reader, ArticleReader):
            summary["rows"] = reader.noun
        if reader.reads_pages(input.files):
            summary["main_text_version"] = MAIN_TEXT_VERSION
        stated = Settings.of({"input": summary, **asdict(reader.options), **settings})
        return ReadUnits(reader, Batch(None, unit_count=input.unit_count, settings=stated))

    @property
    def reads_pages(self) -> bool:
        return bool(self.whole.settings.input.get("main_text_version"))

    def again(self) -> "ReadUnits":
        """For a later reading."""
        return self

    def outputs(self, unit: Unit, _: None) -> Iterator[Batch[Any]]:
        # The manifest takes this from the first unit, and it may name a thousand files.
        whole = self.whole if unit.index == 0 else self.whole.noting(input={})
        return read_unit(unit, self.reader, whole)


@dataclass(frozen=True)
class Units(Step):
    """Stands for the list of work units, which every build stages."""

    @staticmethod
    def to_text(units: Sequence[Unit]) -> str:
        rows = ((u.split, [(*file, start, end) for file, start, end in u.slices]) for u in units)
        return "\n".join(map(json.dumps, rows))

    from_text = staticmethod(str.splitlines)  # a worker parses only its own, with `unit_of`


def unit_of(index: int, line: str) -> Unit:
    split, rows = json.loads(line)
    return Unit(index, tuple(Slice(InputFile(*row[:-2]), *row[-2:]) for row in rows), split)
