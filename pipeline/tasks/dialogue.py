"""`corpusmill build dialogue`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from etils import epy

from corpusmill.flags import flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_sequence_length
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.steps import read
    from corpusmill.tasks.dialogue import reader as dialogues
    from corpusmill.tasks.dialogue import records


@dataclass(frozen=True, kw_only=True)
class Dialogue(Task):
    """dialogues, round by round, which the loaders mask"""

    default_text_field: ClassVar[str] = "messages"
    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("ragged")
    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    max_rounds: int = flag(16, "rounds of a dialogue to keep, from its first", within=(1,))
    sequence_length: int = flag(512, "most positions in a round; a longer one keeps its end")

    def check(self) -> None:
        check_sequence_length(self.sequence_length)

    def own_steps(self) -> list[Step]:
        vocabulary = replace(self.tokenizing, for_masks=True)
        new_maker = partial(records.DialogueRecords, length=self.sequence_length)
        make_records = self.records("dialogue", new_maker, vocabulary, read.Units())
        return [vocabulary, *self.folding(vocabulary), make_records]

    def reader(self, reading: InputOptions) -> dialogues.DialogueReader:
        return dialogues.DialogueReader(reading, self.max_rounds)
