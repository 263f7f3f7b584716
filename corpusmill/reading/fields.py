"""Picking an article's text out of a parsed object."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

import orjson

from corpusmill.errors import InputError

Item = TypeVar("Item")
Pick = Callable[[int, object], Item]  # from a line's number and its parsed value; or a FieldError

ABSENT = object()

NO_FIELD = "no_field", "not_an_object", "wrapped_rows"  # the reasons of a row that has no text

_INDEX = re.compile("[0-9]{1,9}")
_LONGEST_LITERAL = 100_000
_MAX_DEPTH = 64
_MAX_LISTED = 20


class Wanted(NamedTuple):
    """The fields that a reader will look at. A table with columns must have all the `required`
    ones, and at least one. If none is named, all are wanted.
    """

    required: Sequence[str] = ()
    optional: Sequence[str] = ()


class FieldError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class NoFieldError(InputError):
    """A table has no column for the text."""


def same_name(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def listing(names: Iterable[str]) -> str:
    return ", ".join(name[:40] for name in islice(names, _MAX_LISTED)) or "nothing"


class TextFields:
    r"""Joins, as lines, the strings that dotted paths lead to. A path maps over lists.

    >>> TextFields(["title", "parts.body"]).text({"Title": "甲", "parts": [{"body": "乙"}] * 2})
    '甲\n乙\n乙'
    """

    def __init__(self, paths: list[str], separator: str = "\n") -> None:
        self._paths, self._separator = paths, separator
        self._only = paths[0] if len(paths) == 1 else None
        # Kept when there are several paths, where a misspelt one would not cause a reject.
        self.present: set[str] = set()
        self.absent: dict[str, str] = {}  # path to message

    def text(self, article: object) -> str:
        if not isinstance(article, dict):
            raise FieldError("not_an_object", 'not a JSON object. Write it as {"text": "..."}.')
        if isinstance(text := article.get(self._only), str):
            return text
        parts: list[str] = []
        found = [path for path in self._paths if _collect(article, path, parts, 0)]
        if not found:
            raise FieldError("no_field", no_field(self._paths[0], article))
        self.present.update(found)
        for path in self._paths:
            if path not in self.present and path not in self.absent:
                self.absent[path] = no_field(path, article)
        return self._separator.join(filter(None, parts))


def value_at(node: object, path: str) -> object:
    """What a dotted path leads to through objects, lists and strings of JSON, or ABSENT.

    >>> value_at({"Meta": {"label": 3}}, "meta.label"), value_at({"a": '{"b": [7, 8]}'}, "a.b.1")
    (3, 8)
    """
    if not path:
        return node
    if type(node) is dict and path in node:
        return node[path]
    if isinstance(node, str | bytes):
        node = unpacked(node)
    if isinstance(node, list | tuple):
        index, _, rest = path.partition(".")
        if _INDEX.fullmatch(index):
            return value_at(node[int(index)], rest) if int(index) < len(node) else ABSENT
        if all(type(item) is tuple and len(item) == 2 for item in node):  # as Arrow gives a map
            node = {str(key): value for key, value in node}
    child = _child(node, path)
    return value_at(*child) if child else ABSENT


def unpacked(text: str | bytes) -> object:
    """Some exports write an object as JSON in a string, and pandas writes it as Python does."""
    try:
        return orjson.loads(text)
    except ValueError:
        is_literal = isinstance(text, str) and text.lstrip()[:1] in ("{", "[")
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return (
                ast.literal_eval(str(text)) if is_literal and len(text) < _LONGEST_LITERAL else None
            )
    return None


def _child(node: object, path: str) -> tuple[object, str] | None:
    if isinstance(node, dict):
        for name, rest in (path, ""), path.partition(".")[::2]:  # a key may itself hold a dot
            keys = [name] if name in node else [key for key in node if same_name(str(key), name)]
            if len(keys) == 1:
                return node[keys[0]], rest
    return None


def _collect(node: object, path: str, parts: list[str], depth: int) -> bool:
    """Append the strings at `path`. False if the path is not there; null counts as empty."""
    if node is None:
        return True
    if isinstance(node, list):
        if depth > _MAX_DEPTH:
            raise FieldError("too_deep", f"text in lists over {_MAX_DEPTH} deep. Flatten it.")
        found = [_collect(item, path, parts, depth + 1) for item in node]
        return any(found) or not node
    if not path:
        parts.append(_as_text(node))
        return True
    child = _child(node, path)
    return child is not None and _collect(*child, parts, depth + 1)


def _as_text(node: object) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, bytes):  # a Parquet column that is not marked as text
        return node.decode()
    kind = f"an object (with {listing(node)})" if isinstance(node, dict) else f"{node!s:.40}"
    raise FieldError("not_text", f"the text field holds {kind}, not a string. Check --text_field.")


def paths_in(row: object) -> list[str]:
    return [path for path, _ in islice(_leaves(row, "", 0), _MAX_LISTED)]


def no_field(path: str, article: dict[str, object]) -> str:
    leaves = dict(islice(_leaves(article, "", 0), 1000))
    longest = max(leaves, key=leaves.__getitem__, default="NAME")
    return f'no field "{path}" (found: {listing(leaves)}). Pass --text_field {longest:.80}.'


def _leaves(node: object, path: str, depth: int) -> Iterator[tuple[str, int]]:
    """Each path in an object, with the length of the text there."""
    if isinstance(node, dict) and node and depth < 8:
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(node, list) and node and depth < 8:
        yield from _leaves(node[0], path, depth + 1)
    elif path:
        yield path, len(node) if isinstance(node, str) else 0
