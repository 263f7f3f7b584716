"""Making a tokenizer, or a step's tables, once for a run of a recipe's sources that need it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_latest: ContextVar[dict[Hashable, tuple[object, Any]]] = ContextVar("latest")


@contextmanager
def reusing() -> Iterator[None]:
    """It holds for this thread alone, so no two threads share a table."""
    token = _latest.set({})
    try:
        yield
    finally:
        _latest.reset(token)


def is_reusing() -> bool:
    return _latest.get(None) is not None


def reused(kind: Hashable, key: object, make: Callable[[], Value]) -> Value:
    """The latest value of this kind, if it has this key. Outside `reusing`, always a new one."""
    latest = _latest.get({})
    if kind not in latest or latest[kind][0] != key:
        latest[kind] = key, make()
    value: Value = latest[kind][1]
    return value
