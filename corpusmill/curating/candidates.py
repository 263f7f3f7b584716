"""Choosing, for each key of an article, the likeliest original among earlier articles with it.

An article has a row for each of its keys: the key with the article's index in its block, and then
its sketch. The top bits of a key are its bucket, and a partition is a range of buckets.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from corpusmill.arrays import BoolArray, IntArray
from corpusmill.curating.signatures import KEYS, SKETCH, Signatures
from corpusmill.kernel import kernel

INDEX_BITS = 17  # a place is a block's number, and then this many bits for the index in it
INDEX_MASK = (1 << INDEX_BITS) - 1
BUCKETS = 1 << 14
ROW_BYTES = 24
PARTITION_ROWS = 1 << 20

# A template puts thousands of articles under one key. Looking at all would take their square.
_NEIGHBOURS = 256
_BUCKET_SHIFT = 50
_MIXER = 0x2545F4914F6CDD1D


def keys_of(signatures: Signatures) -> Signatures:
    """An exact signature has no keys of its own, and a part of its hash serves as one."""
    return signatures[:, KEYS] if signatures.shape[1] > KEYS.start else signatures[:, SKETCH][:, :1]


def rows_by_bucket(signatures: Signatures) -> tuple[IntArray, IntArray]:
    """How many rows of this block each bucket has, and the rows in that order."""
    sketches = np.array(signatures[:, SKETCH], order="C").view(np.int64)
    return _rows_by_bucket(np.array(keys_of(signatures), order="C"), sketches)


def likeliest_pairs(blocks: Iterable[tuple[int, bytes]], allowed: int) -> Iterator[IntArray]:
    """From each block's rows in one partition, to pairs of places: an article, and an earlier one.

    One key may have most of the corpus, so the rows are taken a part at a time. Only those that
    a later row could still be compared with are carried over.
    """
    parts, count = [(np.empty((0, 3), np.int64), np.empty(0, np.int64))], 0
    newest = -1  # of the blocks that have been compared already
    for number, data in blocks:
        if count > max(2 * PARTITION_ROWS, len(parts[0][0])):
            rows, numbers = _by_bucket(parts)
            nearest, is_needed = _nearest(rows, numbers > newest, allowed, True)
            yield _pairs(rows, numbers, nearest)
            parts, count, newest = [(rows[is_needed], numbers[is_needed])], 0, number - 1
        rows = np.frombuffer(data, "<i8").reshape(-1, 3)
        parts.append((rows, np.full(len(rows), number)))
        count += len(rows)
    rows, numbers = _by_bucket(parts)
    yield _pairs(rows, numbers, _nearest(rows, numbers > newest, allowed, False)[0])


def _by_bucket(parts: list[tuple[IntArray, IntArray]]) -> tuple[IntArray, IntArray]:
    """The rows and their blocks' numbers. A bucket is small enough to be searched in the cache."""
    counts = np.zeros(BUCKETS, np.int64)
    for part, _ in parts:
        _count_buckets(part, counts)
    rows, numbers = np.empty((counts.sum(), 3), np.int64), np.empty(counts.sum(), np.int64)
    places = counts.cumsum() - counts
    for part, its_numbers in parts:
        _deal(part, its_numbers, places, rows, numbers)
    return rows, numbers


def _pairs(rows: IntArray, blocks: IntArray, nearest: IntArray) -> IntArray:
    later = np.flatnonzero(nearest >= 0)
    both = np.c_[later, nearest[later]]
    places = blocks[both] << INDEX_BITS | rows[both, 0] & INDEX_MASK
    # Two keys of one article may by chance be the same number.
    pairs: IntArray = places[places[:, 0] != places[:, 1]]
    return pairs


@kernel
def _spread(key: int, column: int) -> int:
    mixed = (column << 32 | key) * _MIXER
    return (mixed ^ mixed >> 29) * _MIXER & ~INDEX_MASK


@kernel
def _rows_by_bucket(keys: Signatures, sketches: IntArray) -> tuple[IntArray, IntArray]:
    """Only a row's first word is scattered, since that is what misses the cache."""
    counts = np.zeros(BUCKETS, np.int64)
    for index in range(len(keys)):
        for column in range(keys.shape[1]):
            counts[_spread(keys[index, column], column) >> _BUCKET_SHIFT & BUCKETS - 1] += 1
    firsts, places = np.empty(keys.size, np.int64), counts.cumsum() - counts
    for index in range(len(keys)):
        for column in range(keys.shape[1]):
            key = _spread(keys[index, column], column)
            bucket = key >> _BUCKET_SHIFT & BUCKETS - 1
            firsts[places[bucket]] = key | index
            places[bucket] += 1
    rows = np.empty((keys.size, 3), np.int64)
    for row in range(len(rows)):
        index = firsts[row] & INDEX_MASK
        rows[row, 0], rows[row, 1], rows[row, 2] = (
            firsts[row],
            sketches[index, 0],
            sketches[index, 1],
        )
    return counts, rows


@kernel
def _count_buckets(rows: IntArray, counts: IntArray) -> None:
    for row in range(len(rows)):
        counts[rows[row, 0] >> _BUCKET_SHIFT & BUCKETS - 1] += 1


@kernel
def _deal(
    rows: IntArray, numbers: IntArray, places: IntArray, to_rows: IntArray, to_numbers: IntArray
) -> None:
    for row in range(len(rows)):
        bucket = rows[row, 0] >> _BUCKET_SHIFT & BUCKETS - 1
        place = places[bucket]
        for column in range(3):
            to_rows[place, column] = rows[row, column]
        to_numbers[place], places[bucket] = numbers[row], place + 1


@kernel
def _ones(bits: int) -> int:
    """
    >>> _ones(0b110100)
    3
    """
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return (bits + (bits >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56 & 127


@kernel
def _nearest(
    rows: IntArray, is_new: BoolArray, allowed: int, will_go_on: bool
) -> tuple[IntArray, BoolArray]:
    """For each new row, the earlier one with its key whose sketch differs least, or -1.

    If more rows will follow, also which of these they could still reach.
    """
    nearest, is_needed = np.full(len(rows), -1, np.int64), np.zeros(len(rows), np.bool_)
    previous, start = np.empty(len(rows), np.int64), 0  # each row's previous one with its key
    while start < len(rows):
        stop, size = start, 2
        while stop < len(rows) and (rows[stop, 0] ^ rows[start, 0]) >> _BUCKET_SHIFT == 0:
            stop += 1
        while size < 4 * (stop - start):
            size *= 2
        latest = np.full(size, -1, np.int32)  # a hash table of each key's latest row
        for row in range(start, stop):
            key = rows[row, 0] >> INDEX_BITS
            slot = key & size - 1
            while latest[slot] >= 0 and rows[latest[slot], 0] >> INDEX_BITS != key:
                slot = slot + 1 & size - 1
            earlier, fewest = np.int64(latest[slot]), allowed + 1
            for _ in range(_NEIGHBOURS if is_new[row] else 0):
                if earlier < 0 or not fewest:
                    break
                differences = _ones(rows[row, 1] ^ rows[earlier, 1])
                differences += _ones(rows[row, 2] ^ rows[earlier, 2])
                if differences <= min(fewest, allowed):
                    nearest[row], fewest = earlier, differences
                earlier = previous[earlier]
            if fewest:  # or else the first with this very sketch goes on standing for both
                previous[row], latest[slot] = latest[slot], row
        for slot in range(size if will_go_on else 0):
            earlier = np.int64(latest[slot])
            for _ in range(_NEIGHBOURS):
                if earlier < 0:
                    break
                is_needed[earlier], earlier = True, previous[earlier]
        start = stop
    return nearest, is_needed
