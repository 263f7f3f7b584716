"""`corpusmill build gpt`, and `unilm`, whose records keep a position free for the loader."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import flag
from corpusmill.reading.input_file import OwnOutput
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_framing, check_packing
from corpusmill.settings import Framing, Packing, Settings
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from corpusmill.steps.step import Step
from pipeline.tasks.pretraining import Pretraining

with epy.lazy_imports():
    from corpusmill.reading import input_plan
    from corpusmill.steps import frame

_PACKING_FLAGS = "packing", "sequence_length", "articles_per_paragraph", "compat"


@dataclass(frozen=True, kw_only=True)
class Gpt(Pretraining):
    """left-to-right language model"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("fixed", "articles")
    framing: Framing | None = flag(
        None, "what special tokens mark (default: record with WordPiece, and otherwise article)"
    )

    def check(self) -> None:
        super().check()
        check_framing(self.framing, unilm=False, compat=self.compat)
        check_packing(self.packing, unilm=False, compat=None, framing=self.framing)

    def check_given(self, given: Collection[str]) -> None:
        for each in *_PACKING_FLAGS, *["framing"] * (self.framing == "record"):
            if each in given and self._is_for_megatron:
                raise UsageError(f"Megatron packs whole articles for itself. Leave --{each} out.")

    @property
    def cuts_anywhere(self) -> bool:
        is_simple = self._arrangement in (("article", "stream"), ("article", "none"))
        return is_simple or self._is_for_megatron

    def record_steps(self) -> list[Step]:
        if self._is_for_megatron:
            return [frame.FrameArticles()]
        return [self.pack_step(framing=self.framing)]

    def plan_input(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> input_plan.InputPlan:
        input = super().plan_input(reading, writing, output)
        return (
            self.in_units_that_fill(input, writing, self.sequence_length)
            if self._fills_records
            else input
        )

    @property
    def expected(self) -> Settings:
        if self._is_for_megatron:
            return super().expected.noting(output_format="megatron", framing=None)
        return super().expected.noting(framing=self._arrangement[0])

    @property
    def _is_for_megatron(self) -> bool:
        return self.output_format == "megatron"

    @property
    def _arrangement(self) -> tuple[Framing, Packing]:
        tokenizer, pack = self.vocabulary.tokenizer, self.pack_step(framing=self.framing)
        return pack.arrangement(is_word_piece=not tokenizer or tokenizer.is_word_piece)

    @property
    def _fills_records(self) -> bool:
        is_packed_fully = self._arrangement in (("article", "stream"), ("article", "dense"))
        return is_packed_fully and not self._is_for_megatron


@dataclass(frozen=True, kw_only=True)
class Unilm(Pretraining):
    """sequence-to-sequence language model"""

    def check(self) -> None:
        super().check()
        check_packing(self.packing, unilm=True, compat=None)

    def record_steps(self) -> list[Step]:
        return [self.pack_step(unilm=True)]
