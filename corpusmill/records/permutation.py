"""Seeded random bits and permutations, of which any part can be computed without the rest."""

import hashlib

import numpy as np

from corpusmill.arrays import IntArray, RandomStates

_ROUNDS = 8


def scrambled(numbers: IntArray, key: str) -> RandomStates:
    """64 random bits for each number, which depend on it and the key alone."""
    salt = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())
    bits = numbers.astype(np.uint64) + salt
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits = (bits ^ bits >> 30) * multiplier
    return np.asarray(bits ^ bits >> 31, np.uint64)


def permuted(indexes: IntArray, size: int, key: str) -> IntArray:
    """Where the permutation of `range(size)` that `key` chooses sends these indexes.

    It is a Feistel network over the next power of four. A result beyond `size` goes round again.

    >>> sorted(permuted(np.arange(5), 5, "a").tolist())
    [0, 1, 2, 3, 4]
    """
    if size == 1:  # which would go round 16 times, on average
        return np.zeros(len(indexes), np.int64)
    half = max(((size - 1).bit_length() + 1) // 2, 2)
    round_keys = np.frombuffer(hashlib.blake2b(key.encode()).digest(), "<u8")[:_ROUNDS]
    values = indexes.astype(np.uint64)
    pending = np.arange(len(values))
    while len(pending):
        left, right = values[pending] >> half, values[pending] & (1 << half) - 1
        for round_key in round_keys:
            bits = (right ^ round_key) * 0xBF58476D1CE4E5B9
            bits = (bits ^ bits >> 29) * 0x94D049BB133111EB
            left, right = right, left ^ bits >> 64 - half
        values[pending] = left << half | right
        pending = pending[values[pending] >= size]
    return values.astype(np.int64)
