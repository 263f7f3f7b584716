"""The decorator that compiles a loop over arrays."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

_WAITING: dict[str, list[Callable[..., object]]] = {}  # by module: kernels that Numba has not seen
_LOCK = threading.Lock()
_on_compiling: list[Callable[[], object]] = []
_is_interpreted = ContextVar("is_interpreted", default=False)


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. A process that calls none never imports Numba.

    The GIL is released, or gRPC's keepalive would starve during a long batch. A kernel may call
    only kernels in its own file: Numba's cache does not notice changes in other files.
    """
    _WAITING.setdefault(function.__module__, []).append(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if _is_interpreted.get():
            return function(*arguments)
        _hand_to_numba(function.__module__)
        return function.__globals__[function.__name__](*arguments)

    return cast(Function, call)


@contextmanager
def interpreted() -> Iterator[None]:
    """Run kernels as plain Python, where there is less to do than to load Numba."""
    import numpy as np

    token = _is_interpreted.set(True)
    try:
        with np.errstate(over="ignore"):  # compiled, they wrap around
            yield
    finally:
        _is_interpreted.reset(token)


@kernel
def warm_up() -> None:
    """The first kernel of a process takes most of a second to load, whichever it is."""


def note_compiling() -> None:
    """Tell whoever asked to know that a kernel is being compiled, here or by a worker."""
    with suppress(IndexError):  # nobody asked, or they have been told
        _on_compiling.pop()()


def when_compiling(callback: Callable[[], object]) -> None:
    """Have it called, once, if a kernel is not in the cache. It replaces any earlier one."""
    _on_compiling[:] = [callback]


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            note_compiling()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())  # type: ignore[no-untyped-call]
    return numba


def _hand_to_numba(module: str) -> None:
    """All of a module's at once, since Numba looks up the kernels that one calls by name."""
    with _LOCK:
        for function in _WAITING.pop(module, ()):
            numba = _numba()
            try:
                compiled = numba.njit(nogil=True, cache=True)(function)
            except RuntimeError:  # neither the package's folder nor the user's cache can be written
                compiled = numba.njit(nogil=True)(function)
            function.__globals__[function.__name__] = compiled
