"""A first reading of all the input, whose finding is staged for the workers of the second."""

import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.dataset.briefing import Staged
from corpusmill.dataset.staging import Staging
from transforms.step import Collection, Transform


class Survey(Transform):
    """Batches in. One element out, once `conclude` of the sum of every `look` is in `target`.

    `add` puts a part into a total, which it may change. The parts come in any order.
    """

    def __init__(
        self,
        staging: Staging,
        target: Staged[Any],
        *,
        look: Callable[[Batch[Any]], Any],
        add: Callable[[Any, Any], Any],
        conclude: Callable[[Any], Any],
    ) -> None:
        super().__init__()
        self._look, self._sum = look, _Sum(add)
        self._stage = _stage, staging, target, conclude

    def expand(self, batches: Collection) -> Collection:
        return (
            batches
            | "Look" >> beam.Map(_call, self._look)
            | "Add" >> beam.CombineGlobally(self._sum)
            | "Stage" >> beam.Map(*self._stage)
        )


class _Sum(beam.CombineFn):
    """Beam's wrapper for a plain function would copy the total for every few parts."""

    def __init__(self, add: Callable[[Any, Any], Any]) -> None:
        self._add = add

    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, part: Any) -> Any:
        if part is None:
            return total
        return copy.deepcopy(part) if total is None else self._add(total, part)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        totals = iter(totals)
        return functools.reduce(self.add_input, totals, next(totals, None))

    def extract_output(self, total: Any) -> Any:
        return total


def _call(batch: Any, look: Callable[[Batch[Any]], Any]) -> Any:
    return look(batch)


def _stage(total: Any, staging: Staging, target: Any, conclude: Any) -> None:
    if staging.is_open():
        finding = conclude(total)
        with staging.writing():
            target.save(finding)
