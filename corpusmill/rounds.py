"""Work that is done in rounds, each of which begins when all of the one before is finished."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Round(NamedTuple):
    """`tasks` makes this round's tasks of the last one's results, and any worker may `work` on one.

    Tasks and results are small: the data itself goes through a `Spill`. Nothing is done once
    `is_wanted` says no, as in a runner's retry after the dataset was published.

    >>> Round("Square", tasks=range, work=lambda n: [n * n]).run_here(4)
    [0, 1, 4, 9]
    """

    name: str
    tasks: Callable[[Any], Iterable[Any]]
    work: Callable[[Any], Iterable[Any]]
    is_wanted: Callable[[], bool] = lambda: True

    def tasks_after(self, results: Any) -> Iterable[Any]:
        return self.tasks(results) if self.is_wanted() else ()

    def results_of(self, task: Any) -> Iterable[Any]:
        return self.work(task) if self.is_wanted() else ()

    def run_here(self, results: Any) -> list[Any]:
        return [result for task in self.tasks_after(results) for result in self.results_of(task)]
