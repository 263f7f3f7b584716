"""`corpusmill build roberta`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from corpusmill.errors import UsageError
from corpusmill.settings import (
    DEFAULT_PASSES,
    MAX_PASSES,
    MAX_SEQUENCE_LENGTH,
    InputOptions,
    Masking,
    MaskPolicy,
    MaskUnit,
    Pairs,
    RecordFormat,
    check_range,
    flag,
)
from pipeline.tasks.pretraining import Pretraining

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.readers import Reader
    from corpusmill.tokens.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Roberta(Pretraining):
    """masked language model, with whole-word masks"""

    mask_rate: float = flag(MaskPolicy.mask_rate, "probability that a word is masked")
    mask_unit: MaskUnit = flag(MaskPolicy.mask_unit, "ngram: spans of one to four words")
    mask_split: str = flag(MaskPolicy.mask_split, "per cent shown as [MASK], unchanged, random")
    max_predictions: int | None = flag(None, "most masked tokens in a record, in whole words")
    masking: Masking = flag("static", "dynamic: store one copy, and mask anew at each epoch")
    dupe_factor: int | None = flag(
        None, f"passes: copies of the corpus, each with its own masks (default: {DEFAULT_PASSES})"
    )
    user_dict: str | None = flag(None, "words to keep whole, in jieba's format", is_path=True)
    segmented: bool = flag(False, "the text has its words: between spaces, or as a list")
    record_format: RecordFormat = flag("bert4keras", "bert: what Google's trainer reads")
    pairs: Pairs = flag("none", "with --record_format bert: next sentence, or sentence order")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dupe_factor is not None:
            check_range("dupe_factor", self.dupe_factor, 1, MAX_PASSES)
        if self.pairs != "none":
            check_range("sequence_length", self.sequence_length, 5, MAX_SEQUENCE_LENGTH)
        check_range("max_predictions", self.policy.max_predictions or 1, 1, self.sequence_length)
        is_dynamic, is_bert = self.masking == "dynamic", self.record_format == "bert"
        for is_wrong, message in [
            (
                is_dynamic and self.dupe_factor not in (None, 1),
                "--masking dynamic stores one copy. Leave --dupe_factor out.",
            ),
            (self.packing == "stream", "--packing stream would cut words in two. Use dense."),
            (is_bert and is_dynamic, "Google's trainer needs stored masks. Leave --masking out."),
            (
                is_bert and self.packing == "dense",
                "Google's trainer cannot keep articles apart. Leave --packing out.",
            ),
            (self.pairs != "none" and not is_bert, "--pairs needs --record_format bert."),
            (
                self.compat and (self.segmented or self.pairs != "none"),
                "--compat has its script's words and packing. Leave it out.",
            ),
            (
                self.user_dict and not self._uses_jieba,
                "--user_dict is for jieba's words, which these flags do not use.",
            ),
        ]:
            if is_wrong:
                raise UsageError(message)

    @property
    def policy(self) -> MaskPolicy:
        policy = MaskPolicy.from_settings(vars(self))
        if self.record_format == "bert" and self.max_predictions is None:  # it needs a width
            return replace(policy, max_predictions=math.ceil(self.mask_rate * self.sequence_length))
        return policy

    @property
    def passes(self) -> int:
        return 1 if self.masking == "dynamic" else self.dupe_factor or DEFAULT_PASSES

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"dupe_factor": self.passes}

    @property
    def _uses_jieba(self) -> bool:
        return bool(self.compat) or not (self.segmented or self.mask_unit == "token")

    def reader(self, reading: InputOptions) -> Reader:
        from corpusmill.reading.readers import ArticleReader

        return ArticleReader(reading, separator=" ") if self.segmented else super().reader(reading)

    def check_tokenizer(self, tokenizer: Tokenizer) -> None:
        tokenizer.require_mask_id()
        super().check_tokenizer(tokenizer)

    def briefing(self) -> Briefing:
        from corpusmill.words.segmenter import Segmenter

        return replace(super().briefing(), segmenter=Segmenter(self.user_dict))

    def tokenize_step(self, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_segmenter, staged_tokenizer
        from transforms import Tokenize

        segmenter = staged_segmenter(staging) if self._uses_jieba else None
        return Tokenize(
            staged_tokenizer(staging), segmenter, compat=self.compat, segmented=self.segmented
        )

    def pack_step(self) -> Any:
        from transforms import MakePairs

        if self.pairs == "none":
            return super().pack_step()
        return MakePairs(self.pairs, self.sequence_length, passes=self.passes, seed=self.seed)

    def records(self, rows: Any, staging: Staging) -> Any:
        from transforms import FormatForBert, MarkWords, MaskWholeWords

        records = super().records(rows, staging)
        if self.masking == "dynamic":
            return records | MarkWords(self.policy)
        records |= MaskWholeWords(self.policy, passes=self.passes, seed=self.seed)
        return records | FormatForBert() if self.record_format == "bert" else records
