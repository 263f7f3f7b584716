"""`corpusmill build chat`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.input_file import OwnOutput
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_sequence_length
from corpusmill.settings import Settings
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.hold_out import HoldOut
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.reading import input_plan
    from corpusmill.tasks.chat import model, records
    from corpusmill.tasks.chat import reader as conversations
    from corpusmill.tokens import tokenizer as tokenizers


@dataclass(frozen=True, kw_only=True)
class Chat(Task):
    """conversations for fine-tuning, with labels by the model's own template"""

    default_text_field: ClassVar[str] = "messages"
    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    chat_template: str | None = flag(None, "a Jinja file (default: the model's own)", is_path=True)
    train_on: Literal["all", "last"] = flag("all", "which replies of a conversation have labels")
    no_split: bool = flag(False, "one sample a conversation, even if the template rewrites turns")
    sequence_length: int = flag(4096, "positions in a record")
    packing: Literal["dense", "none"] = flag("dense", "none: one sample a record")
    hold_out: HoldOut = group(HoldOut)

    def check(self) -> None:
        check_sequence_length(self.sequence_length)
        if self.tokenizing.is_counted:
            raise UsageError(
                "chat needs the model's tokenizer. Pass --vocab with its name or folder."
            )

    def own_steps(self) -> list[Step]:
        make_records = records.ChatRecords(
            sequence_length=self.sequence_length,
            packing=self.packing,
            train_on=self.train_on,
            no_split=self.no_split,
            needs=(self.tokenizing, self._model),
        )
        folding = self.folding(self.tokenizing)
        return [self.tokenizing, self._model, self.hold_out, *folding, make_records]

    def reader(self, reading: InputOptions) -> conversations.ChatReader:
        return conversations.ChatReader(reading)

    def plan_input(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> input_plan.InputPlan:
        input = super().plan_input(reading, writing, output)
        return self.in_units_that_fill(input, writing, self.sequence_length)

    @property
    def tokenizer(self) -> tokenizers.Tokenizer | None:
        plain = self.tokenizing.tokenizer
        return plain and model.as_saved(plain, self._model.loaded)

    @property
    def expected(self) -> Settings:
        return super().expected.noting(framing="article")

    @cached_property
    def _model(self) -> model.LoadChatModel:
        return model.LoadChatModel(self.tokenizing, self.chat_template)
