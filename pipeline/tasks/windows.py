"""`corpusmill build windows`, and `corpusmill vocab`, which counts the same kind of vocabulary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import check_range, flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.settings import TokenKind
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from corpusmill.tokens.options import SpecialTokenOptions
from pipeline.tasks.groups import LOWER_CASE
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.building import assets as staged
    from corpusmill.tasks.windows import frequencies, records
    from corpusmill.tasks.windows import reader as lines
    from corpusmill.tokens import vocabulary as vocabularies
    from pipeline.stages import make_records, prepass

if TYPE_CHECKING:
    from corpusmill.reading.input_file import OwnOutput
    from corpusmill.reading.input_plan import InputPlan
    from transforms.step import Transform


@dataclass(frozen=True, kw_only=True)
class Counting:
    """A vocabulary of the input's commonest characters or words."""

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

    def step(self, assets: staged.Assets) -> Transform:
        kind, reserved = self.token or "char", self.reserved_tokens or ()
        return prepass.CountFirst(
            assets.vocabulary,
            count=partial(frequencies.count_tokens, kind=kind),
            add=frequencies.add_frequencies,
            conclude=partial(frequencies.ranked, kind, reserved, self.min_freq, self.max_size),
        )


@dataclass(frozen=True, kw_only=True)
class CountVocab(Task):
    """count a vocabulary of characters or words"""

    input: list[str] = input_flag()
    counting: Counting = group(Counting)

    def steps(self, assets: staged.Assets) -> list[Transform]:
        settings = {"task": "vocab"}
        return [
            self.counting.step(assets),
            make_records.MakeRecords(records.NoRecords, assets.vocabulary, settings=settings),
        ]

    def reader(self, reading: InputOptions) -> lines.LineReader:
        return lines.LineReader(reading)


@dataclass(frozen=True, kw_only=True)
class Windows(Task):
    """one token stream, which the loaders cut into (x, y) windows"""

    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("ragged")
    input: list[str] = input_flag()
    counting: Counting = group(Counting)
    vocab: str | None = flag(
        None,
        "what `corpusmill vocab` wrote, or a tokenizer (default: count one from the input)",
        is_path=True,
    )
    lower_case: bool | None = flag(None, f"for a tokenizer: {LOWER_CASE}")
    max_tokens: int | None = flag(None, "keep only this many tokens, from the start")

    def __post_init__(self) -> None:
        counting = self.counting
        if self.max_tokens is not None:
            check_range("max_tokens", self.max_tokens, 2)
        if self.vocab and (counting.min_freq > 1 or counting.max_size or counting.reserved_tokens):
            raise UsageError(
                "--min_freq, --max_size and --reserved_tokens shape a vocabulary that is counted. "
                "Leave them out, or --vocab."
            )
        if self.lower_case and not self.vocab:
            raise UsageError("a vocabulary is counted in the text's case. Leave --lower_case out.")

    def steps(self, assets: staged.Assets) -> list[Transform]:
        limit = self.max_tokens
        maker = records.StreamRecords, assets.vocabulary, limit, assets.facts if limit else None
        return [
            *([] if self.vocab else [self.counting.step(assets)]),
            *([self._count_tokens_before_each_unit(assets)] if limit else []),
            make_records.MakeRecords(*maker, settings={"task": "windows", **self.settings}),
        ]

    def for_sample(self) -> Task:
        return replace(self, max_tokens=None)

    def _count_tokens_before_each_unit(self, assets: staged.Assets) -> Transform:
        tokens = assets.vocabulary if self.vocab else self.counting.token or "char"
        return prepass.CountFirst(
            assets.facts,
            count=staged.Deferred(records.TokenCounter, tokens),
            add=records.add_counts,
            conclude=records.tokens_before,
        )

    def reader(self, reading: InputOptions) -> lines.LineReader:
        return lines.LineReader(reading)

    def plan(self, reading: InputOptions, writing: OutputOptions, output: OwnOutput) -> InputPlan:
        if writing.shuffle == "global":
            raise UsageError(
                "the stream must keep its order, and the loaders shuffle. Drop --shuffle."
            )
        return super().plan(reading, writing, output)

    def load(self) -> staged.Loaded:
        if not self.vocab:
            return staged.Loaded()
        given = vocabularies.load_vocabulary(self.vocab, self.lower_case, SpecialTokenOptions())
        if (kind := self.counting.token) not in (None, given.settings.get("token")):
            raise UsageError(f"{self.vocab} has no {kind} tokens. Leave --token out.")
        return staged.Loaded(given)
