"""Turning a list of samples into one sample of the same form, with a column in each field."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from corpusmill.collating.fields import FieldPath, Paddings, is_position, name_of
from corpusmill.collating.nesting import MAX_DEPTH
from corpusmill.errors import UsageError

Finish = Callable[[FieldPath, list[Any]], Any]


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
        return path[0] in sample or not is_position(path)
    return form == "lists" and is_position(path)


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
