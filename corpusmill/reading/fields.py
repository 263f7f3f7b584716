"""Picking an article's text out of a parsed object."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Pick = Callable[[int, object], Item]  # from a line's number and its parsed value; or a FieldError

ABSENT = object()

_MAX_DEPTH = 64
_MAX_LISTED = 20


class FieldError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def same_name(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def listing(names: Iterable[str]) -> str:
    return ", ".join(name[:40] for name in islice(names, _MAX_LISTED)) or "nothing"


class TextFields:
    r"""Joins, as lines, the strings that dotted paths lead to. A path maps over lists.

    >>> TextFields(["title", "parts.body"]).text({"Title": "甲", "parts": [{"body": "乙"}] * 2})
    '甲\n乙\n乙'
    """

    def __init__(self, paths: list[str]) -> None:
        self._paths, self.separator = paths, "\n"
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
        return self.separator.join(filter(None, parts))


def value_at(node: object, path: str) -> object:
    """What a dotted path leads to through objects, or ABSENT.

    >>> value_at({"Meta": {"label": 3}}, "meta.label")
    3
    """
    if not path:
        return node
    if type(node) is dict and path in node:
        return node[path]
    step = _step(node, path)
    return value_at(*step) if step else ABSENT


def _step(node: object, path: str) -> tuple[object, str] | None:
    if isinstance(node, dict):
        for name, rest in (path, ""), path.partition(".")[::2]:  # a key may itself hold a dot
            keys = [name] if name in node else [key for key in node if same_name(key, name)]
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
    step = _step(node, path)
    return step is not None and _collect(*step, parts, depth + 1)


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
