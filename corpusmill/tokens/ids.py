"""Texts to ids with either kind of vocabulary, for tasks that need no sentences or words."""

import numpy as np

from corpusmill.arrays import Ragged
from corpusmill.batch import Batch, Data
from corpusmill.tallies import UNKNOWN_CHARACTERS
from corpusmill.text.articles import Articles
from corpusmill.text.paragraphs import Paragraphs
from corpusmill.text.sentences import Sentences
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.splitting import distinct, split_tokens
from corpusmill.tokens.vocabulary import Counted, Vocabulary


class IdEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._settings = vocabulary.settings
        self._encoder = vocabulary if isinstance(vocabulary, Counted) else Encoder(vocabulary)

    def encode(self, batch: Batch[Data], texts: Articles) -> tuple[Batch[Data], Ragged]:
        """The batch with the tokens counted, and each text's ids."""
        batch = batch.noting(**self._settings)
        if isinstance(self._encoder, Encoder):
            whole = Paragraphs(Sentences(texts, texts.offsets), np.array([0, len(texts)]))
            tokens = self._encoder.encode(whole)
            batch = batch.tallying({UNKNOWN_CHARACTERS: tokens.unknown_characters})
            return batch.counting(tokens.counts()), Ragged(tokens.ids, tokens.sentence_offsets)
        vocab = self._encoder.vocab
        pieces, offsets = split_tokens(texts, vocab.token)
        found, indexes = distinct(pieces)
        ids = np.array(vocab[found], np.int32)[indexes]
        counts = {"tokens": len(ids), "unknown_tokens": int(np.count_nonzero(ids == vocab.unk))}
        return batch.counting(counts), Ragged(ids, offsets)
