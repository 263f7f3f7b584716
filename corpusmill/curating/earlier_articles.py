"""The signatures of a recipe's finished sources, held in memory for the sources that follow.

A search that entered them all for each source would take the square of the number of sources.
Only an article that shares a key with one of the new source can be an original. So those are
looked up here, and the search finds the same copies from them alone.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import IntArray, distinct, ranges
from corpusmill.curating.candidates import INDEX_BITS, INDEX_MASK, rows_by_bucket
from corpusmill.curating.signatures import Signatures


class _Run(NamedTuple):
    """Consecutive articles, and their keys in sorted order."""

    signatures: Signatures
    units: IntArray  # of each article: its dataset's number, and its unit
    keys: IntArray
    articles: IntArray  # that each key is of

    def followed_by(self, later: "_Run") -> "_Run":
        later = later._replace(articles=later.articles + len(self.signatures))
        pairs: Iterable[Any] = zip(self, later, strict=True)
        return _sorted(*(np.concatenate(pair) for pair in pairs))


def _sorted(signatures: Signatures, units: IntArray, keys: IntArray, articles: IntArray) -> _Run:
    order = keys.argsort(kind="stable")
    return _Run(signatures, units, keys[order], articles[order])


def _keys_and_articles(block: Signatures) -> tuple[IntArray, IntArray]:
    words = rows_by_bucket(block)[1][:, 0]
    return words >> INDEX_BITS, words & INDEX_MASK


class EarlierArticles:
    """Each run is over twice as long as the next, so there are few, and few merges of each key."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    @property
    def signature_bytes(self) -> int:
        return sum(run.signatures.nbytes for run in self._runs)

    def add(self, dataset: int, unit: int, block: Signatures) -> None:
        """Blocks come in the order of their articles."""
        run = _sorted(block, np.full((len(block), 2), (dataset, unit)), *_keys_and_articles(block))
        while self._runs and len(self._runs[-1].keys) <= 2 * len(run.keys):
            run = self._runs.pop().followed_by(run)
        self._runs.append(run)

    def sharing_a_key(self, blocks: list[Signatures]) -> tuple[Signatures, IntArray] | None:
        """The signatures of those articles, in order, and each one's dataset and unit."""
        if not blocks or not self._runs:
            return None
        wanted = distinct(np.concatenate([_keys_and_articles(block)[0] for block in blocks]))
        signatures, units = [], []
        for run in self._runs:
            starts = run.keys.searchsorted(wanted)
            counts = run.keys.searchsorted(wanted, side="right") - starts
            articles = distinct(run.articles[ranges(starts, counts)])
            signatures.append(run.signatures[articles])
            units.append(run.units[articles])
        return np.concatenate(signatures), np.concatenate(units)
