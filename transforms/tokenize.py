"""Text to token ids and words."""

from collections.abc import Iterator

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.dataset.briefing import Staged
from corpusmill.errors import UsageError
from corpusmill.settings import Compat, check_choice
from corpusmill.text.paragraphs import Paragraphs
from corpusmill.tokens.encoder import Encoder, Tokens
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter
from transforms.step import Collection, Transform


class Tokenize(Transform):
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
        self._encode = _Encode(tokenizer, segmenter, compat, segmented)

    def expand(self, paragraphs: Collection) -> Collection:
        return paragraphs | beam.ParDo(self._encode)


class _Encode(beam.DoFn):
    def __init__(
        self,
        tokenizer: Tokenizer | Staged[Tokenizer],
        segmenter: Segmenter | Staged[Segmenter] | None,
        compat: Compat | None,
        segmented: bool,
    ) -> None:
        self._segmented = segmented
        self._tokenizer, self._segmenter, self._compat = tokenizer, segmenter, compat
        self._encoder: Encoder | None = None

    def _load(self) -> Encoder:
        """Not in setup: a runner may call that before the vocabulary has been counted."""
        tokenizer, segmenter = self._tokenizer, self._segmenter
        tokenizer = tokenizer.load() if isinstance(tokenizer, Staged) else tokenizer
        segmenter = segmenter.load() if isinstance(segmenter, Staged) else segmenter
        self._settings = {
            **tokenizer.settings,
            "segmenter": "spaces" if self._segmented else segmenter and "jieba",
            "user_dict_sha256": segmenter and segmenter.user_dict_sha256,
        }
        return Encoder(tokenizer, segmenter, self._compat, self._segmented)

    def process(self, batch: Batch[Paragraphs]) -> Iterator[Batch[Tokens]]:
        self._encoder = self._encoder or self._load()
        tokens = self._encoder.encode(batch.data)
        batch = batch.noting(**self._settings).tallying(tokens.tallies())
        yield batch.holding(tokens, tokens.counts())
