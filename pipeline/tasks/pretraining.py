"""The main job: roberta, gpt and unilm."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from corpusmill.errors import UsageError
from corpusmill.settings import (
    DEFAULT_PASSES,
    MAX_PASSES,
    Compat,
    InputOptions,
    Masking,
    MaskPolicy,
    check_range,
    check_sequence_length,
    check_validation_fraction,
    flag,
)
from pipeline.tasks.tokenizing import TokenizingTask

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.readers import Reader
    from corpusmill.tokens.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Gpt(TokenizingTask):
    """left-to-right language model"""

    sequence_length: int = flag(512, "positions in a record")
    articles_per_paragraph: int = flag(10, "consecutive articles that are packed together")
    validation_fraction: float = flag(0.0, "share of the articles to hold out for validation")
    compat: Compat | None = flag(None, "give the records of bert4keras's pretraining script")

    def __post_init__(self) -> None:
        check_sequence_length(self.sequence_length)
        check_range("articles_per_paragraph", self.articles_per_paragraph, 1)
        check_validation_fraction(self.validation_fraction)

    @property
    def forced_case(self) -> bool | None:
        return True if self.compat and self.lower_case is None else self.lower_case

    def check_tokenizer(self, tokenizer: Tokenizer) -> None:
        if self.compat:
            tokenizer.require_word_piece()

    def reader(self, reading: InputOptions) -> Reader:
        from corpusmill.reading.readers import ArticleReader

        return ArticleReader(reading, keep_empty=self.compat is not None)

    def records(self, rows: Any, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_segmenter, staged_tokenizer
        from transforms import CutSentences, GroupArticles, HoldOut, Pack, Tokenize

        segmenter = staged_segmenter(staging) if isinstance(self, Roberta) else None
        return (
            rows
            | HoldOut(self.validation_fraction)
            | CutSentences(compat=self.compat)
            | GroupArticles(self.articles_per_paragraph)
            | Tokenize(staged_tokenizer(staging), segmenter, compat=self.compat)
            | Pack(self.sequence_length, unilm=isinstance(self, Unilm), compat=self.compat)
        )


class Unilm(Gpt):
    """sequence-to-sequence language model"""


@dataclass(frozen=True, kw_only=True)
class Roberta(Gpt):
    """masked language model, with whole-word masks"""

    mask_rate: float = flag(MaskPolicy.mask_rate, "probability that a word is masked")
    masking: Masking = flag("static", "dynamic: store one copy, and mask anew at each epoch")
    dupe_factor: int | None = flag(
        None, f"passes: copies of the corpus, each with its own masks (default: {DEFAULT_PASSES})"
    )
    user_dict: str | None = flag(None, "words to keep whole, in jieba's format", is_path=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        MaskPolicy(mask_rate=self.mask_rate)
        if self.dupe_factor is not None:
            check_range("dupe_factor", self.dupe_factor, 1, MAX_PASSES)
        if self.masking == "dynamic" and self.dupe_factor not in (None, 1):
            raise UsageError("--masking dynamic stores one copy. Leave --dupe_factor out.")

    @property
    def passes(self) -> int:
        return 1 if self.masking == "dynamic" else self.dupe_factor or DEFAULT_PASSES

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"dupe_factor": self.passes}

    def check_tokenizer(self, tokenizer: Tokenizer) -> None:
        tokenizer.require_mask_id()
        super().check_tokenizer(tokenizer)

    def briefing(self) -> Briefing:
        from corpusmill.words.segmenter import Segmenter

        return replace(super().briefing(), segmenter=Segmenter(self.user_dict))

    def records(self, rows: Any, staging: Staging) -> Any:
        from transforms import MarkWords, MaskWholeWords

        records = super().records(rows, staging)
        policy = MaskPolicy(mask_rate=self.mask_rate, compat=self.compat)
        if self.masking == "dynamic":
            return records | MarkWords(policy)
        return records | MaskWholeWords(policy, passes=self.passes, seed=self.seed)
