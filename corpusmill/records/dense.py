"""Packing by best fit, with `segment_ids` that tell a record's articles apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, IntArray
from corpusmill.kernel import kernel
from corpusmill.records.features import SEGMENT_IDS
from corpusmill.records.packing import Records, laid_out, last_word_start
from corpusmill.tokens.encoder import Tokens

_SEARCHED = 1024  # the longest articles, among which to look for those whose next sentence fits
_CANDIDATES = 64  # how many of those are tried for a gap
_TOLERATED_GAP = 64
_ARTICLE = (1 << 32) - 1  # a waiting article's key is the tokens that it has left, then its number


class Rules(NamedTuple):
    capacity: int
    separator: int  # positions between two articles
    tolerated_gap: int  # 64: an article that would fit a record is cut only for a gap over 1/64
    may_cut_sentences: bool  # between words, when nothing else fills a larger gap


def cut_points(tokens: Tokens, capacity: int) -> tuple[IntArray, IntArray]:
    """Where sentences, or the parts of over-long ones, end, and the articles' offsets in those."""
    sentences = tokens.sentence_offsets
    cuts = sentences[np.append(True, sentences[1:] > sentences[:-1])]
    long = np.flatnonzero(cuts[1:] - cuts[:-1] > capacity)
    inside = _cuts_inside(cuts[long], cuts[long + 1], tokens.word_starts, capacity)
    cuts = np.insert(cuts, cuts.searchsorted(inside), inside) if len(inside) else cuts
    return cuts, cuts.searchsorted(sentences[tokens.article_offsets])


def pack_densely(tokens: Tokens, length: int) -> Iterator[Records]:
    rules = Rules(length - 2, 1, _TOLERATED_GAP, may_cut_sentences=False)
    placements, count = best_fit(*cut_points(tokens, rules.capacity), tokens.word_starts, rules, 0)
    for rows, records in laid_out(tokens, placements, count, length):
        low, high = placements[:, 0].searchsorted([rows.start, rows.stop])
        record, column = placements[low:high, :2].T
        starts = np.zeros(records.roles.shape, np.int32)
        column = np.where(column > 1, column, 0)  # [CLS] goes with the first
        starts[record - rows.start, column] = 1
        is_used = np.arange(length) < records.used[:, None]
        yield records.with_feature(SEGMENT_IDS, starts.cumsum(axis=1) * is_used)


@kernel
def _cuts_inside(
    starts: IntArray, ends: IntArray, word_starts: BoolArray, capacity: int
) -> IntArray:
    """Where `place_sentences` would cut these sentences."""
    cuts, count = np.empty(2 * (len(word_starts) // capacity + 1), np.int64), 0
    for sentence in range(len(starts)):
        start = starts[sentence]
        while ends[sentence] - start > capacity:
            cuts[count] = start = last_word_start(word_starts, start, start + capacity)
            count += 1
    return cuts[:count]


@kernel
def _fitting(waiting: list[int], room: int) -> int:
    """How many of the sorted keys are of articles with at most `room` tokens left."""
    low, high = 0, len(waiting)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if waiting[middle] >> 32 <= room else (low, middle)
    return low


@kernel
def best_fit(
    cuts: IntArray, articles: IntArray, word_starts: BoolArray, rules: Rules, held: int
) -> tuple[IntArray, int]:
    """Rows of (record, column, first token, end token), and the number of records.

    `cuts` and `articles` are those of `cut_points`, and `held` tokens are in the first record
    already. When a record has room left, it takes whatever fills most of it: a waiting article,
    or the next sentences of one that is too long for any record. Here articles of 2, 5 and 4
    tokens go into records of 7, where a [SEP] takes one:

    >>> cuts, rules = np.array([0, 2, 7, 11]), Rules(7, 1, 64, False)
    >>> best_fit(cuts, np.array([0, 1, 2, 3]), np.ones(11, bool), rules, 0)
    (array([[ 0,  1,  2,  7],
           [ 1,  1,  7, 11],
           [ 1,  6,  0,  2]]), 2)
    """
    capacity = rules.capacity
    next_cuts, starts = articles[:-1] + 1, cuts[articles[:-1]]  # of what each article has left
    sizes = cuts[articles[1:]] - starts
    waiting = [key for key in np.sort(sizes << 32 | np.arange(len(sizes))) if key >> 32]
    # Each record may cut one sentence, and any two records hold more than `capacity` tokens.
    placements = np.empty((len(cuts) + 2 * (cuts[-1] // capacity + 2), 4), np.int64)
    count, record, room = 0, 0, capacity - held
    while waiting:
        best = _fitting(waiting, room) - 1
        size = waiting[best] >> 32 if best >= 0 else 0
        may_cut_any = best < 0 and room * rules.tolerated_gap > capacity
        lowest, tried = 0 if may_cut_any else _fitting(waiting, capacity), 0
        for index in range(len(waiting) - 1, max(lowest, len(waiting) - _SEARCHED) - 1, -1):
            if size == room or tried == _CANDIDATES:
                break
            start = starts[waiting[index] & _ARTICLE]
            if cuts[next_cuts[waiting[index] & _ARTICLE]] - start <= room:
                fits = cuts[np.searchsorted(cuts, start + room, "right") - 1] - start
                tried += 1
                if fits > size:
                    best, size = index, fits
        if not size and may_cut_any and rules.may_cut_sentences:
            best, size = len(waiting) - 1, room
            while size and not word_starts[starts[waiting[best] & _ARTICLE] + size]:
                size -= 1
        if not size:
            record, room = record + 1, capacity
            continue
        key = waiting.pop(best)
        article = key & _ARTICLE
        start = starts[article]
        row = placements[count]
        row[0], row[1], row[2], row[3] = record, 1 + capacity - room, start, start + size
        count, room = count + 1, max(room - size - rules.separator, 0)
        left = (key >> 32) - size
        if left:
            starts[article] = start + size
            next_cuts[article] = np.searchsorted(cuts, start + size, "right")
            waiting.insert(_fitting(waiting, left), left << 32 | article)
    return placements[:count], record + (count > 0)
