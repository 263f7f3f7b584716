"""The fields of samples: their names, what the user has set for each, and each one's column."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corpusmill.collating import MAX_DEPTH
from corpusmill.errors import UsageError

# The keys from a sample down to a field. A whole sample has none, so it is every field's parent.
FieldPath = tuple[Hashable, ...]
SINGLE = "_single"


class FieldConflictError(UsageError, KeyError):
    """There are settings for both a field and its child."""

    __str__ = Exception.__str__  # KeyError's would put the message in quotes


@dataclass(frozen=True)
class Padding:
    """The arguments of one `set_pad`, in a form that pickles."""

    value: Any = 0
    dtype: str | None = None
    backend: str | None = "auto"
    function: Callable[[list[Any]], Any] | None = None


Paddings = dict[FieldPath, Padding | None]  # None for a field that is ignored
Finish = Callable[[FieldPath, list[Any]], Any]


def path_of(name: Hashable) -> FieldPath:
    """The keys that a name stands for.

    >>> path_of("ids"), path_of(("meta", "year")), path_of("_single")
    (('ids',), ('meta', 'year'), ())
    """
    try:
        hash(name)
    except TypeError:
        raise UsageError(f"a field's name must be a key or a tuple of keys, got {name!r}") from None
    if isinstance(name, tuple):
        return name
    return () if name == SINGLE else (name,)


def name_of(path: FieldPath) -> str:
    """As the user would write it in `set_pad`."""
    return repr(path if len(path) > 1 else path[0] if path else SINGLE)


def _is_position(path: FieldPath) -> bool:
    return len(path) == 1 and re.fullmatch(r"_(0|[1-9][0-9]*)", str(path[0])) is not None


def check_unrelated(path: FieldPath, others: Iterable[FieldPath]) -> None:
    for other in others:
        parent, child = sorted((path, other), key=len)
        if parent != child and child[: len(parent)] == parent:
            raise FieldConflictError(
                f"field {name_of(child)} is part of {name_of(parent)}, and both have a setting. "
                "Keep one of the two."
            )


def by_field(samples: list[Any], settings: Paddings, finish: Finish) -> Any:
    """Each field becomes what `finish` makes of its values.

    >>> by_field([{"a": 1, "b": {"c": 2}}, {"a": 3, "b": {"c": 4}}], {}, lambda _, column: column)
    {'a': [1, 3], 'b': {'c': [2, 4]}}
    """
    if () in settings:
        return finish((), samples)
    forms = {_form(kind) for kind in set(map(type, samples))}
    if len(forms) > 1:
        raise UsageError(
            f"the batch mixes {' and '.join(sorted(forms))}. Give all samples one form, or call "
            "set_pad('_single')."
        )
    (form,) = forms
    for path, padding in settings.items():
        if padding and not _could_have(form, samples[0], path):
            raise UsageError(
                f"set_pad names the field {name_of(path)}, but the samples are {form}. Use keys "
                "for dicts, '_0', '_1' for lists, and '_single' for whole samples."
            )
    if form == "dicts":
        return _by_key((), samples, settings, finish)
    if form == "lists":
        return _by_position(samples, settings, finish)
    return finish((), samples)


def _form(kind: type) -> str:
    if issubclass(kind, Mapping):
        return "dicts"
    if issubclass(kind, Sequence) and not issubclass(kind, str | bytes | bytearray):
        return "lists"
    return "single values"


def _could_have(form: str, sample: Any, path: FieldPath) -> bool:
    if form == "dicts":
        return path[0] in sample or not _is_position(path)
    return form == "lists" and _is_position(path)


def _by_key(
    parent: FieldPath, dicts: list[Any], settings: Paddings, finish: Finish
) -> dict[Hashable, Any]:
    if len(parent) == MAX_DEPTH:
        raise UsageError(
            f"field {name_of(parent[:1])}: dicts are nested more than {MAX_DEPTH} deep. Flatten "
            "it, or pass it through with set_pad(..., pad_val=None)."
        )
    columns: dict[Hashable, list[Any]] = {}
    for sample in dicts:
        for key, value in sample.items():
            if key in columns:
                columns[key].append(value)
            else:
                columns[key] = [value]
    batch = {}
    for key, column in columns.items():
        path = (*parent, key)
        if _is_ignored(path, settings):
            continue
        if len(column) < len(dicts):
            lacking = next(number for number, sample in enumerate(dicts) if key not in sample)
            raise UsageError(
                f"field {name_of(path)} is missing from sample {lacking} of the batch. Give it to "
                f"every sample, or call set_ignore({name_of(path)})."
            )
        if path in settings or not all(isinstance(value, Mapping) for value in column):
            batch[key] = finish(path, column)
        elif children := _by_key(path, column, settings, finish):
            batch[key] = children
    return batch


def _by_position(lists: list[Any], settings: Paddings, finish: Finish) -> list[Any]:
    lengths = list(map(len, lists))
    batch = []
    for position in range(max(lengths)):
        path = (f"_{position}",)
        if _is_ignored(path, settings):
            continue
        if position >= min(lengths):
            raise UsageError(
                f"field {name_of(path)} is missing from sample {lengths.index(min(lengths))} of "
                "the batch. If each sample is one sequence to pad, call set_pad('_single')."
            )
        batch.append(finish(path, [sample[position] for sample in lists]))
    return batch


def _is_ignored(path: FieldPath, settings: Paddings) -> bool:
    return path in settings and settings[path] is None
