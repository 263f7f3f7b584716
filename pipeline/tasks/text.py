"""`corpusmill build text`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, ClassVar

from etils import epy

from corpusmill.curating.options import check_validation_fraction
from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat
from pipeline.tasks.curating import Curating
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    import transforms as t
    from corpusmill.building import assets as staged
    from corpusmill.reading import readers
    from corpusmill.shards.parquet import texts as parquet
    from corpusmill.tasks import text as records
    from pipeline.stages import make_records, prepass

if TYPE_CHECKING:
    from transforms.step import Transform


@dataclass(frozen=True, kw_only=True)
class Text(Task):
    """cleaned, filtered and de-duplicated text, with no tokenizer"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("text")
    input: list[str] = input_flag()
    curating: Curating = group(Curating)
    keep_fields: str | None = flag(None, "other fields to carry along, such as id,meta.url")
    validation_fraction: float = flag(0.0, "share of the articles to hold out for validation")
    needs_field_types: bool = False

    def __post_init__(self) -> None:
        check_validation_fraction(self.validation_fraction)
        if not all(name for path in self._kept for name in path.split(".")):
            raise UsageError(f"--keep_fields has an empty name: {self.keep_fields!r}")
        for outer, inner in permutations(["text", *self._kept], 2):
            if f"{inner}.".casefold().startswith(f"{outer}.".casefold()):
                raise UsageError(
                    f"the output has {outer} already. Leave {inner} out of --keep_fields."
                )

    def for_format(self, name: OutputFormat | None, given: Collection[str]) -> Task:
        return replace(self, needs_field_types=name == "parquet" and bool(self._kept))

    def steps(self, assets: staged.Assets) -> list[Transform]:
        types = assets.facts if self.needs_field_types else None
        settings = {"task": "text", "tokenizer": {}, "output_format": "jsonl"}
        settings |= {"keep_fields": self._kept}
        return [
            *self.curating.steps(self.loaded, assets),
            *([self._find_field_types(assets)] if types else []),
            t.HoldOut(self.validation_fraction),
            make_records.MakeRecords(records.TextRecords, self._kept, types, settings=settings),
        ]

    def _find_field_types(self, assets: staged.Assets) -> Transform:
        count = partial(records.field_types, paths=self._kept)
        return prepass.CountFirst(
            assets.facts, count=count, add=parquet.wider_types, conclude=parquet.types_to_text
        )

    def reader(self, reading: InputOptions) -> readers.Reader:
        fields = tuple(dict.fromkeys([*self.curating.fields, *self._kept]))
        return readers.ArticleReader(reading, other_fields=fields, copies_fields=bool(self._kept))

    def load(self) -> staged.Loaded:
        return staged.Loaded(criteria=self.curating.load())

    @property
    def _kept(self) -> list[str]:
        return [] if self.keep_fields is None else [*map(str.strip, self.keep_fields.split(","))]
