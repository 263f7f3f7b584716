"""The distributions that a build records for the report. See docs/format.md."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from corpusmill.arrays import IntArray

ARTICLE_TOKENS = "article_tokens"
SAMPLE_TOKENS = "sample_tokens"
RECORD_FILL = "record_fill"
WORD_TOKENS = "word_tokens"
UNKNOWN_CHARACTERS = "unknown_characters"
CLASSES = "classes_"  # and the split
ROUNDS = "rounds"
SOURCES = "sources"
REPEATED_LINES = "repeated_lines"
_OF_TEXTS = UNKNOWN_CHARACTERS, REPEATED_LINES  # only the commonest are kept

FILL_STEP = 5  # per cent
LONGEST_WORD = 10  # tokens; longer words are counted with it
CHARACTERS_IN_RECEIPT = 1000
CHARACTERS_IN_MANIFEST = 100

Histogram = Mapping[str, int]  # a bin's lowest value, or a text, to its count
Histograms = Mapping[str, Histogram]


def histogram(values: IntArray) -> Histogram:
    counts = np.bincount(values)
    return {str(value): int(counts[value]) for value in np.flatnonzero(counts)}


def by_value(values: IntArray) -> Histogram:
    """The same for values that may be negative or large."""
    found, counts = np.unique(values, return_counts=True)
    return dict(zip(map(str, found.tolist()), counts.tolist(), strict=True))


def by_powers_of_two(values: IntArray) -> Histogram:
    """
    >>> by_powers_of_two(np.array([0, 1, 4, 7, 8]))
    {'0': 1, '1': 1, '4': 2, '8': 1}
    """
    bit_lengths = np.frexp(values)[1].astype(np.int64)
    return {str(1 << int(bits) >> 1): count for bits, count in histogram(bit_lengths).items()}


def rounded_up(values: IntArray) -> Histogram:
    """Each bin is named for its highest value, which is at most an eighth more than its lowest.

    >>> rounded_up(np.array([3, 1000, 1024, 1025]))
    {'3': 1, '1024': 2, '1152': 1}
    """
    shifts = np.maximum(np.frexp(values)[1].astype(np.int64) - 4, 0)
    return by_value(-(-values >> shifts) << shifts)


def by_fill(used: IntArray, length: int) -> Histogram:
    """
    >>> by_fill(np.array([2, 9, 10]), length=10)
    {'20': 1, '90': 1, '95': 1}
    """
    return histogram(np.minimum(used * 100 // length, 99) // FILL_STEP * FILL_STEP)


class HistogramSum:
    def __init__(self, parts: Iterable[Histograms] = ()) -> None:
        self._sums: dict[str, Counter[str]] = defaultdict(Counter)
        for part in parts:
            self.add(part)

    def add(self, histograms: Histograms) -> None:
        for name, bins in histograms.items():
            self._sums[name].update(bins)

    def result(self, most_characters: int) -> dict[str, dict[str, int]]:
        """Bins in rising order, and texts from the commonest down."""
        return {
            name: dict(
                sorted(bins.items(), key=lambda each: (-each[1], each[0]))[:most_characters]
                if name in _OF_TEXTS
                else sorted(bins.items(), key=lambda each: int(each[0]))
            )
            for name, bins in sorted(self._sums.items())
        }
