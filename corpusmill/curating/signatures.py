"""What stands for an article in de-duplication: one row of 32-bit numbers.

    file, line   its origin
    sketch       128 bits. exact: a hash of the text. near: one bit of each of 128 MinHash values
    keys         near only: 16 hashes of bands of those values, and one of all the bins
    bins         near only: 512 more MinHash values, of four bits each

Articles that share a key are candidates, and the sketches choose the likeliest of them. The bins
then decide. Their hash function is another one, so luck in the choice is no luck in the decision.

Datasets store these rows. Any change to how they are computed needs a new SIGNATURE_VERSION.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, CodeArray, FloatArray, IntArray
from corpusmill.articles import Articles
from corpusmill.kernel import kernel
from corpusmill.settings import DEFAULT_DEDUP_THRESHOLD, Dedup

Signatures = NDArray[np.uint32]

NGRAM = 5

_HASHES, _BANDS, _BINS = 128, 16, 512
_FIRST_SKETCH, _FIRST_KEY = 2, 2 + _HASHES // 32
_FIRST_BIN = _FIRST_KEY + _BANDS + 1
_NEAR_COLUMNS = _FIRST_BIN + _BINS // 8
ORIGIN, SKETCH = slice(0, _FIRST_SKETCH), slice(_FIRST_SKETCH, _FIRST_KEY)
KEYS, BINS = slice(_FIRST_KEY, _FIRST_BIN), slice(_FIRST_BIN, None)

_FOUND_AT_THRESHOLD = 0.85  # the least chance that two articles just that alike share a band
_DEVIATIONS = 3.5  # by which a sketch may understate such a pair, and still have it confirmed
_MIXER, _GRAM_MIXER, _MIXER_32 = 0x2545F4914F6CDD1D, 0x369DEA0F31A53F85, 0x9E3779B1
_MIXER_TO_NGRAM = int(np.uint64(pow(_MIXER, NGRAM, 1 << 64)).view(np.int64))
_GRAMS_AT_ONCE = 1024
_FACTORS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * _HASHES), "<u4") | 1
_NO_HASH = 0xFFFFFFFF


@dataclass(frozen=True)
class DedupPolicy:
    mode: Dedup
    given_threshold: float | None = None

    @property
    def threshold(self) -> float | None:
        return (self.given_threshold or DEFAULT_DEDUP_THRESHOLD) if self.mode == "near" else None

    @property
    def columns(self) -> int:
        return _NEAR_COLUMNS if self.threshold else _FIRST_KEY

    @property
    def band_size(self) -> int:
        """
        >>> [DedupPolicy("near", threshold).band_size for threshold in (0.5, 0.7, 0.8, 1)]
        [3, 6, 8, 8]
        """
        least, threshold = 1 - (1 - _FOUND_AT_THRESHOLD) ** (1 / _BANDS), self.threshold or 1
        return max(size for size in range(1, _HASHES // _BANDS + 1) if threshold**size >= least)

    @property
    def allowed_differences(self) -> int:
        """Between the sketches of a pair that is worth confirming."""
        chance = (1 - (self.threshold or 1)) / 2  # half of the different values agree in their bit
        return int(_HASHES * chance + _DEVIATIONS * (_HASHES * chance * (1 - chance)) ** 0.5)

    def fits(self, other: "DedupPolicy") -> bool:
        """Whether their signatures can be compared."""
        return (self.mode, self.band_size) == (other.mode, other.band_size)

    def sign(self, articles: Articles) -> Signatures:
        """Of those that have text. An empty article only holds a place, and is no copy."""
        if not (has_text := articles.lengths > 0).all():
            articles = articles.where(has_text)
        rows = np.zeros((len(articles), self.columns), np.uint32)
        rows[:, ORIGIN] = articles.known_origins.places
        if self.threshold:
            _sign_near(articles.codes, articles.offsets, _FACTORS, self.band_size, rows)
        else:
            texts = (text.strip().encode() for text in articles.texts())
            digests = b"".join([hashlib.blake2b(text, digest_size=16).digest() for text in texts])
            rows[:, SKETCH] = np.frombuffer(digests, "<u4").reshape(-1, _HASHES // 32)
        return rows

    def confirms(self, bins: Signatures, other_bins: Signatures) -> BoolArray:
        """Which of these pairs of candidates are copies. With `exact`, the sketches have told."""
        if self.threshold is None:
            return np.ones(len(bins), bool)
        return similarities(np.array(bins), np.array(other_bins)) >= self.threshold


# The loops below are laid out so that each becomes vector instructions: their arithmetic is in
# 32 bits, and neighbouring iterations touch neighbouring values.


@kernel
def _sign_near(
    codes: CodeArray, offsets: IntArray, factors: CodeArray, band_size: int, rows: Signatures
) -> None:
    minima, bins = np.empty(_HASHES, np.uint32), np.empty(_BINS, np.uint32)
    grams = np.empty(_GRAMS_AT_ONCE + 3, np.uint32)
    for article in range(len(rows)):
        start, end = offsets[article], offsets[article + 1]
        minima[:], bins[:] = _NO_HASH, _NO_HASH
        stop = max(end - NGRAM, start) + 1  # a text that is shorter than an n-gram counts as one
        for low in range(start, stop, _GRAMS_AT_ONCE):
            count = min(stop - low, _GRAMS_AT_ONCE)
            _hash_grams(codes[low : min(low + count + NGRAM - 1, end)], grams, bins)
            grams[count : count + 3] = grams[0]
            for at in range(0, count, 4):
                a, b, c, d = grams[at], grams[at + 1], grams[at + 2], grams[at + 3]
                for function in range(_HASHES):
                    factor = factors[function]
                    one = min(np.uint32(a * factor), np.uint32(b * factor))
                    other = min(np.uint32(c * factor), np.uint32(d * factor))
                    minima[function] = min(minima[function], min(one, other))
        _store(minima, bins, factors, band_size, rows[article])


@kernel
def _hash_grams(codes: CodeArray, grams: CodeArray, bins: CodeArray) -> None:
    """Half of each n-gram's hash goes into `grams`. The other half competes in one of the bins."""
    rolling = 0
    for index in range(len(codes)):
        leaving = (codes[index - NGRAM] + 1) * _MIXER_TO_NGRAM if index >= NGRAM else 0
        rolling = (rolling + codes[index] + 1 - leaving) * _MIXER
        if index >= min(NGRAM, len(codes)) - 1:
            mixed = (rolling ^ rolling >> 29) * _GRAM_MIXER
            grams[max(index - NGRAM + 1, 0)] = mixed >> 32 | 1
            mixed = (mixed ^ mixed >> 29) * _MIXER
            chosen = np.uint64(mixed >> 55 & _BINS - 1)
            bins[chosen] = min(bins[chosen], np.uint32(mixed >> 23))


@kernel
def _store(
    minima: CodeArray, bins: CodeArray, factors: CodeArray, band_size: int, row: Signatures
) -> None:
    """Band b has the values b, b + 16, b + 32 and so on, and word w the bins w, w + 64..."""
    for function in range(_HASHES):  # a minimum is a small number, so spread it over all the bits
        spread = np.uint32(minima[function] * factors[function])
        minima[function] = np.uint32(spread ^ spread >> 15) * np.uint32(_MIXER_32)
    for column in range(_HASHES // 32):
        bits = np.uint32(0)
        for bit in range(32):
            bits |= np.uint32(minima[32 * column + bit] >> 31 << bit)
        row[_FIRST_SKETCH + column] = bits
    for place in range(band_size):
        for band in range(_BANDS):
            row[_FIRST_KEY + band] += minima[_BANDS * place + band]
    for index in range(_BINS):  # 0 for an empty bin, and otherwise 1 to 15
        least = bins[index]
        bins[index] = (np.uint32((least & 0xFFFF) * 15) >> 16) + 1 if least != _NO_HASH else 0
    key = 0  # equal texts always meet under this one, however crowded their bands are
    for word in range(_BINS // 8):
        bits = np.uint32(0)
        for place in range(8):
            bits |= np.uint32(bins[_BINS // 8 * place + word] << 4 * place)
        row[_FIRST_BIN + word] = bits
        key += np.int64(bits) * (np.int64(factors[word]) << 32 | factors[_BINS // 8 + word])
    row[_FIRST_KEY + _BANDS] = key >> 32


@kernel
def _nonzero_bins(word: int) -> int:
    """
    >>> _nonzero_bins(0x80F00100)
    3
    """
    return ((word | word >> 1 | word >> 2 | word >> 3) & 0x11111111) * 0x11111111 >> 28 & 15


@kernel
def similarities(bins: Signatures, other_bins: Signatures) -> FloatArray:
    """For each pair of rows, an estimate of the Jaccard similarity of the two texts' n-grams."""
    estimates = np.empty(len(bins))
    for pair in range(len(bins)):
        either = each = unequal = 0
        for column in range(bins.shape[1]):
            one, other = bins[pair, column], other_bins[pair, column]
            either += _nonzero_bins(one | other)
            each += _nonzero_bins(one) + _nonzero_bins(other)
            unequal += _nonzero_bins(one ^ other)
        only_one = 2 * either - each
        # For every 14 bins whose different n-grams show as different, one hides by chance.
        estimates[pair] = (either - unequal - (unequal - only_one) / 14) / max(either, 1)
    return estimates
