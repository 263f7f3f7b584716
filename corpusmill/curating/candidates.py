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
    rows, numbers = [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)]
    carried = count = 0
    for number, data in blocks:
        if count - carried > max(2 * PARTITION_ROWS, carried):
            pairs, rows, numbers = _compare(rows, numbers, carried, allowed)
            carried = count = len(rows[0])
            yield pairs
        rows.append(np.frombuffer(data, "<i8").reshape(-1, 3))
        numbers.append(np.full(len(rows[-1]), number))
        count += len(rows[-1])
    joined, blocks_of_rows = np.concatenate(rows), np.concatenate(numbers)
    yield _pairs(joined, blocks_of_rows, _nearest(joined, carried, allowed)[0])


def _compare(
    parts: list[IntArray], numbers: list[IntArray], carried: int, allowed: int
) -> tuple[IntArray, list[IntArray], list[IntArray]]:
    rows, blocks = np.concatenate(parts), np.concatenate(numbers)
    nearest, latest, previous = _nearest(rows, carried, allowed)
    is_needed = _within_reach(latest, previous)
    return _pairs(rows, blocks, nearest), [rows[is_needed]], [blocks[is_needed]]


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
    counts = np.zeros(BUCKETS, np.int64)
    for index in range(len(keys)):
        for column in range(keys.shape[1]):
            counts[_spread(keys[index, column], column) >> _BUCKET_SHIFT & BUCKETS - 1] += 1
    rows, places = np.empty((keys.size, 3), np.int64), counts.cumsum() - counts
    for index in range(len(keys)):
        for column in range(keys.shape[1]):
            key = _spread(keys[index, column], column)
            bucket = key >> _BUCKET_SHIFT & BUCKETS - 1
            row = places[bucket]
            rows[row, 0], rows[row, 1] = key | index, sketches[index, 0]
            rows[row, 2], places[bucket] = sketches[index, 1], row + 1
    return counts, rows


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
def _nearest(rows: IntArray, carried: int, allowed: int) -> tuple[IntArray, IntArray, IntArray]:
    """For each row, the earlier one with its key whose sketch differs least, or -1.

    Also the lists that it made: a hash table of each key's latest row, and each row's previous one.
    """
    size = 2
    while size < 1.5 * len(rows):
        size *= 2
    latest = np.full(size, -1, np.int64)
    nearest, previous = np.full(len(rows), -1, np.int64), np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        key = rows[row, 0] >> INDEX_BITS
        slot = key & size - 1
        while latest[slot] >= 0 and rows[latest[slot], 0] >> INDEX_BITS != key:
            slot = slot + 1 & size - 1
        earlier, fewest = latest[slot], allowed + 1
        for _ in range(_NEIGHBOURS if row >= carried else 0):
            if earlier < 0 or not fewest:
                break
            differences = _ones(rows[row, 1] ^ rows[earlier, 1])
            differences += _ones(rows[row, 2] ^ rows[earlier, 2])
            if differences <= min(fewest, allowed):
                nearest[row], fewest = earlier, differences
            earlier = previous[earlier]
        if fewest:  # or else the first with this very sketch goes on standing for both
            previous[row], latest[slot] = latest[slot], row
    return nearest, latest, previous


@kernel
def _within_reach(latest: IntArray, previous: IntArray) -> BoolArray:
    is_reached = np.zeros(len(previous), np.bool_)
    for row in latest:
        for _ in range(_NEIGHBOURS):
            if row < 0:
                break
            is_reached[row], row = True, previous[row]
    return is_reached
