"""Records of two segments, `[CLS] A [SEP] B [SEP]`, for next-sentence or sentence-order training.

A record's text is from one article. Negatives come from exchanging segments, so no token is lost.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.flags import check_range
from corpusmill.records.features import NEXT_SENTENCE_LABELS, TOKEN_TYPE_IDS
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MAX_SEQUENCE_LENGTH
from corpusmill.records.packing import Records, laid_out, place_sentences
from corpusmill.records.permutation import scrambled
from corpusmill.settings import Pairs
from corpusmill.steps.pack import holding_records
from corpusmill.steps.step import Step
from corpusmill.tokens.encoder import Tokens


@dataclass(frozen=True)
class MakePairs(Step):
    """Takes the place of `Pack`, and makes the passes, since each has its own cuts and labels."""

    pairs: Pairs
    sequence_length: int = 512
    _: KW_ONLY
    passes: int = DEFAULT_PASSES
    seed: int = 0

    def check(self) -> None:
        if self.pairs not in ("nsp", "sop"):
            raise UsageError(f"pairs must be nsp or sop, got {self.pairs!r}. For none, use Pack.")
        check_range("sequence_length", self.sequence_length, 5, MAX_SEQUENCE_LENGTH)
        check_range("dupe_factor", self.passes, 1, MAX_PASSES)

    def outputs(self, batch: Batch[Tokens], _: None) -> Iterator[Batch[Records]]:
        pairer, passes = Pairer(batch.data, self.sequence_length), self.passes
        batch = batch.noting(
            sequence_length=self.sequence_length, pairs=self.pairs, dupe_factor=passes
        )
        for one_pass in batch.passes(passes):
            parts = pairer.records(self.pairs, key=str(one_pass.random_state(self.seed)))
            for child, records in one_pass.children(parts):
                if child.pass_index:  # counts are of one pass
                    yield child.holding(records)
                else:
                    negatives = int(records.features[NEXT_SENTENCE_LABELS].sum())
                    yield holding_records(child, records).counting({"negative_pairs": negatives})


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
