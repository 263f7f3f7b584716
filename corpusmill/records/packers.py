"""The packers that hold a record back until a later batch of its work unit fills it.

With article framing, special tokens mark where articles start and end, and nothing marks a record.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IdArray, IntArray, Ragged, distinct, offsets_of, ranges
from corpusmill.kernel import kernel
from corpusmill.records.dense import Rules, best_fit, cut_points
from corpusmill.records.features import LENGTH, SEGMENT_IDS, TOKEN_IDS
from corpusmill.records.packing import (
    IN_WORD,
    NOT_TEXT,
    POSITIONS_PER_BATCH,
    WORD_START,
    Records,
    place_sentences,
    places_by_record,
)
from corpusmill.settings import Packing
from corpusmill.tokens.encoder import Tokens
from corpusmill.tokens.tokenizer import Tokenizer

_TOLERATED_GAP = 128  # as a fraction of a record. With a unit's last record, padding is under 1%.


class Trail:
    """The places along a stream of tokens, from whose front records are cut.

    >>> trail = Trail()
    >>> trail.extend(np.array([3, 0, 4]), np.array([[0, 1], [0, 2], [0, 3]]))
    >>> trail.take(np.array([2, 2])).values[:, 1], trail.take(np.array([3])).values[:, 1]
    (array([1, 1, 3]), array([3]))
    """

    def __init__(self) -> None:
        self._ends, self._places = np.empty(0, np.int64), np.empty((0, 2), np.int64)

    def extend(self, sizes: IntArray, places: IntArray) -> None:
        has_tokens = sizes > 0
        self._ends = np.append(self._ends, self._ends[-1:].sum() + sizes[has_tokens].cumsum())
        self._places = np.concatenate([self._places, places[has_tokens]])

    def take(self, record_sizes: IntArray) -> Ragged:
        bounds = offsets_of(record_sizes)
        firsts = self._ends.searchsorted(bounds[:-1], "right")
        counts = self._ends.searchsorted(bounds[1:]) - firsts + 1
        places = self._places[ranges(firsts, counts)]
        records = np.arange(len(counts)).repeat(counts)
        done = self._ends.searchsorted(bounds[-1], "right")
        self._ends, self._places = self._ends[done:] - bounds[-1], self._places[done:]
        return places_by_record(records, places, len(counts))


class ArticlePacker:
    """Packs one split of a unit's framed articles. A record stores how many ids it holds."""

    def __init__(self, tokenizer: Tokenizer, length: int, packing: Packing) -> None:
        self._tokenizer, self._length, self._packing = tokenizer, length, packing
        self._ids = np.empty(0, np.int32)
        self._sizes = np.empty(0, np.int64)  # of the records that those ids make
        self._starts_segment = np.empty(0, bool)  # for each id, if the packing is dense
        self._trail = Trail()

    def add(self, tokens: Tokens) -> None:
        """`take` must follow each call."""
        held, sizes, places = len(self._ids), np.diff(tokens.article_bounds), tokens.places
        sizes += (sizes > 0) * (len(tokens.tokenizer.start_ids) + 1)
        self._ids = _framed_ids(tokens, distinct(tokens.article_bounds), after=self._ids)
        if self._packing == "stream":
            total = len(self._ids)
            self._sizes = np.diff(np.append(np.arange(0, total, self._length), total))
        elif self._packing == "none":
            self._sizes = _one_article_each(sizes, self._length)
        elif self._packing == "greedy":
            framed = _with_framed_cuts(tokens, self._ids[held:])
            self._sizes = _record_sizes(_place_in_order(framed, self._length), 0)
        else:
            framed = _with_framed_cuts(tokens, self._ids[held:])
            sizes, places = self._fit(framed, held)
        self._trail.extend(sizes, places)

    def _fit(self, framed: Tokens, held: int) -> tuple[IntArray, IntArray]:
        """Puts the new ids in their best order. Gives the size and the place of each piece."""
        rules = Rules(self._length, 0, _TOLERATED_GAP, may_cut_sentences=True)
        cuts, articles = cut_points(framed, self._length)
        placements, _ = best_fit(cuts, articles, framed.word_starts, rules, held)
        records, _, starts, ends = placements.T
        if (starts[1:] != ends[:-1]).any():
            _put_in_order(framed.ids, placements)
        self._sizes = _record_sizes(placements, held)
        # A segment starts wherever the text does not simply go on.
        is_new = np.isin(starts, cuts[articles])
        is_new[1:] |= (starts[1:] != ends[:-1]) | (records[1:] != records[:-1])
        self._starts_segment = np.pad(self._starts_segment, (0, len(framed.ids)))
        self._starts_segment[held + offsets_of(ends - starts)[:-1][is_new]] = True
        return ends - starts, framed.places_at(starts)

    def take(self, *, last: bool) -> Iterator[Records]:
        """The finished records, some at a time. There is at least one part, which may be empty."""
        fills_gaps = self._packing in ("stream", "dense")
        may_grow = not last and fills_gaps and self._sizes[-1:].sum() < self._length
        count = max(len(self._sizes) - int(may_grow), 0)
        step = max(POSITIONS_PER_BATCH // self._length, 1)
        for first in range(0, max(count, 1), step):
            yield self._take(min(step, count - first))

    def _take(self, count: int) -> Records:
        special, length = self._tokenizer.special_ids, self._length
        sizes, self._sizes = np.split(self._sizes, [count])
        offsets = offsets_of(sizes)
        ids, self._ids = np.split(self._ids, [offsets[-1]])
        if len(ids) == count * length:
            token_ids = ids.reshape(count, length)
        else:
            token_ids = Ragged(ids, offsets).padded(length, special.pad)
        features = {TOKEN_IDS: token_ids, LENGTH: sizes.astype(np.int32)[:, None]}
        if self._packing == "dense":
            starts, self._starts_segment = np.split(self._starts_segment, [offsets[-1]])
            numbers = Ragged(starts, offsets).padded(length, 0).cumsum(axis=1, dtype=np.int32)
            features[SEGMENT_IDS] = numbers * (np.arange(length) < sizes[:, None])
        is_text = token_ids != special.sep
        for control in {special.pad, *self._tokenizer.start_ids} - {special.sep}:
            is_text &= token_ids != control
        return Records(
            self._tokenizer, features, is_text.view(np.uint8), sizes, self._trail.take(sizes)
        )


def _framed_ids(tokens: Tokens, bounds: IntArray, after: IdArray) -> IdArray:
    """The tokenizer's start tokens, if it adds any, and its end token go around each article."""
    start_ids, end_id = tokens.tokenizer.start_ids, tokens.tokenizer.special_ids.sep
    size = len(tokens.ids) + (len(bounds) - 1) * (len(start_ids) + 1)
    framed = np.empty(len(after) + size, np.int32)
    framed[: len(after)] = after
    _frame(tokens.ids, bounds, np.array(start_ids, np.int32), end_id, framed[len(after) :])
    return framed


def _with_framed_cuts(tokens: Tokens, framed_ids: IdArray) -> Tokens:
    """A frame is part of its article's first and last word, so that no packer cuts it off."""
    starting, bounds = len(tokens.tokenizer.start_ids), distinct(tokens.article_bounds)
    firsts = bounds[:-1] + (starting + 1) * np.arange(len(bounds) - 1)
    word_starts = np.empty(len(framed_ids), bool)
    _frame(tokens.word_starts, bounds, np.zeros(starting, bool), False, word_starts)
    word_starts[firsts + starting] = False
    word_starts[firsts] = True
    offsets = bounds.searchsorted(tokens.sentence_offsets, "right")
    offsets -= 1  # each one's article. There may be very many, so one array is used throughout.
    is_inside = tokens.sentence_offsets != bounds[offsets]
    offsets *= starting + 1
    offsets += tokens.sentence_offsets
    np.add(offsets, starting, out=offsets, where=is_inside)
    return replace(tokens, ids=framed_ids, word_starts=word_starts, sentence_offsets=offsets)


def framed_sequences(tokens: Tokens) -> Ragged:
    """A row for each article, even for one whose text gave no token."""
    bounds, added = tokens.article_bounds, len(tokens.tokenizer.start_ids) + 1
    ids = _framed_ids(tokens, bounds, after=tokens.ids[:0])
    return Ragged(ids, bounds + added * np.arange(len(bounds)))


@kernel
def _frame(
    values: NDArray[Any], bounds: IntArray, before: NDArray[Any], end: int, framed: NDArray[Any]
) -> None:
    at = 0
    for article in range(len(bounds) - 1):
        for step in range(len(before)):
            framed[at + step] = before[step]
        at, first, size = at + len(before), bounds[article], bounds[article + 1] - bounds[article]
        for step in range(size):
            framed[np.uint64(at + step)] = values[np.uint64(first + step)]
        framed[at + size], at = end, at + size + 1


@kernel
def _put_in_order(ids: IdArray, placements: IntArray) -> None:
    ordered, at = np.empty(len(ids), np.int32), 0
    for piece in range(len(placements)):
        for index in range(placements[piece, 2], placements[piece, 3]):
            ordered[np.uint64(at)], at = ids[np.uint64(index)], at + 1
    for index in range(len(ids)):
        ids[index] = ordered[index]


def _one_article_each(article_sizes: IntArray, length: int) -> IntArray:
    """The sizes of records that hold one article, or one part of a longer one.

    >>> _one_article_each(np.array([3, 0, 9, 4]), length=4)
    array([3, 4, 4, 1, 4])
    """
    parts = -(-article_sizes // length)
    before = ranges(np.zeros_like(parts), parts) * length
    return np.asarray(np.minimum(np.repeat(article_sizes, parts) - before, length))


def _place_in_order(tokens: Tokens, length: int) -> IntArray:
    """Each paragraph is given as one article, so that no place is left for a separator."""
    paragraphs = tokens.article_offsets[tokens.paragraph_offsets]
    singly = np.arange(len(paragraphs))
    return place_sentences(
        tokens.sentence_offsets, paragraphs, singly, tokens.word_starts, length, False
    )[0]


def _record_sizes(placements: IntArray, held: int) -> IntArray:
    """`held` tokens are in the first record already."""
    records, _, starts, ends = placements.T
    sizes = np.bincount(records, ends - starts, minlength=1).astype(np.int64)
    sizes[0] += held
    return sizes[sizes > 0]


class Filler:
    """Fills every `[CLS] ... [SEP]` record of one split, and cuts the text wherever one ends."""

    def __init__(self, tokenizer: Tokenizer, length: int) -> None:
        self._tokenizer, self._length = tokenizer, length
        self._ids, self._roles = np.empty(0, np.int32), np.empty(0, np.uint8)
        self._trail = Trail()

    def add(self, tokens: Tokens) -> None:
        ends = np.unique(tokens.article_bounds)[1:]
        sizes = np.diff(tokens.article_bounds)
        self._trail.extend(sizes + (sizes > 0), tokens.places)
        roles = np.where(tokens.word_starts, np.uint8(WORD_START), np.uint8(IN_WORD))
        sep = self._tokenizer.special_ids.sep
        self._ids = np.append(self._ids, np.insert(tokens.ids, ends, sep))
        self._roles = np.append(self._roles, np.insert(roles, ends, NOT_TEXT))

    def take(self, *, last: bool) -> list[Records]:
        """The full records, and if this is the `last` call, one with the rest."""
        special, capacity = self._tokenizer.special_ids, self._length - 2
        size = max(len(self._ids) - 1, 0)  # the record's own [SEP] may yet end the last article
        size -= 0 if last else size % capacity
        sizes = np.diff([*range(0, size, capacity), size]).astype(np.int64)
        ids = np.full((len(sizes), self._length), special.pad, np.int32)
        roles = np.zeros(ids.shape, np.uint8)
        is_filled = np.arange(capacity) < sizes[:, None]
        ids[:, 1:-1][is_filled], roles[:, 1:-1][is_filled] = self._ids[:size], self._roles[:size]
        ids[:, 0], ids[np.arange(len(sizes)), sizes + 1] = special.cls, special.sep
        roles[:, 1] = np.minimum(roles[:, 1], WORD_START)
        self._ids, self._roles = self._ids[size:], self._roles[size:]
        return [
            Records(self._tokenizer, {TOKEN_IDS: ids}, roles, sizes + 2, self._trail.take(sizes))
        ]
