"""Packing by best fit, with `segment_ids` that tell a record's articles apart."""

from collections.abc import Iterator

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.kernel import kernel
from corpusmill.records.packing import Records, laid_out, place_sentences
from corpusmill.tokens.encoder import Tokens

_SEARCHED = 1024  # the longest articles, among which to look for those whose next sentence fits
_CANDIDATES = 64  # how many of those are tried for a gap
_TOLERATED_GAP = 64  # as a fraction of a record: no article that would fit one is cut to fill less
_ARTICLE = (1 << 32) - 1  # a waiting article's key is the tokens that it has left, then its number


def pack_densely(tokens: Tokens, length: int) -> Iterator[Records]:
    capacity, sentences = length - 2, tokens.sentence_offsets
    whole = np.array([0, len(sentences) - 1]), np.array([0, 1])
    pieces, _ = place_sentences(sentences, *whole, tokens.word_starts, capacity, False)
    cuts = np.union1d(sentences, pieces[:, 2])  # with those inside over-long sentences
    articles = cuts.searchsorted(sentences[tokens.article_offsets])
    placements, count = best_fit(cuts, articles, capacity)
    for rows, records in laid_out(tokens, placements, count, length):
        low, high = placements[:, 0].searchsorted([rows.start, rows.stop])
        record, column = placements[low:high, :2].T
        starts = np.zeros(records.roles.shape, np.int32)
        column = np.where(column > 1, column, 0)  # [CLS] goes with the first
        starts[record - rows.start, column] = 1
        is_used = np.arange(length) < records.used[:, None]
        yield records.with_feature("segment_ids", starts.cumsum(axis=1) * is_used)


@kernel
def _fitting(waiting: list[int], room: int) -> int:
    """How many of the sorted keys are of articles with at most `room` tokens left."""
    low, high = 0, len(waiting)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if waiting[middle] >> 32 <= room else (low, middle)
    return low


@kernel
def best_fit(cuts: IntArray, articles: IntArray, capacity: int) -> tuple[IntArray, int]:
    """Rows of (record, column, first token, end token), and the number of records.

    `cuts` are where articles may be cut, and `articles` are offsets into them. Each gap takes what
    fills most of it: an article, or the next sentences of one that is too long for any record.
    Here articles of 2, 5 and 4 tokens go into records of 7, where a [SEP] takes one:

    >>> best_fit(np.array([0, 2, 7, 11]), np.array([0, 1, 2, 3]), 7)
    (array([[ 0,  1,  2,  7],
           [ 1,  1,  7, 11],
           [ 1,  6,  0,  2]]), 2)
    """
    reached = articles[:-1].copy()
    sizes = cuts[articles[1:]] - cuts[reached]
    waiting = [key for key in np.sort(sizes << 32 | np.arange(len(sizes))) if key >> 32]
    placements = np.empty((len(cuts), 4), np.int64)
    count, record, room = 0, 0, capacity
    while waiting:
        best = _fitting(waiting, room) - 1
        size = waiting[best] >> 32 if best >= 0 else 0
        may_cut_any = best < 0 and room * _TOLERATED_GAP > capacity
        lowest, tried = 0 if may_cut_any else _fitting(waiting, capacity), 0
        for index in range(len(waiting) - 1, max(lowest, len(waiting) - _SEARCHED) - 1, -1):
            if size == room or tried == _CANDIDATES:
                break
            first = reached[waiting[index] & _ARTICLE]
            if cuts[first + 1] - cuts[first] <= room:
                fits = cuts[np.searchsorted(cuts, cuts[first] + room, "right") - 1] - cuts[first]
                tried += 1
                if fits > size:
                    best, size = index, fits
        if not size:
            record, room = record + 1, capacity
            continue
        key = waiting.pop(best)
        start = cuts[reached[key & _ARTICLE]]
        placements[count] = record, 1 + capacity - room, start, start + size
        count, room = count + 1, max(room - size - 1, 0)
        left = (key >> 32) - size
        if left:
            reached[key & _ARTICLE] = np.searchsorted(cuts, start + size)
            waiting.insert(_fitting(waiting, left), left << 32 | key & _ARTICLE)
    return placements[:count], record + (count > 0)
