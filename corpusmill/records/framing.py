"""Article framing: special tokens mark where articles start and end, and nothing marks a record."""

from dataclasses import replace

import numpy as np

from corpusmill.arrays import BoolArray, IdArray, IntArray, Ragged
from corpusmill.kernel import kernel
from corpusmill.tokens.encoder import Tokens


def frame_articles(tokens: Tokens) -> Tokens:
    """Put the tokenizer's start tokens, if it adds any, and its end token around each article.

    They become part of the article's first and last word, so that no packer cuts them off.
    """
    start_ids, bounds = tokens.tokenizer.start_ids, np.unique(tokens.article_bounds)
    added = len(start_ids) + 1
    ids, word_starts = _with_frames(tokens, bounds)
    offsets = tokens.sentence_offsets
    article = bounds.searchsorted(offsets, "right") - 1
    offsets = offsets + added * article + len(start_ids) * (offsets != bounds[article])
    return replace(tokens, ids=ids, word_starts=word_starts, sentence_offsets=offsets)


def framed_sequences(tokens: Tokens) -> Ragged:
    """The same as a row for each article, even for one whose text gave no token."""
    bounds, added = tokens.article_bounds, len(tokens.tokenizer.start_ids) + 1
    return Ragged(_with_frames(tokens, bounds)[0], bounds + added * np.arange(len(bounds)))


def _with_frames(tokens: Tokens, bounds: IntArray) -> tuple[IdArray, BoolArray]:
    start_ids, end_id = tokens.tokenizer.start_ids, tokens.tokenizer.special_ids.sep
    return _framed(tokens.ids, tokens.word_starts, bounds, np.array(start_ids, np.int32), end_id)


@kernel
def _framed(
    ids: IdArray, word_starts: BoolArray, bounds: IntArray, start_ids: IdArray, end_id: int
) -> tuple[IdArray, BoolArray]:
    size = len(ids) + (len(bounds) - 1) * (len(start_ids) + 1)
    framed, starts_word, at = np.empty(size, np.int32), np.zeros(size, np.bool_), 0
    for article in range(len(bounds) - 1):
        first, text = at, at + len(start_ids)
        for step, token in enumerate(start_ids):
            framed[first + step] = token
        for step in range(bounds[article + 1] - bounds[article]):
            source, target = np.uint64(bounds[article] + step), np.uint64(text + step)
            framed[target], starts_word[target] = ids[source], word_starts[source]
        at = text + bounds[article + 1] - bounds[article] + 1
        framed[at - 1], starts_word[text] = end_id, False
        starts_word[first] = True
    return framed, starts_word
