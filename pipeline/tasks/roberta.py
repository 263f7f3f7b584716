"""`corpusmill build roberta`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.flags import check_range, flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MAX_SEQUENCE_LENGTH, MaskPolicy
from corpusmill.settings import Masking, Pairs, RecordFormat
from pipeline.tasks.curating import Curating
from pipeline.tasks.groups import Layout, Tokenizing
from pipeline.tasks.task import Task, input_flag

with epy.lazy_imports():
    import transforms as t
    from corpusmill.building import assets as staged
    from corpusmill.reading import readers
    from corpusmill.words import segmenter as words

if TYPE_CHECKING:
    from transforms.step import Transform


@dataclass(frozen=True, kw_only=True)
class Roberta(Task):
    """masked language model, with whole-word masks"""

    input: list[str] = input_flag()
    tokenizing: Tokenizing = group(Tokenizing)
    curating: Curating = group(Curating)
    layout: Layout = group(Layout)
    masks: MaskPolicy = group(MaskPolicy)
    masking: Masking = flag("static", "dynamic: store one copy, and mask anew at each epoch")
    dupe_factor: int | None = flag(
        None, f"passes: copies of the corpus, each with its own masks (default: {DEFAULT_PASSES})"
    )
    user_dict: list[str] | None = flag(None, "words to keep whole, in jieba's format", is_path=True)
    segmented: bool = flag(False, "the text has its words: between spaces, or as a list")
    record_format: RecordFormat = flag("bert4keras", "bert: what Google's trainer reads")
    pairs: Pairs = flag("none", "with --record_format bert: next sentence, or sentence order")

    def steps(self, assets: staged.Assets) -> list[Transform]:
        layout, compat, length = self.layout, self.layout.compat, self.layout.sequence_length
        segmenter = assets.segmenter if self._uses_jieba else None
        return [
            *self.curating.steps(self.loaded, assets),
            *self.tokenizing.steps(assets),
            t.HoldOut(layout.validation_fraction),
            *self.curating.folding(self.loaded, assets),
            t.CutSentences(compat=compat),
            t.GroupArticles(layout.articles_per_paragraph),
            t.Tokenize(assets.tokenizer, segmenter, compat=compat, segmented=self.segmented),
            t.Pack(length, compat=compat, packing=layout.packing, framing="record")
            if self.pairs == "none"
            else t.MakePairs(self.pairs, length, passes=self.passes, seed=self.seed),
            t.MaskWholeWords(self._policy, passes=self.passes, seed=self.seed)
            if self.masking == "static"
            else t.MarkWords(self._policy),
            *([t.FormatForBert()] if self.record_format == "bert" else []),
        ]

    def reader(self, reading: InputOptions) -> readers.Reader:
        if self.segmented:
            return self.curating.reader(reading, separator=" ")
        return self.curating.reader(reading, keep_empty=bool(self.layout.compat))

    def load(self) -> staged.Loaded:
        tokenizer = self.tokenizing.load(for_masks=True, compat=self.layout.compat)
        return staged.Loaded(tokenizer, words.Segmenter(self.user_dict), self.curating.load())

    @property
    def passes(self) -> int:
        return 1 if self.masking == "dynamic" else self.dupe_factor or DEFAULT_PASSES

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"dupe_factor": self.passes}

    @property
    def record_shape(self) -> dict[str, Any]:
        shape = {"masking": self.masking, "record_format": self.record_format, "pairs": self.pairs}
        width = self._policy.max_predictions if self.record_format == "bert" else None
        return self.layout.record_shape | shape | {"max_predictions": width}

    @property
    def _policy(self) -> MaskPolicy:
        if self.record_format == "bert" and self.masks.max_predictions is None:  # it needs a width
            width = math.ceil(self.masks.mask_rate * self.layout.sequence_length)
            return replace(self.masks, max_predictions=width)
        return self.masks

    @property
    def _uses_jieba(self) -> bool:
        return bool(self.layout.compat) or not (self.segmented or self.masks.mask_unit == "token")

    def __post_init__(self) -> None:
        length, packing = self.layout.sequence_length, self.layout.packing
        if self.dupe_factor is not None:
            check_range("dupe_factor", self.dupe_factor, 1, MAX_PASSES)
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
        if self.layout.compat and (self.segmented or self.pairs != "none"):
            raise UsageError("--compat has its script's words and packing. Leave it out.")
        if self.user_dict and not self._uses_jieba:
            raise UsageError("--user_dict is for jieba's words, which these flags do not use.")
