"""`corpusmill build dialogue`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from etils import epy

from corpusmill.flags import check_range, flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_sequence_length
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat
from pipeline.tasks.groups import Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.building import assets as staged
    from corpusmill.tasks.dialogue import reader as dialogues
    from corpusmill.tasks.dialogue import records
    from pipeline.stages import make_records

if TYPE_CHECKING:
    from transforms.step import Transform


@dataclass(frozen=True, kw_only=True)
class Dialogue(Task):
    """dialogues, round by round, which the loaders mask"""

    default_text_field: ClassVar[str] = "messages"
    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("ragged")
    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    max_rounds: int = flag(16, "rounds of a dialogue to keep, from its first")
    sequence_length: int = flag(512, "most positions in a round; a longer one keeps its end")

    def __post_init__(self) -> None:
        check_range("max_rounds", self.max_rounds, 1)
        check_sequence_length(self.sequence_length)

    def steps(self, assets: staged.Assets) -> list[Transform]:
        maker = records.DialogueRecords, assets.tokenizer, assets.units, self.sequence_length
        return [
            *self.tokenizing.steps(assets),
            make_records.MakeRecords(*maker, settings={"task": "dialogue", **self.settings}),
        ]

    def reader(self, reading: InputOptions) -> dialogues.DialogueReader:
        return dialogues.DialogueReader(reading, self.max_rounds)

    def load(self) -> staged.Loaded:
        return staged.Loaded(self.tokenizing.load(for_masks=True))
