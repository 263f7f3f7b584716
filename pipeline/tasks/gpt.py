"""`corpusmill build gpt`, and `unilm`, whose records keep a position free for the loader."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_framing, check_packing, with_defaults
from corpusmill.settings import Framing, Packing
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from pipeline.tasks.curating import Curating
from pipeline.tasks.groups import Layout, Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    import transforms as t
    from corpusmill.building import assets as staged
    from corpusmill.reading import input_plan as planning
    from corpusmill.reading import readers

if TYPE_CHECKING:
    from corpusmill.reading.input_file import OwnOutput
    from transforms.step import Transform

_UNIT_BYTES_PER_POSITION = 900  # about 200 records a unit
_PACKING_FLAGS = "packing", "sequence_length", "articles_per_paragraph", "compat"


@dataclass(frozen=True, kw_only=True)
class Gpt(Task):
    """left-to-right language model"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("fixed", "articles")
    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    curating: Curating = group(Curating)
    layout: Layout = group(Layout)
    framing: Framing | None = flag(
        None, "what special tokens mark (default: record with WordPiece, and otherwise article)"
    )
    is_for_megatron: bool = False

    def __post_init__(self) -> None:
        check_framing(self.framing, unilm=False, compat=self.layout.compat)
        check_packing(self.layout.packing, unilm=False, compat=None, framing=self.framing)

    def for_format(self, name: OutputFormat | None, given: Collection[str]) -> Task:
        if name != "megatron":
            return self
        for each in *_PACKING_FLAGS, *["framing"] * (self.framing == "record"):
            if each in given:
                raise UsageError(f"Megatron packs whole articles for itself. Leave --{each} out.")
        return replace(self, is_for_megatron=True)

    def steps(self, assets: staged.Assets) -> list[Transform]:
        layout, compat, (framing, packing) = self.layout, self.layout.compat, self._arrangement
        return [
            *self.curating.steps(self.loaded, assets),
            *self.tokenizing.steps(assets),
            t.HoldOut(layout.validation_fraction),
            *self.curating.folding(self.loaded, assets),
            t.CutSentences(compat=compat),
            t.GroupArticles(layout.articles_per_paragraph),
            t.Tokenize(assets.tokenizer, compat=compat),
            t.FrameArticles()
            if self.is_for_megatron
            else t.Pack(layout.sequence_length, compat=compat, packing=packing, framing=framing),
        ]

    def reader(self, reading: InputOptions) -> readers.Reader:
        return self.curating.reader(reading, keep_empty=bool(self.layout.compat))

    def load(self) -> staged.Loaded:
        tokenizer = self.tokenizing.load(compat=self.layout.compat)
        return staged.Loaded(tokenizer, criteria=self.curating.load())

    def plan(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> planning.InputPlan:
        """A unit's last record is part empty, so a unit must hold some hundreds to pad under 1%."""
        plan = super().plan(reading, writing, output)
        least = _UNIT_BYTES_PER_POSITION * self.layout.sequence_length
        are_small = plan.size < least * plan.unit_count and not writing.num_shards
        if are_small and self._fills_records:
            return planning.plan_files(plan.listing, plan.reader, None, least)
        return plan

    @property
    def record_shape(self) -> dict[str, Any]:
        if self.is_for_megatron:
            return {"output_format": "megatron"}
        shape = self.layout.record_shape | {"framing": self._arrangement[0]}
        return {"output_format": "not megatron"} | shape

    @property
    def _arrangement(self) -> tuple[Framing, Packing]:
        tokenizer = self.loaded.tokenizer
        is_like_bert = not tokenizer or tokenizer.is_word_piece
        return with_defaults(self.framing, self.layout.packing, is_like_bert=is_like_bert)

    @property
    def _fills_records(self) -> bool:
        is_packed_fully = self._arrangement in (("article", "stream"), ("article", "dense"))
        return is_packed_fully and not self.is_for_megatron


@dataclass(frozen=True, kw_only=True)
class Unilm(Task):
    """sequence-to-sequence language model"""

    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    curating: Curating = group(Curating)
    layout: Layout = group(Layout)

    def __post_init__(self) -> None:
        check_packing(self.layout.packing, unilm=True, compat=None)

    def steps(self, assets: staged.Assets) -> list[Transform]:
        layout, compat = self.layout, self.layout.compat
        return [
            *self.curating.steps(self.loaded, assets),
            *self.tokenizing.steps(assets),
            t.HoldOut(layout.validation_fraction),
            *self.curating.folding(self.loaded, assets),
            t.CutSentences(compat=compat),
            t.GroupArticles(layout.articles_per_paragraph),
            t.Tokenize(assets.tokenizer, compat=compat),
            t.Pack(layout.sequence_length, compat=compat, unilm=True),
        ]

    @property
    def record_shape(self) -> dict[str, Any]:
        return self.layout.record_shape

    def reader(self, reading: InputOptions) -> readers.Reader:
        return self.curating.reader(reading, keep_empty=bool(self.layout.compat))

    def load(self) -> staged.Loaded:
        tokenizer = self.tokenizing.load(compat=self.layout.compat)
        return staged.Loaded(tokenizer, criteria=self.curating.load())
