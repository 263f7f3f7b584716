"""Text to token ids and words."""

from collections.abc import Iterator

from corpusmill.batch import Batch
from corpusmill.building.assets import Deferred, Staged
from corpusmill.errors import UsageError
from corpusmill.flags import check_choice
from corpusmill.settings import Compat
from corpusmill.text.paragraphs import Paragraphs
from corpusmill.tokens.encoder import Encoder, Tokens
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter
from transforms.step import Step


class Tokenize(Step):
    """Tokenizes paragraphs. Words are the segmenter's, or without one, the tokenizer's own.

    If the text is `segmented`, white space parts them instead.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | Staged[Tokenizer],
        segmenter: Segmenter | Staged[Segmenter] | None = None,
        *,
        compat: Compat | None = None,
        segmented: bool = False,
    ) -> None:
        super().__init__()
        check_choice("compat", compat, Compat)
        if segmented and (segmenter or compat):
            raise UsageError("segmented text has its words. Leave the segmenter and compat out.")
        self._encode = Deferred(_Encode, tokenizer, segmenter, compat, segmented)

    def _process(self, batch: Batch[Paragraphs]) -> Iterator[Batch[Tokens]]:
        yield self._encode(batch)


class _Encode:
    def __init__(
        self, tokenizer: Tokenizer, segmenter: Segmenter | None, compat: Compat | None, spaced: bool
    ) -> None:
        self._encoder = Encoder(tokenizer, segmenter, compat, spaced)
        self._settings = {
            **tokenizer.settings,
            "segmenter": "spaces" if spaced else segmenter and "jieba",
            "user_dict_sha256": segmenter and segmenter.user_dict_sha256,
        }

    def __call__(self, batch: Batch[Paragraphs]) -> Batch[Tokens]:
        tokens = self._encoder.encode(batch.data)
        batch = batch.noting(**self._settings).with_histograms(tokens.histograms())
        return batch.holding(tokens, tokens.counts())
