"""Counting a vocabulary: all of `corpusmill vocab`, and a part of `build windows`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from corpusmill.settings import InputOptions, TokenKind, check_range, flag
from pipeline.tasks.task import OneInputTask

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.readers import Reader


@dataclass(frozen=True, kw_only=True)
class CountVocab(OneInputTask):
    """count a vocabulary of characters or words"""

    token: TokenKind | None = flag(
        None, "characters, jieba's words or spaced words (default: char)"
    )
    min_freq: int = flag(1, "keep the tokens that appear at least this often")
    max_size: int | None = flag(None, "most tokens, with <unk> and the reserved ones")
    reserved_tokens: list[str] | None = flag(None, "tokens to put after <unk>, such as '<pad>'")

    def __post_init__(self) -> None:
        check_range("min_freq", self.min_freq, 0)
        if self.max_size is not None:
            check_range("max_size", self.max_size, len({"<unk>", *(self.reserved_tokens or ())}))

    def reader(self, reading: InputOptions) -> Reader:
        from corpusmill.reading.line_reader import LineReader

        return LineReader(reading)

    def briefing(self) -> Briefing:
        from corpusmill.dataset.briefing import Briefing

        return Briefing()

    def surveys(self, staging: Staging) -> list[Any]:
        from corpusmill.dataset.briefing import staged_vocabulary
        from corpusmill.tokens.frequencies import add_frequencies, count_tokens, ranked_vocab
        from corpusmill.tokens.vocabulary import Counted
        from transforms.survey import Survey

        kind = self.token or "char"

        def conclude(found: Any) -> Counted:
            reserved = self.reserved_tokens or ()
            return Counted(ranked_vocab(found, kind, reserved, self.min_freq, self.max_size))

        target, look = staged_vocabulary(staging), partial(count_tokens, kind=kind)
        return [Survey(staging, target, look=look, add=add_frequencies, conclude=conclude)]

    def records(self, rows: Any, staging: Staging) -> Any:
        """None, but the lines still go to the writer, which accounts for them and their rejects."""
        from corpusmill.dataset.briefing import staged_vocabulary
        from corpusmill.records.table import Table
        from transforms.make_records import Maker, MakeRecords

        def load() -> Maker:
            counted = staged_vocabulary(staging).load()
            nothing, settings = Table({}, counted.files), counted.settings
            return lambda batch: iter([batch.holding(nothing).noting(**settings)])

        return rows | MakeRecords(load, task="vocab")
