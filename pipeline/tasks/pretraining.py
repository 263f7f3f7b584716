"""What roberta, gpt and unilm share: all the way from articles to tokens."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

from etils import epy

from corpusmill.flags import check_range, flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_packing, check_sequence_length
from corpusmill.settings import Compat, Framing, Packing
from corpusmill.shards import DEFAULT, spec_of
from corpusmill.steps.hold_out import HoldOut
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    from corpusmill.reading import readers
    from corpusmill.steps import pack, paragraphs, sentences, tokenize
    from corpusmill.tokens import bert4keras


@dataclass(frozen=True, kw_only=True)
class Pretraining(Task):
    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    hold_out: HoldOut = group(HoldOut)
    sequence_length: int = flag(512, "positions in a record")
    articles_per_paragraph: int = flag(10, "consecutive articles that are packed together")
    packing: Packing | None = flag(
        None,
        "greedy: whole sentences in order; dense: best fit; stream (gpt): fill every record; none "
        "(gpt): one article a record (default: stream if framed by article, and otherwise greedy)",
    )
    compat: Compat | None = flag(None, "give the records of bert4keras's pretraining script")

    def check(self) -> None:
        check_packing(self.packing, unilm=False, compat=self.compat)
        check_sequence_length(self.sequence_length)
        check_range("articles_per_paragraph", self.articles_per_paragraph, 1)

    def own_steps(self) -> list[Step]:
        if self.compat and self.vocabulary.tokenizer:
            bert4keras.require_word_piece(self.vocabulary.tokenizer)
        return [
            self.vocabulary,
            self.hold_out,
            # Only now, so that the tokenizer has no say in what is kept or held out.
            *self.folding(self.vocabulary),
            sentences.CutSentences(compat=self.compat),
            paragraphs.GroupArticles(self.articles_per_paragraph, not self.takes_any_batches),
            self.tokenize_step(),
            *self.record_steps(),
        ]

    @abstractmethod
    def record_steps(self) -> list[Step]:
        """From tokens to records."""

    @property
    def cuts_anywhere(self) -> bool:
        """Whether its records depend on the articles' ids alone, and on no sentence or word."""
        return False

    @property
    def takes_any_batches(self) -> bool:
        return self.cuts_anywhere and not spec_of(self.output_format or DEFAULT).depends_on_batches

    @cached_property
    def vocabulary(self) -> Tokenizing:
        is_lower_case = self.compat and self.tokenizing.lower_case is None
        return replace(self.tokenizing, lower_case=True) if is_lower_case else self.tokenizing

    def tokenize_step(self) -> tokenize.Tokenize:
        finds_cuts = not self.cuts_anywhere
        return tokenize.Tokenize(
            compat=self.compat, finds_cuts=finds_cuts, needs=(self.vocabulary,)
        )

    def pack_step(self, *, unilm: bool = False, framing: Framing | None = None) -> pack.Pack:
        length, packing = self.sequence_length, self.packing
        return pack.Pack(length, unilm=unilm, compat=self.compat, packing=packing, framing=framing)

    def reader(self, reading: InputOptions) -> readers.Reader:
        return readers.ArticleReader(
            reading, keep_empty=bool(self.compat), large_batches=self.takes_any_batches
        )
