"""The two readings of a work unit in de-duplication: one signs it, and one drops its copies."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.dropping import dropping
from corpusmill.curating.duplicates import BLOCK_ARTICLES, Findings
from corpusmill.curating.signatures import VERSION, DedupPolicy, Signatures
from corpusmill.errors import UsageError

_OTHER_ARTICLES = (
    "--dedup reads the input twice, and the second reading gave other articles than the first. "
    "Make --function give the same result each time for the same text."
)


class EarlierDataset(NamedTuple):
    """One that --dedup_against names."""

    name: str
    folder: str
    digest: str  # of its signatures


class Signer:
    """Gathers one unit's signatures into blocks, each of which has whole batches."""

    def __init__(self, policy: DedupPolicy) -> None:
        self._policy, self._first = policy, 0
        self._held: list[Signatures] = []

    def add(self, batch: Batch[Articles]) -> Iterator[tuple[int, int, Signatures]]:
        """Gives the blocks that are complete: the unit, the first article's number, the rows."""
        signatures = self._policy.sign(batch.data)
        if sum(map(len, self._held)) + len(signatures) > BLOCK_ARTICLES:
            yield batch.unit, *self._take()
        self._held += [signatures] if len(signatures) else []
        if batch.last and self._held:
            yield batch.unit, *self._take()

    def _take(self) -> tuple[int, Signatures]:
        first, signatures = self._first, np.concatenate(self._held)
        self._first, self._held = first + len(signatures), []
        return first, signatures


class CopyDropper:
    """Drops one unit's copies. It signs the articles again, for the dataset to keep, and so also
    sees whether they are the ones that the findings are about.
    """

    def __init__(
        self, policy: DedupPolicy, earlier: Sequence[EarlierDataset], findings: Iterable[Findings]
    ) -> None:
        self._policy, self._earlier, self._waiting = policy, earlier, iter(findings)
        self._found: Findings | None = None
        self._done = self._checksum = 0  # of the current block
        self._settings: dict[str, Any] = {"dedup": policy.mode, "dedup_threshold": policy.threshold}
        self._settings["signature_version"] = VERSION
        if earlier:
            self._settings["dedup_against"] = [dataset.name for dataset in earlier]

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        signatures = self._policy.sign(batch.data)
        originals = np.full((len(batch.data), 4), -1)
        if len(signatures):
            indexes, found = self._copies_among(signatures)
            originals[np.flatnonzero(batch.data.lengths)[indexes]] = found
        if batch.last and (self._found or next(self._waiting, None)):
            raise UsageError(_OTHER_ARTICLES)

        ledger = replace(batch.ledger, signatures=signatures.tobytes())
        batch = replace(batch, duplicates=(), ledger=ledger).noting(**self._settings)
        is_old = (originals[:, 0] >= 0) & (originals[:, 0] < len(self._earlier))
        old, originals = originals[is_old], originals[~is_old]
        by = Counter(self._earlier[number].name for number in old[:, 0].tolist())
        batch = dropping(batch, is_old, "in_earlier_dataset", by=by, details=self._details(old))
        is_copy = originals[:, 0] >= 0
        details = self._details(originals[is_copy])
        return dropping(batch, is_copy, f"{self._policy.mode}_duplicate", details=details)

    def _copies_among(self, signatures: Signatures) -> tuple[IntArray, IntArray]:
        if not (found := self._found or next(self._waiting, None)):
            raise UsageError(_OTHER_ARTICLES)
        first, stop = self._done, self._done + len(signatures)
        self._found, self._done = found, stop
        self._checksum = zlib.crc32(signatures.data, self._checksum)
        if stop >= found.block.articles:
            if self._checksum != found.block.checksum:
                raise UsageError(_OTHER_ARTICLES)
            self._found, self._done, self._checksum = None, 0, 0
        low, high = found.indexes.searchsorted([first, stop])
        return found.indexes[low:high] - first, found.originals[low:high]

    def _details(self, originals: IntArray) -> list[dict[str, Any]]:
        folders = [*(dataset.folder for dataset in self._earlier), None]
        return [{"copy_of": [folders[number], *rest]} for number, *rest in originals.tolist()]
