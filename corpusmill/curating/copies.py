"""The two readings of a work unit in de-duplication: one signs it, and one drops its copies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from corpusmill.arrays import IntArray
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.duplicates import BLOCK_ARTICLES, Findings, Search, Signed
from corpusmill.curating.signatures import DedupPolicy, Signatures
from corpusmill.errors import UsageError
from corpusmill.settings import SIGNATURE_VERSION

_OTHER_ARTICLES = (
    "--dedup reads the input twice, and the second reading gave other articles than the first. "
    "Make --function give the same result each time for the same text."
)


class EarlierDataset(NamedTuple):
    """One that --dedup_against names, or a source above this one in a recipe."""

    name: str
    folder: str
    identity: str
    is_of_this_run: bool = False  # then the identity is its build's, which is known sooner


def compared(batch: Batch[Any], policy: DedupPolicy) -> Articles:
    """A long system prompt would make near copies of all the conversations that have it."""
    return (
        batch.holding(batch.data.without_preambles).judged
        if policy.mode == "near"
        else batch.judged
    )


def _with_checksum(articles: Articles, before: int) -> int:
    return crc32(articles.codes.data, crc32(articles.offsets.data, before))


class Signer:
    """Gathers each unit's signatures into blocks, each of which has whole batches."""

    def __init__(self, policy: DedupPolicy) -> None:
        self._policy, self._first, self._checksum = policy, 0, 0
        self._held: list[Signatures] = []

    def add(self, batch: Batch[Any]) -> Iterator[Signed]:
        """Gives the blocks that are complete."""
        if batch.first:
            self._first, self._checksum, self._held = 0, 0, []
        signatures = self._policy.sign(articles := compared(batch, self._policy))
        if sum(map(len, self._held)) + len(signatures) > BLOCK_ARTICLES:
            yield self._take(batch.unit)
        if len(signatures):
            self._held.append(signatures)
            self._checksum = _with_checksum(articles, self._checksum)
        if batch.last and self._held:
            yield self._take(batch.unit)

    def _take(self, unit: int) -> Signed:
        block = Signed(unit, self._first, np.concatenate(self._held), self._checksum)
        self._first, self._checksum, self._held = self._first + len(block.signatures), 0, []
        return block


def signed(batch: Batch[Any], policy: DedupPolicy, signatures: Signatures | None) -> Batch[Any]:
    """The batch with its signatures, for the dataset to keep."""
    return replace(batch, ledger=replace(batch.ledger, signatures=signatures)).noting(
        dedup=policy.mode, dedup_threshold=policy.threshold, signature_version=SIGNATURE_VERSION
    )


class CopyDropper:
    """Drops the copies that the search has found in each unit."""

    def __init__(self, search: Search, earlier: Sequence[EarlierDataset]) -> None:
        self._search, self._policy, self._earlier = search, search.policy, earlier

    def __call__(self, batch: Batch[Any]) -> Batch[Any]:
        if batch.first:
            self._waiting = self._search.findings(batch.unit)
            self._found: Findings | None = None
            self._done = self._checksum = 0  # of the current block
        articles = compared(batch, self._policy)
        originals, signatures = np.full((len(articles), 4), -1), None
        if len(with_text := np.flatnonzero(articles.lengths)):
            found, first, stop = self._advance(articles, len(with_text))
            low, high = found.indexes.searchsorted([first, stop])
            originals[with_text[found.indexes[low:high] - first]] = found.originals[low:high]
            signatures = found.signatures[first:stop]
        if batch.last and (self._found or next(self._waiting, None)):
            raise UsageError(_OTHER_ARTICLES)

        batch = signed(batch, self._policy, signatures)
        if self._earlier:
            batch = batch.noting(dedup_against=[dataset.name for dataset in self._earlier])
        is_old = (originals[:, 0] >= 0) & (originals[:, 0] < len(self._earlier))
        old, originals = originals[is_old], originals[~is_old]
        by = Counter(self._earlier[number].name for number in old[:, 0].tolist())
        batch = batch.dropping(is_old, "in_earlier_dataset", by=by, details=self._details(old))
        is_copy = originals[:, 0] >= 0
        details = self._details(originals[is_copy])
        return batch.dropping(is_copy, f"{self._policy.mode}_duplicate", details=details)

    def _advance(self, articles: Articles, count: int) -> tuple[Findings, int, int]:
        """The findings about the block that these articles are in, and their range in it."""
        if not (found := self._found or next(self._waiting, None)):
            raise UsageError(_OTHER_ARTICLES)
        first, stop = self._done, self._done + count
        self._found, self._done = found, stop
        self._checksum = _with_checksum(articles, self._checksum)
        if stop >= found.block.articles:
            if self._checksum != found.block.text_checksum:
                raise UsageError(_OTHER_ARTICLES)
            self._found, self._done, self._checksum = None, 0, 0
        return found, first, stop

    def _details(self, originals: IntArray) -> list[dict[str, Any]]:
        folders = [*(dataset.folder for dataset in self._earlier), None]
        return [{"copy_of": [folders[number], *rest]} for number, *rest in originals.tolist()]
