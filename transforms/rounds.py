"""Work that is done in rounds, each of which begins when all of the one before is finished."""

from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam
from apache_beam.transforms.combiners import ToList

from transforms.step import Collection, Transform

Function = Callable[[Any], Iterable[Any]]


class Round(Transform):
    """Turns one element, the results of the round before, into the list of this round's results.

    `plan` makes tasks of that element, and the workers call `work` on each. Tasks and results are
    small: the data itself goes through a `Spill`. Nothing is done once `is_wanted` says no, as in a
    runner's retry after the dataset was published.
    """

    def __init__(
        self, label: str, plan: Function, work: Function, is_wanted: Callable[[], bool]
    ) -> None:
        super().__init__(label)
        self._plan, self._work, self._is_wanted = plan, work, is_wanted

    def expand(self, before: Collection) -> Collection:
        return (
            before
            | "Plan" >> beam.FlatMap(_call_if_wanted, self._plan, self._is_wanted)
            | "Spread" >> beam.Reshuffle()
            | "Work" >> beam.FlatMap(_call_if_wanted, self._work, self._is_wanted)
            | "Await" >> ToList()
        )


def _call_if_wanted(element: Any, function: Any, is_wanted: Any) -> Iterable[Any]:
    results: Iterable[Any] = function(element) if is_wanted() else ()
    return results
