"""The two halves of de-duplication: one reading finds the copies, and the next drops them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batch import Batch
from corpusmill.curating.copies import LOCAL_LIMITS, DedupPolicy, Parcel, by_key, from_parcels
from corpusmill.curating.dropping import dropping
from corpusmill.errors import UsageError
from corpusmill.text.articles import Articles
from transforms.step import Collection, Transform, UnitOrder

_ROWS_AT_ONCE = 1 << 19


class CheckLocalLimit(Transform):
    """Articles in. One element out, unless the local runner could not hold their hashes."""

    def __init__(self, policy: DedupPolicy) -> None:
        super().__init__()
        self._total = _LimitedSum(policy.mode, LOCAL_LIMITS[policy.mode])

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.Map(_size) | beam.CombineGlobally(self._total)


def _size(batch: Any) -> int:
    return len(batch.data)


class _LimitedSum(beam.CombineFn):
    """It raises as soon as any worker's own count is over, not when all has been read."""

    def __init__(self, mode: str, limit: int) -> None:
        self._mode, self._limit = mode, limit

    def create_accumulator(self) -> int:
        return 0

    def add_input(self, total: int, count: int) -> int:
        return self.merge_accumulators([total, count])

    def merge_accumulators(self, totals: Iterable[int]) -> int:
        if (total := sum(totals)) > self._limit:
            raise UsageError(
                f"--dedup {self._mode} on the local runner takes at most {self._limit:,} articles, "
                "and the input has more. Use ./run_flink.sh, which shuffles on disk."
            )
        return total

    def extract_output(self, total: int) -> int:
        return total


class FindCopies(Transform):
    """Articles in. For each unit that has copies, its number and their sorted places out."""

    def __init__(self, policy: DedupPolicy) -> None:
        super().__init__()
        self._policy = policy

    def expand(self, articles: Collection) -> Collection:
        return (
            articles
            | "Sign" >> beam.ParDo(_Sign(self._policy))
            | "ByKey" >> beam.GroupByKey()
            | "Compare" >> beam.FlatMap(_compare, self._policy)
            | "ByUnit" >> beam.GroupByKey()
            | "Merge" >> beam.Map(_merge)
        )


class _Sign(beam.DoFn):
    def __init__(self, policy: DedupPolicy) -> None:
        self._policy = policy

    def process(self, batch: Batch[Articles]) -> Iterator[Parcel]:
        if batch.first:
            self._before = 0
            self._held: list[IntArray] = []  # so that parcels are few
        self._held.append(self._policy.rows(batch.data, batch.unit, self._before))
        self._before += len(batch.data)
        if batch.last or sum(map(len, self._held)) > _ROWS_AT_ONCE:
            yield from by_key(self._held, partitions=2 * batch.unit_count)
            self._held = []


def _compare(group: tuple[int, Iterable[bytes]], policy: DedupPolicy) -> Iterator[Parcel]:
    return policy.copies_among(group[1])


def _merge(group: tuple[int, Iterable[bytes]]) -> Parcel:
    return group[0], np.unique(from_parcels(group[1])).tobytes()


class DropCopies(Transform):
    """Leaves out the articles at each batch's `copies`. They must come as `FindCopies` saw them."""

    def __init__(self, policy: DedupPolicy) -> None:
        super().__init__()
        self._policy = policy

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.ParDo(_Drop(self._policy))


class _Drop(beam.DoFn):
    def __init__(self, policy: DedupPolicy) -> None:
        self._policy = policy

    def start_bundle(self) -> None:
        self._order = UnitOrder()

    def process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        self._order.check(batch)
        if batch.first:
            self._before, self._places = 0, from_parcels([batch.copies])
        first, self._before = self._before, self._before + len(batch.data)
        low, high = self._places.searchsorted([first, self._before])
        is_copy = np.zeros(len(batch.data), bool)
        is_copy[self._places[low:high] - first] = True
        policy = self._policy
        batch = replace(batch, copies=b"").noting(
            dedup=policy.mode, dedup_threshold=policy.threshold
        )
        yield dropping(batch, is_copy, f"{policy.mode}_duplicate")
