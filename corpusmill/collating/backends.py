"""The frameworks that a padded array can go to. None is imported until a batch needs it."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from corpusmill.collating.dtypes import BFLOAT16, tensor_dtype
from corpusmill.errors import UsageError


def _read(tensor: Any) -> Any:
    wide = tensor.float() if tensor_dtype(tensor.dtype) == BFLOAT16 else tensor
    return wide.detach().cpu().numpy()


def _read_tensorflow(tensor: Any) -> Any:
    return tensor.numpy().astype("float32") if tensor.dtype.name == BFLOAT16 else tensor.numpy()


@dataclass(frozen=True)
class Framework:
    convert: Callable[[Any, NDArray[Any]], Any]  # given the framework's module
    to_bfloat16: Callable[[Any, Any], Any] = lambda module, tensor: tensor.to(module.bfloat16)
    read: Callable[[Any], Any] = _read
    tensor_class: str = "Tensor"
    lacks: tuple[str, ...] = ()  # dtypes
    widens_arrays: bool = False  # arrays from elsewhere become int64 or float32, as in fastNLP


_WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
_COMPLEX = ("complex64", "complex128")

# In the order in which `auto` prefers them.
FRAMEWORKS = {
    "torch": Framework(lambda torch, array: torch.from_numpy(array), widens_arrays=True),
    "paddle": Framework(
        lambda paddle, array: paddle.to_tensor(array),
        lacks=_WIDE_UNSIGNED,  # it would take the bits of a uint16 for a bfloat16
    ),
    "jittor": Framework(
        # Unless it is given the dtype, it cuts 64 bits to 32.
        lambda jittor, array: jittor.array(array, dtype=array.dtype.name),
        read=lambda tensor: tensor.data.copy(),  # its numpy() gives garbage under NumPy 2
        tensor_class="Var",
        lacks=(BFLOAT16, *_COMPLEX),
    ),
    "oneflow": Framework(
        lambda oneflow, array: oneflow.tensor(array),
        lacks=("int16", *_WIDE_UNSIGNED, *_COMPLEX),
        widens_arrays=True,
    ),
    "tensorflow": Framework(
        lambda tf, array: tf.convert_to_tensor(array),
        to_bfloat16=lambda tf, tensor: tf.cast(tensor, BFLOAT16),
        read=_read_tensorflow,
    ),
}
BACKENDS = ("raw", "numpy", *FRAMEWORKS, "auto", None)


def checked_backend(backend: str | None) -> str | None:
    if backend not in BACKENDS:
        names = ", ".join(map(repr, BACKENDS))
        raise UsageError(f"backend must be one of {names}, got {backend!r}")
    return backend


def detect_backend() -> str:
    """The framework that is calling, or else one that is imported, or else NumPy."""
    frame = inspect.currentframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in FRAMEWORKS:
            return "numpy" if package == "jittor" else package  # its loader converts by itself
        frame = frame.f_back
    return next((name for name in FRAMEWORKS if sys.modules.get(name)), "numpy")


def framework_of(kind: type) -> str | None:
    """The framework that has this class for its tensors."""
    for name, framework in FRAMEWORKS.items():
        if getattr(sys.modules.get(name), framework.tensor_class, None) in kind.__mro__:
            return name
    return None


def convert(array: NDArray[Any], backend: str, *, bfloat16: bool) -> Any:
    if backend not in FRAMEWORKS:
        return array.tolist() if backend == "raw" else array
    try:
        module = import_module(backend)
    except ImportError as error:
        raise UsageError(
            f"backend {backend!r} cannot be imported ({error}). Install it, or choose another."
        ) from error
    framework = FRAMEWORKS[backend]
    tensor = framework.convert(module, array)
    return framework.to_bfloat16(module, tensor) if bfloat16 else tensor
