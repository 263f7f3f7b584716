"""The public `Collator`. See docs/collator.md."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from corpusmill.collating import TooDeepError, UnpaddableError, fields
from corpusmill.collating.backends import checked_backend, detect_backend
from corpusmill.collating.dtypes import dtype_name
from corpusmill.collating.padding import pad
from corpusmill.errors import UsageError

_DEFAULT = fields.Padding()


class Collator:
    """Pads a list of samples into one batch. Each batch's own values decide its dtypes.

    >>> collate = Collator("raw").set_pad("labels", pad_val=-100).set_ignore("url")
    >>> collate([
    ...     {"ids": [7, 8], "labels": [1, 0], "text": "你好", "url": "a"},
    ...     {"ids": [9],    "labels": [1],    "text": "好",   "url": "b"},
    ... ])
    {'ids': [[7, 8], [9, 0]], 'labels': [[1, 0], [1, -100]], 'text': ['你好', '好']}
    """

    def __init__(self, backend: str | None = "auto") -> None:
        self._backend = checked_backend(backend)
        self._settings: fields.Paddings = {}

    def __call__(self, batch: Iterable[Any]) -> Any:
        if isinstance(batch, Mapping | str | bytes) or not hasattr(batch, "__iter__"):
            raise UsageError(f"a batch must be a list of samples, got {type(batch).__name__}")
        samples = list(batch)
        if not samples:
            raise UsageError("the batch is empty. Give the collator at least one sample.")
        if self._backend == "auto":
            self._backend = detect_backend()  # once, so that a later import changes nothing
        return fields.by_field(samples, self._settings, self._finish)

    def set_pad(
        self,
        field_name: Hashable,
        pad_val: complex | np.number[Any] | np.bool_ | None = 0,
        dtype: Any = None,
        backend: str | None = "auto",
        pad_fn: Callable[[list[Any]], Any] | None = None,
    ) -> "Collator":
        """Say how to pad a field, in place of any earlier setting for it.

        `field_name` is a key, a tuple of keys, a position such as "_0", or "_single". With None
        for `pad_val` or `backend` the values stay a list, and "auto" is the collator's backend.
        `pad_fn` takes that list and returns the batch's field, whatever the other arguments are.
        """
        path = fields.path_of(field_name)
        try:
            padding = _padding(pad_val, dtype, backend, pad_fn)
        except UsageError as error:
            raise UsageError(f"field {fields.name_of(path)}: {error}") from None
        fields.check_unrelated(path, self._settings)
        self._settings[path] = padding
        return self

    def set_ignore(self, *field_names: Hashable) -> "Collator":
        """Leave these fields out of every batch."""
        paths = [fields.path_of(name) for name in field_names]
        if () in paths:
            raise UsageError("ignoring '_single' would leave nothing. Name fields of the sample.")
        for path in paths:
            fields.check_unrelated(path, [*self._settings, *paths])
        self._settings.update(dict.fromkeys(paths))
        return self

    def set_backend(self, backend: str | None) -> "Collator":
        """Choose the backend of all fields that have none of their own."""
        self._backend = checked_backend(backend)
        return self

    def _finish(self, path: fields.FieldPath, column: list[Any]) -> Any:
        padding = self._settings.get(path) or _DEFAULT
        if padding.function is not None:
            try:
                return padding.function(column)
            except Exception as error:
                error.add_note(f"in the pad_fn of field {fields.name_of(path)}")
                raise
        backend = self._backend if padding.backend == "auto" else padding.backend
        if backend is None or padding.value is None:
            return column
        try:
            return pad(column, padding, backend)
        except (UnpaddableError, TooDeepError) as error:
            if isinstance(error, UnpaddableError) and path not in self._settings:
                return column
            raise UsageError(
                f"field {fields.name_of(path)} cannot be padded: {error}. Change the values or the "
                "arguments of set_pad, where pad_val=None passes them through."
            ) from None


def _padding(value: Any, dtype: Any, backend: str | None, function: Any) -> fields.Padding:
    if function is not None:
        if not callable(function):
            raise UsageError(f"pad_fn must be a function or None, got {function!r}")
        return fields.Padding(function=function)
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float | complex | None):
        raise UsageError(f"pad_val must be a number or None, got {value!r}. For text, use pad_fn.")
    return fields.Padding(
        value, None if dtype is None else dtype_name(dtype), checked_backend(backend)
    )
