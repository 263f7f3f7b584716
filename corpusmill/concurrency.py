"""Waiting for many requests at once, since a store takes tens of milliseconds for each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 32


def in_parallel(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    try:
        return [*pool.map(request, items)]
    finally:
        pool.shutdown(cancel_futures=True)


def fitting(room: int, size: int) -> int:
    """How many requests for `size` bytes may be under way, if their answers must fit the room.

    >>> fitting(100, 0), fitting(100, 30), fitting(100, 500)
    (32, 3, 1)
    """
    return min(max(room // max(size, 1), 1), REQUESTS_AT_ONCE)


def ahead(request: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """Like `map`, but the next `count` requests are under way, from the moment of this call.

    >>> [*ahead(str, range(5), 2)]
    ['0', '1', '2', '3', '4']
    """
    pool = ThreadPoolExecutor(count)
    unbegun = (pool.submit(request, item) for item in items)
    begun = deque(islice(unbegun, count))

    def results() -> Iterator[Result]:
        while begun:
            result = begun.popleft().result()
            begun.extend(islice(unbegun, 1))
            yield result

    return results()
