"""Pickled lists and arrays. Nothing that a pickle names is ever imported or called."""

import pickle
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from corpusmill.errors import InputError
from corpusmill.reading.chunks import compression_of, suffix_of
from corpusmill.reading.input_file import InputFile
from corpusmill.sizes import MB

MAX_PICKLE_MB = 2000  # it is loaded whole

_LABELS_NAME = re.compile(r"(?<![^\W_])(y|labels?)(?![^\W_])", re.IGNORECASE)
_PLAIN_DTYPE = re.compile(r"[<>|=]([biuf][1248]|U[1-9]\d{0,5})")


def is_pickle(path: str) -> bool:
    return suffix_of(path) in (".pkl", ".pickle")


def pair_pickles(files: Sequence[InputFile]) -> tuple[list[InputFile], dict[str, InputFile]]:
    """The files to read, and for each pickle of texts, the pickle of its labels.

    >>> pair_pickles([InputFile(name, 1, "") for name in ("/val_x.pkl", "/val_y.pkl")])[1]
    {'/val_x.pkl': InputFile(path='/val_y.pkl', size=1, revision='', depth=0)}
    """
    pickles = {file.path.lower(): file for file in files if is_pickle(file.path)}
    labels = {}
    for path, file in pickles.items():
        folder, _, name = path.rpartition("/")
        if _LABELS_NAME.search(name):
            texts = pickles.get(f"{folder}/{_LABELS_NAME.sub('x', name)}")
            others = [each for each in pickles.values() if each is not file]
            if not texts and len(others) != 1:
                raise InputError(
                    f"{file.path}: labels, with no pickle of texts to go with them. Pass both, "
                    "named like train_x.pkl and train_y.pkl."
                )
            labels[(texts or others[0]).path] = file
    return [file for file in files if file not in labels.values()], labels


def load_list(file: InputFile) -> Sequence[object]:
    if compression_of(file.path):
        raise InputError(f"{file.path}: a compressed pickle. Unpack it.")
    if file.size > MAX_PICKLE_MB * MB:
        raise InputError(
            f"{file.path}: over {MAX_PICKLE_MB} MB. Split it, or save it as JSON lines."
        )
    with file.open() as stored:
        try:
            rows = plain(_Unpickler(stored, encoding="latin1").load())
        except OSError:
            raise
        except Exception as error:  # pickle documents no limit to what damage can raise
            raise InputError(
                f"{file.path}: not a pickle of plain lists or arrays ({error!s:.200}). Save it "
                "again as a list, or as JSON lines."
            ) from None
    if not isinstance(rows, list):
        raise InputError(f"{file.path}: holds no list, and it needs one, with an item a row.")
    return rows


def plain(value: object) -> object:
    """A list in place of a tuple or an array, and a number in place of NumPy's."""
    if isinstance(value, _Array):
        return value.items
    return [*value] if isinstance(value, tuple) else value


class _Dtype:
    """Stands in for NumPy's, which can be made to misread memory."""

    def __init__(self, code: str, *_: object) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Array:
    def __init__(self, *_: object) -> None:
        self.items: object = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_fortran, data = state
        self.items = _items(data, dtype, shape, "F" if is_fortran else "C")


def _items(data: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any = "C") -> object:
    if isinstance(data, list):  # of objects, always in C's order
        width = shape[1] if len(shape) == 2 else 0
        return [data[n : n + width] for n in range(0, len(data), width)] if width else data
    if not _PLAIN_DTYPE.fullmatch(code := dtype.order + dtype.code) or len(shape) > 2 or not data:
        raise pickle.UnpicklingError(f"an array of {dtype.code} and shape {shape}")
    return np.frombuffer(_bytes(data), code).reshape(shape, order=order).tolist()


def _bytes(data: Any, *_: object) -> Any:
    return data.encode("latin1") if isinstance(data, str) else data


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _items(data, dtype, ()),
    "numpy.core.numeric._frombuffer": _items,
    "_codecs.encode": _bytes,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get(f"{module}.{name}".replace("._core.", ".core.")):
            # A new function each time, so that the pickle can set no attribute of ours.
            return lambda *arguments: stand_in(*arguments)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")
