"""Text to token ids and words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.settings import Compat
from corpusmill.steps.step import Step
from corpusmill.text.sentences import Paragraphs
from corpusmill.tokens.bert4keras import bert4keras_encoder
from corpusmill.tokens.encoder import Encoder, Tokens
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter, segmenter_from_text, segmenter_to_text


@dataclass(frozen=True, kw_only=True)
class Tokenize(Step):
    """Tokenizes paragraphs. Words are jieba's, the tokenizer's own, or parted by white space."""

    compat: Compat | None = None
    uses_jieba: bool = False
    user_dict: Sequence[str] | None = None
    segmented: bool = False
    finds_cuts: bool = (
        True  # the sentences and words among the tokens, for a packer that cuts there
    )

    to_text = staticmethod(segmenter_to_text)
    from_text = staticmethod(segmenter_from_text)

    def check(self) -> None:
        if self.segmented and (self.uses_jieba or self.compat):
            raise UsageError("segmented text has its words. Leave the segmenter and compat out.")

    def load(self) -> Segmenter | None:
        return Segmenter(self.user_dict) if self.uses_jieba else None

    def contents(self) -> dict[str, Any]:
        return {"user_dict": self.loaded and self.loaded.user_dict_sha256}

    def prepare(
        self, segmenter: Segmenter | None, tokenizer: Tokenizer
    ) -> tuple[Encoder, dict[str, Any]]:
        if self.compat:
            encoder = bert4keras_encoder(tokenizer, segmenter)
        else:
            encoder = Encoder(tokenizer, segmenter, segmented=self.segmented)
        return encoder, {
            **tokenizer.settings,
            "segmenter": "spaces" if self.segmented else segmenter and "jieba",
            "user_dict_sha256": segmenter and segmenter.user_dict_sha256,
        }

    def process(
        self, batch: Batch[Paragraphs], prepared: tuple[Encoder, dict[str, Any]]
    ) -> Batch[Tokens]:
        encoder, settings = prepared
        tokens = (encoder.encode if self.finds_cuts else encoder.encode_whole)(batch.data)
        batch = batch.noting(**settings).with_histograms(tokens.histograms())
        return batch.holding(tokens, tokens.counts())
