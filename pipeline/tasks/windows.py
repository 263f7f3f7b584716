"""`corpusmill build windows`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from corpusmill.errors import UsageError
from corpusmill.settings import InputOptions, OutputOptions, SpecialTokenOptions, check_range, flag
from pipeline.tasks.task import LOWER_CASE
from pipeline.tasks.vocab import CountVocab

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.plan import Plan
    from corpusmill.storage import Location


@dataclass(frozen=True, kw_only=True)
class Windows(CountVocab):
    """one token stream, which the loaders cut into (x, y) windows"""

    vocab: str | None = flag(
        None,
        "what `corpusmill vocab` wrote, or a tokenizer (default: count one from the input)",
        is_path=True,
    )
    lower_case: bool | None = flag(None, f"for a tokenizer: {LOWER_CASE}")
    max_tokens: int | None = flag(None, "keep only this many tokens, from the start")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_tokens is not None:
            check_range("max_tokens", self.max_tokens, 2)
        if self.vocab and (self.min_freq > 1 or self.max_size or self.reserved_tokens):
            raise UsageError(
                "--min_freq, --max_size and --reserved_tokens shape a vocabulary that is counted. "
                "Leave them out, or --vocab."
            )
        if self.lower_case and not self.vocab:
            raise UsageError("a vocabulary is counted in the text's case. Leave --lower_case out.")

    def plan(self, reading: InputOptions, writing: OutputOptions, output: Location) -> Plan:
        if writing.shuffle == "global":
            raise UsageError(
                "the stream must keep its order, and the loaders shuffle. Drop --shuffle."
            )
        return super().plan(reading, writing, output)

    def briefing(self) -> Briefing:
        from corpusmill.dataset.briefing import Briefing
        from corpusmill.tokens.vocabulary import load_vocabulary

        if not self.vocab:
            return Briefing()
        vocabulary = load_vocabulary(self.vocab, self.lower_case, SpecialTokenOptions())
        if self.token not in (None, vocabulary.settings.get("token")):
            raise UsageError(f"{self.vocab} has no {self.token} tokens. Leave --token out.")
        return Briefing(vocabulary)

    def surveys(self, staging: Staging) -> list[Any]:
        from corpusmill.dataset.briefing import staged_facts, staged_vocabulary
        from corpusmill.records.stream import TokenCounter, add_counts, tokens_before
        from transforms.survey import Survey

        surveys = [] if self.vocab else super().surveys(staging)
        if self.max_tokens:
            look = TokenCounter(staged_vocabulary(staging) if self.vocab else self.token or "char")
            target = staged_facts(staging)
            surveys += [Survey(staging, target, look=look, add=add_counts, conclude=tokens_before)]
        return surveys

    def records(self, rows: Any, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_facts, staged_vocabulary
        from corpusmill.records.stream import StreamRecords
        from transforms.make_records import MakeRecords

        def load() -> StreamRecords:
            before = staged_facts(staging).load() if self.max_tokens else None
            return StreamRecords(staged_vocabulary(staging).load(), self.max_tokens, before)

        return rows | MakeRecords(load, task="windows", **self.settings)
