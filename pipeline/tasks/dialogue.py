"""`corpusmill build dialogue`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from corpusmill.settings import InputOptions, check_range, check_sequence_length, flag
from pipeline.tasks.tokenizing import TokenizingTask

if TYPE_CHECKING:
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.readers import Reader
    from corpusmill.tokens.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Dialogue(TokenizingTask):
    """dialogues, round by round, which the loaders mask"""

    default_text_field: ClassVar[str] = "messages"
    max_rounds: int = flag(16, "rounds of a dialogue to keep, from its first")
    sequence_length: int = flag(512, "most positions in a round; a longer one keeps its end")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("max_rounds", self.max_rounds, 1)
        check_sequence_length(self.sequence_length)

    def check_tokenizer(self, tokenizer: Tokenizer) -> None:
        tokenizer.require_mask_id()

    def reader(self, reading: InputOptions) -> Reader:
        from corpusmill.reading.dialogue_reader import DialogueReader

        return DialogueReader(reading, self.max_rounds)

    def records(self, rows: Any, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_tokenizer, staged_units
        from corpusmill.records.dialogues import DialogueRecords
        from transforms.make_records import MakeRecords

        def load() -> DialogueRecords:
            tokenizer, units = staged_tokenizer(staging).load(), staged_units(staging).load()
            return DialogueRecords(tokenizer, units, self.sequence_length)

        return rows | MakeRecords(load, task="dialogue", **self.settings)
