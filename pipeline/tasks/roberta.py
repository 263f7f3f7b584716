"""`corpusmill build roberta`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import check_range, flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MAX_SEQUENCE_LENGTH, MaskPolicy
from corpusmill.settings import Masking, Pairs, RecordFormat, Settings
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import Tokenizing
from pipeline.tasks.pretraining import Pretraining

with epy.lazy_imports():
    from corpusmill.reading import readers
    from corpusmill.steps import bert_format, mask, tokenize
    from corpusmill.steps import pairs as pairing


@dataclass(frozen=True, kw_only=True)
class Roberta(Pretraining):
    """masked language model, with whole-word masks"""

    masks: MaskPolicy = group(MaskPolicy)
    masking: Masking = flag("static", "dynamic: store one copy, and mask anew at each epoch")
    dupe_factor: int | None = flag(
        None,
        f"passes: copies of the corpus, each with its own masks (default: {DEFAULT_PASSES})",
        within=(1, MAX_PASSES),
    )
    user_dict: list[str] | None = flag(None, "words to keep whole, in jieba's format", is_path=True)
    segmented: bool = flag(False, "the text has its words: between spaces, or as a list")
    record_format: RecordFormat = flag("bert4keras", "bert: what Google's trainer reads")
    pairs: Pairs = flag("none", "with --record_format bert: next sentence, or sentence order")

    @cached_property
    def vocabulary(self) -> Tokenizing:
        return replace(super().vocabulary, for_masks=True)

    def tokenize_step(self) -> tokenize.Tokenize:
        step, jieba = super().tokenize_step(), self._uses_jieba
        return replace(step, uses_jieba=jieba, user_dict=self.user_dict, segmented=self.segmented)

    def record_steps(self) -> list[Step]:
        passes, seed = self._passes, self.seed
        return [
            self.pack_step(framing="record")
            if self.pairs == "none"
            else pairing.MakePairs(self.pairs, self.sequence_length, passes=passes, seed=seed),
            mask.MaskWholeWords(self._policy, passes=passes, seed=seed)
            if self.masking == "static"
            else mask.MarkWords(self._policy),
            *([bert_format.FormatForBert()] if self.record_format == "bert" else []),
        ]

    def reader(self, reading: InputOptions) -> readers.Reader:
        if self.segmented:
            return readers.ArticleReader(reading, separator=" ")
        return super().reader(reading)

    @property
    def changed_flags(self) -> dict[str, Any]:
        return super().changed_flags | {"dupe_factor": self._passes}

    @property
    def expected(self) -> Settings:
        return super().expected.noting(max_predictions=self._policy.max_predictions)

    @property
    def _passes(self) -> int:
        return 1 if self.masking == "dynamic" else self.dupe_factor or DEFAULT_PASSES

    @property
    def _policy(self) -> MaskPolicy:
        if self.record_format == "bert" and self.masks.max_predictions is None:  # it needs a width
            width = math.ceil(self.masks.mask_rate * self.sequence_length)
            return replace(self.masks, max_predictions=width)
        return self.masks

    @property
    def _uses_jieba(self) -> bool:
        return bool(self.compat) or not (self.segmented or self.masks.mask_unit == "token")

    def check(self) -> None:
        super().check()
        length, packing = self.sequence_length, self.packing
        if self.pairs != "none":
            check_range("sequence_length", length, 5, MAX_SEQUENCE_LENGTH)
        check_range("max_predictions", self._policy.max_predictions or 1, 1, length)
        is_dynamic, is_bert = self.masking == "dynamic", self.record_format == "bert"
        if is_dynamic and self.dupe_factor not in (None, 1):
            raise UsageError("--masking dynamic stores one copy. Leave --dupe_factor out.")
        if packing == "stream":
            raise UsageError("--packing stream would cut words in two. Use dense.")
        if packing == "none":
            raise UsageError("--packing none is for gpt. Use dense, which keeps articles apart.")
        if is_bert and is_dynamic:
            raise UsageError("Google's trainer needs stored masks. Leave --masking out.")
        if is_bert and packing == "dense":
            raise UsageError("Google's trainer cannot keep articles apart. Leave --packing out.")
        if self.pairs != "none" and not is_bert:
            raise UsageError("--pairs needs --record_format bert.")
        if self.compat and (self.segmented or self.pairs != "none"):
            raise UsageError("--compat has its script's words and packing. Leave it out.")
        if self.user_dict and not self._uses_jieba:
            raise UsageError("--user_dict is for jieba's words, which these flags do not use.")
