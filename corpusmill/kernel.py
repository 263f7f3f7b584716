"""The decorator that compiles a loop over arrays."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

_KERNELS: dict[Any, FunctionType] = {}  # what `kernel` gave, to what it was given
_COMPILED: dict[FunctionType, Any] = {}
_EMITTERS: dict[Any, Callable[..., Any]] = {}
_MAKERS = {"arange", "array", "array_equal", "astype", "copy", "empty", "full", "ones", "zeros"}
_LOCK = threading.Lock()
_on_compiling: list[Callable[[], object]] = []
_is_interpreted = ContextVar("is_interpreted", default=False)


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. A process that calls none never imports Numba.

    The GIL is released, or gRPC's keepalive would starve during a long batch. A kernel may call
    any other that its module defines or imports by name.
    """
    plain = cast(FunctionType, function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if _is_interpreted.get():
            return function(*arguments)
        return (_COMPILED.get(plain) or _compiled(plain))(*arguments)

    _KERNELS[call] = plain
    return cast(Function, call)


def instruction(emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """For a function of arrays and whole numbers. In a kernel, what `emit` builds stands for it."""

    def declare(function: Function) -> Function:
        _KERNELS[function], _EMITTERS[function] = cast(FunctionType, function), emit
        return function

    return declare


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
    """The first kernel of a process takes half a second to load, whichever it is."""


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


def _compiled(function: FunctionType) -> Any:
    with _LOCK:
        called = _called_by(function)
        for each in called:
            (_offer_instruction if each in _EMITTERS else _offer_kernel)(each)
        # Numba's cache goes by a function's name, and watches only the file that defines it.
        files = {_KERNELS[each].__code__.co_filename for each in called}
        if others := sorted(files - {function.__code__.co_filename}):
            digest = hashlib.sha256(b"".join(Path(each).read_bytes() for each in others))
            function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:8]}"
        options = {"nogil": True, **_options(function)}
        try:
            compiled = _numba().njit(cache=True, **options)(function)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            compiled = _numba().njit(**options)(function)
        return _COMPILED.setdefault(function, compiled)


def _options(function: FunctionType) -> dict[str, bool]:
    """One that makes no array counts no references, which would cost more than a short call."""
    called = [_KERNELS[each] for each in _called_by(function) - _EMITTERS.keys()]
    return {"no_cfunc_wrapper": True, "_nrt": any(map(_makes_arrays, [function, *called]))}


def _makes_arrays(function: FunctionType) -> bool:
    """If this misses one, Numba says "NRT required", and _MAKERS needs another name."""
    types = function.__annotations__
    returns_one = "array" in str(types.get("return")).lower()
    return (
        returns_one or "list[" in str(types) or not _MAKERS.isdisjoint(_names_in(function.__code__))
    )


def _called_by(function: FunctionType) -> set[Any]:
    """The kernels that it calls, and those that they call."""
    named = (function.__globals__.get(name) for name in _names_in(function.__code__))
    called = {each for each in named if isinstance(each, FunctionType) and each in _KERNELS}
    return called.union(*(_called_by(_KERNELS[each]) for each in called - _EMITTERS.keys()))


def _names_in(code: Any) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, type(code)))
    return {*code.co_names}.union(*inner)


@cache
def _offer_kernel(call: Any) -> None:
    """Compiled for a caller that is a kernel, it needs no way in from Python. That saves time."""
    options = {"no_cpython_wrapper": True, **_options(_KERNELS[call])}
    _numba().extending.overload(call, options, strict=False)(lambda *_: _KERNELS[call])


@cache
def _offer_instruction(function: Any) -> None:
    from llvmlite import ir

    types, extending = _numba().types, _numba().extending
    extending.type_callable(function)(lambda _: wraps(function)(lambda *_: types.int64))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        values = [
            value
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for value, kind in pairs
        ]
        return _EMITTERS[function](ir, context, builder, signature.args, values) or ir.IntType(64)(
            0
        )

    extending.lower_builtin(function, types.VarArg(types.Any))(lower)
