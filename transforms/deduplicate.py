"""Reading articles without their copies, in a pipeline of one's own."""

from dataclasses import replace
from typing import Any

import apache_beam as beam

from corpusmill.curating.copies import DedupPolicy
from corpusmill.settings import Dedup
from transforms.clean import CleanArticles
from transforms.copies import CheckLocalLimit, DropCopies, FindCopies
from transforms.read import ReadArticles, ReadUnits
from transforms.step import Collection, Transform, shuffles_in_memory


class Deduplicate(Transform):
    """What `source` reads, through `clean`, without the articles that copy an earlier one.

    It takes the place of `source` because it reads twice, so that no text crosses a shuffle.
    """

    def __init__(
        self,
        source: ReadArticles,
        dedup: Dedup = "exact",
        *,
        dedup_threshold: float | None = None,
        clean: CleanArticles | None = None,
    ) -> None:
        super().__init__()
        self._plan, self._clean = source.plan, clean
        self._policy = DedupPolicy(dedup, dedup_threshold)

    def expand(self, begin: Collection) -> Collection:
        policy = self._policy
        units = to_sign = begin | "Units" >> beam.Create(self._plan.units)
        if shuffles_in_memory(begin.pipeline):
            fits = units | "ReadToCount" >> ReadUnits(self._plan) | CheckLocalLimit(policy)
            to_sign = units | "Await" >> beam.Map(_first, beam.pvalue.AsSingleton(fits))
        signed = to_sign | "ReadToSign" >> ReadUnits(self._plan)
        copies = self._cleaned(signed, "CleanToSign") | FindCopies(policy)
        joined = (units | beam.Map(_with_index), copies) | beam.CoGroupByKey() | beam.Map(_knowing)
        return self._cleaned(joined | "Read" >> ReadUnits(self._plan), "Clean") | DropCopies(policy)

    def _cleaned(self, articles: Collection, label: str) -> Collection:
        return articles | label >> self._clean if self._clean else articles


def _first(unit: Any, _: object) -> Any:
    return unit


def _with_index(unit: Any) -> tuple[int, Any]:
    return unit.index, unit


def _knowing(group: tuple[int, Any]) -> Any:
    (unit,), copies = group[1]
    return replace(unit, copies=b"".join(copies))
