"""Declaring flags. A dataclass's field that is made with `flag` is also a command-line flag."""

import math
from collections.abc import Iterator
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from corpusmill.errors import UsageError

Value = TypeVar("Value")
REQUIRED: Any = MISSING  # as a flag's default
hints: Any = cache(get_type_hints)


def flag(
    default: Value,
    help: str,
    *,
    within: tuple[float, ...] = (),  # the lowest value, and any highest
    is_path: bool = False,
    path_pattern: str = "(.*)",  # its group is the path. A value that does not match has none.
    takes_globs: bool = False,
    for_workers: bool = False,
    is_input: bool = False,
) -> Value:
    """With `is_path`, it names files. What they hold shapes the data, and their names do not.

    With `for_workers`, the workers read those for themselves, and so must be able to reach them.
    """
    kinds = {"is_path": is_path, "takes_globs": takes_globs, "for_workers": for_workers}
    about = {"help": help, "within": within, "is_input": is_input, "path_pattern": path_pattern}
    return field(default=default, metadata=about | kinds)


@dataclass(frozen=True)
class Checked:
    """Settings that refuse a value outside its flag's range, or its annotation's choices."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value, kind = getattr(self, each.name), without_none(hints(type(self))[each.name])
            if get_origin(kind) is Literal:
                check_choice(each.name, value, kind)
            if value is not None and (within := each.metadata.get("within")):
                check_range(each.name, value, *within)
        self.check()

    def check(self) -> None:
        """Refuses whatever else is wrong, such as two flags that do not go together."""


def without_none(annotation: Any) -> Any:
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    return next(arg for arg in get_args(annotation) if arg is not NoneType)


def group(kind: type[Value]) -> Value:
    """A field that holds another dataclass of flags. The command line shows them side by side."""
    return field(default_factory=kind)


def flags_of(settings: Any) -> Iterator[tuple[Any, Field[Any]]]:
    """Each flag of a dataclass or its instance, with the group that declares it."""
    for each in fields(settings):
        if is_dataclass(each.default_factory):
            yield from flags_of(getattr(settings, each.name, each.default_factory))
        elif each.metadata:
            yield settings, each


def paths_named(settings: Any, kind: str) -> list[tuple[str, str]]:
    """Each path of the flags that were declared with `kind`, such as "is_input", after its flag."""
    flags = ((holder, each) for holder, each in flags_of(settings) if each.metadata[kind])
    return [(f"--{f.name}", path) for holder, f in flags for path in getattr(holder, f.name) or ()]


def check_range(name: str, value: float, lowest: float, highest: float = math.inf) -> None:
    if not lowest <= value <= highest:
        rule = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise UsageError(f"--{name} must be {rule}, got {value}")


def check_choice(name: str, value: str | None, literal: Any) -> None:
    if value is not None and value not in get_args(literal):
        raise UsageError(f"--{name} must be one of {', '.join(get_args(literal))}, got {value!r}")


def changed_fields(settings: Any) -> dict[str, Any]:
    """Those of a dataclass's fields that do not have their default."""
    values = {each: getattr(settings, each.name) for each in fields(settings)}
    return {each.name: value for each, value in values.items() if value != each.default}
