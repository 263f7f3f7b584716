"""Records of two segments, `[CLS] A [SEP] B [SEP]`, for next-sentence or sentence-order training.

A record's text is from one article. Negatives come from exchanging segments, so no token is lost.
"""

from collections.abc import Iterator

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.records.features import NEXT_SENTENCE_LABELS, TOKEN_TYPE_IDS
from corpusmill.records.packing import Records, laid_out, place_sentences
from corpusmill.records.permutation import scrambled
from corpusmill.tokens.encoder import Tokens


def _draws(count: int, key: str) -> IntArray:
    return (scrambled(np.arange(count), key) >> 1).astype(np.int64)


class Pairer:
    def __init__(self, tokens: Tokens, length: int) -> None:
        self._tokens, self._length = tokens, length
        articles, alone = tokens.article_offsets, np.arange(len(tokens.article_offsets))
        placements, count = place_sentences(
            tokens.sentence_offsets, articles, alone, tokens.word_starts, length - 3, False
        )
        rows = placements[:, 0].searchsorted(np.arange(count + 1))
        self._starts, self._ends = placements[rows[:-1], 2], placements[rows[1:] - 1, 3]
        self._article = tokens.article_bounds.searchsorted(self._starts, "right")
        # The best kind of place for a cut that a record has: between sentences, words or tokens.
        self._cuts = (
            np.arange(len(tokens.ids)),
            np.flatnonzero(tokens.word_starts),
            placements[:, 2],
        )

    def records(self, kind: str, key: str) -> Iterator[Records]:
        middles = self._middles(key)
        first, second = np.stack([self._starts, middles], 1), np.stack([middles, self._ends], 1)
        labels = np.zeros(len(middles), np.int64)
        if kind == "sop":
            labels = (_draws(len(middles), f"{key} order") & 1) * (middles < self._ends)
            chosen = labels[:, None] == 1
            first, second = np.where(chosen, second, first), np.where(chosen, first, second)
        else:
            partners = self._partners(middles, key)
            second[partners], labels[partners] = second[partners[:, ::-1]], 1
        sizes, numbers = np.diff(first)[:, 0], np.arange(len(middles))
        placements = np.column_stack([numbers, 0 * sizes + 1, first, numbers, sizes + 2, second])
        placements = placements.reshape(-1, 4)
        placements = placements[placements[:, 2] < placements[:, 3]]
        columns = np.arange(self._length)
        for rows, records in laid_out(self._tokens, placements, len(numbers), self._length):
            part = slice(rows.start, rows.stop)
            is_second = (columns >= sizes[part, None] + 2) & (columns < records.used[:, None])
            records = records.with_feature(TOKEN_TYPE_IDS, is_second)
            yield records.with_feature(NEXT_SENTENCE_LABELS, labels[part, None])

    def _middles(self, key: str) -> IntArray:
        """A record of one token has no second segment."""
        middles: IntArray = self._ends.copy()
        draws = _draws(len(middles), f"{key} cut")
        for cuts in self._cuts:
            low, high = cuts.searchsorted(self._starts, "right"), cuts.searchsorted(self._ends)
            can = low < high
            middles[can] = cuts[low[can] + draws[can] % (high - low)[can]]
        return middles

    def _partners(self, middles: IntArray, key: str) -> IntArray:
        """Pairs of records, half of all, whose second segments can change places."""
        firsts, seconds = middles - self._starts, self._ends - middles
        order = np.lexsort((_draws(len(middles), f"{key} ties"), seconds))
        order = order[seconds[order] > 0]
        pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
        fit = (firsts[pairs] + seconds[pairs[:, ::-1]] <= self._length - 3).all(axis=1)
        is_apart = np.diff(self._article[pairs])[:, 0] != 0
        # Where articles are few and long, a distant part of the same one has to do.
        usable = np.flatnonzero(fit & (is_apart | (np.abs(np.diff(pairs)[:, 0]) > 1)))
        preferred = np.lexsort((_draws(len(usable), f"{key} choice"), ~is_apart[usable]))
        return np.asarray(pairs[usable[preferred][: (len(middles) + 2) // 4]])
