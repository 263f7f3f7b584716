"""`corpusmill build text`."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations
from typing import ClassVar

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat
from corpusmill.steps.hold_out import HoldOut
from corpusmill.steps.step import Step
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.reading import readers
    from corpusmill.tasks import text


@dataclass(frozen=True, kw_only=True)
class Text(Task):
    """cleaned, filtered and de-duplicated text, with no tokenizer"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("text")
    input: list[str] = input_flag()
    keep_fields: str | None = flag(None, "other fields to carry along, such as id,meta.url")
    hold_out: HoldOut = group(HoldOut)

    def check(self) -> None:
        if not all(name for path in self._kept for name in path.split(".")):
            raise UsageError(f"--keep_fields has an empty name: {self.keep_fields!r}")
        for outer, inner in permutations(["text", *self._kept], 2):
            if f"{inner}.".casefold().startswith(f"{outer}.".casefold()):
                raise UsageError(
                    f"the output has {outer} already. Leave {inner} out of --keep_fields."
                )

    def own_steps(self) -> list[Step]:
        types = text.FindFieldTypes(self._kept if self.output_format == "parquet" else [])
        return [types, self.hold_out, text.TextRecords(self._kept, needs=(types,))]

    def reader(self, reading: InputOptions) -> readers.Reader:
        kept = tuple(self._kept)
        return readers.ArticleReader(reading, other_fields=kept, copies_fields=bool(kept))

    @property
    def _kept(self) -> list[str]:
        return [] if self.keep_fields is None else [*map(str.strip, self.keep_fields.split(","))]
