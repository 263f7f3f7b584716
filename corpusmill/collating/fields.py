"""The names of fields, and what the user has set for them."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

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


def is_position(path: FieldPath) -> bool:
    return len(path) == 1 and re.fullmatch(r"_(0|[1-9][0-9]*)", str(path[0])) is not None


def check_unrelated(path: FieldPath, others: Iterable[FieldPath]) -> None:
    for other in others:
        parent, child = sorted((path, other), key=len)
        if parent != child and child[: len(parent)] == parent:
            raise FieldConflictError(
                f"field {name_of(child)} is part of {name_of(parent)}, and both have a setting. "
                "Keep one of the two."
            )
