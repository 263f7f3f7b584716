"""`corpusmill build windows`, and `corpusmill vocab`, which counts the same kind of vocabulary."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.input_file import OwnOutput
from corpusmill.reading.options import InputOptions
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import LOWER_CASE, CountTokens, GivenVocabulary, VocabularyStep
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.reading import input_plan
    from corpusmill.tasks.windows import reader as lines
    from corpusmill.tasks.windows import records


@dataclass(frozen=True, kw_only=True)
class CountVocab(Task):
    """count a vocabulary of characters or words"""

    input: list[str] = input_flag()
    counting: CountTokens = group(CountTokens)

    def own_steps(self) -> list[Step]:
        return [self.counting, self.records("vocab", records.NoRecords, self.counting)]

    def reader(self, reading: InputOptions) -> lines.LineReader:
        return lines.LineReader(reading)


@dataclass(frozen=True, kw_only=True)
class Windows(Task):
    """one token stream, which the loaders cut into (x, y) windows"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("ragged")
    input: list[str] = input_flag()
    counting: CountTokens = group(CountTokens)
    vocab: str | None = flag(
        None,
        "what `corpusmill vocab` wrote, or a tokenizer (default: count one from the input)",
        is_path=True,
    )
    lower_case: bool | None = flag(None, f"for a tokenizer: {LOWER_CASE}")
    max_tokens: int | None = flag(None, "keep only this many tokens, from the start", within=(2,))

    def check(self) -> None:
        counting = self.counting
        if self.vocab and (counting.min_freq > 1 or counting.max_size or counting.reserved_tokens):
            raise UsageError(
                "--min_freq, --max_size and --reserved_tokens shape a vocabulary that is counted. "
                "Leave them out, or --vocab."
            )
        if self.lower_case and not self.vocab:
            raise UsageError("a vocabulary is counted in the text's case. Leave --lower_case out.")

    def own_steps(self) -> list[Step]:
        vocabulary: VocabularyStep = self.counting
        if self.vocab:
            vocabulary = GivenVocabulary(self.vocab, self.lower_case, token=self.counting.token)
        room = records.FindRoom(self.max_tokens, vocabulary, self.counting.token or "char")
        make_records = self.records("windows", records.StreamRecords, vocabulary, room)
        return [vocabulary, *self.folding(vocabulary), room, make_records]

    def reader(self, reading: InputOptions) -> lines.LineReader:
        return lines.LineReader(reading)

    def plan_input(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> input_plan.InputPlan:
        if writing.shuffle == "global":
            raise UsageError(
                "the stream must keep its order, and the loaders shuffle. Drop --shuffle."
            )
        return super().plan_input(reading, writing, output)
