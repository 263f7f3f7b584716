"""From a recipe's keys and values to flags."""

import difflib
import glob
import math
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from yaml import Node, ScalarNode, SequenceNode

from corpusmill.reading.files import WILDCARD
from corpusmill.storage import Location, exists, scheme_of
from corpusmill.tokens.sources import is_hub_name
from pipeline.arguments import COMMA_SEPARATED, flag_types, without_none
from pipeline.recipes.document import Document, Entry, described, is_empty, line_of
from pipeline.tasks import TASKS

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "one value"}


def flag_name(key: str) -> str:
    """
    >>> flag_name("--Sequence-Length")
    'sequence_length'
    """
    return re.sub("[- ]", "_", key.strip().lower().removeprefix("--"))


def unknown_key(name: str, task: str, known: Collection[str]) -> str:
    if owners := [other for other, kind in TASKS.items() if name in flag_types(kind)]:
        return f"{name} is for {', '.join(owners)}, and the task is {task}. Remove it."
    if close := difflib.get_close_matches(name, known, n=1, cutoff=0.7):
        return f"unknown key {name!r:.60}. Did you mean {close[0]}?"
    return (
        f"unknown key {name!r:.60}. The keys are the flags of `corpusmill build {task} --help`. "
        "Beam's flags and --dry_run go on the command line."
    )


def flag_value(document: Document, entry: Entry, annotation: Any) -> Any:
    """None for an empty value, which leaves the flag at its default."""
    name, node, kind = flag_name(entry.key), entry.value, without_none(annotation)
    if is_empty(node):
        return None
    is_list = get_origin(kind) is list
    if not (is_list or name in COMMA_SEPARATED):
        return _scalar(document, name, node, kind, is_optional=kind is not annotation)
    items = node.value if isinstance(node, SequenceNode) else [node]
    texts = [_scalar(document, name, item, str) for item in items]
    return (texts if is_list else ",".join(texts)) or None


def _scalar(document: Document, name: str, node: Node, kind: Any, is_optional: bool = False) -> Any:
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    if isinstance(node, ScalarNode) and not is_empty(node):
        word = node.value.strip().lower()
        with suppress(ValueError, KeyError):
            if word in choices:
                return word
            if choices and is_optional and word in ("none", "false", "no", "off"):
                return None
            if kind is bool:
                return _TRUTHS[word]
            if kind is str or (kind in (int, float) and math.isfinite(float(word))):
                return kind(node.value)
    wanted = f"one of {', '.join(choices)}" if choices else _KINDS[kind]
    raise document.error(
        line_of(node), f"{name} must be {wanted}, got {described(node)}. Change the value."
    )


def from_folder(folder: Location, flag: str, name: str, *, takes_globs: bool = False) -> str:
    """A path as the recipe in that folder means it."""
    if scheme_of(name) or name.startswith(("/", "~")):
        return name
    path = folder / name
    if flag == "vocab" and is_hub_name(name) and not exists(path):
        return name
    is_pattern = takes_globs and WILDCARD.search(name)
    if is_pattern and isinstance(folder, Path) and not exists(path):
        return f"{glob.escape(str(folder))}/{name}"
    return str(path)
