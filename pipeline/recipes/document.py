"""A recipe's YAML as nodes that know their lines.

No Python object is made of a node. Each value is read as its flag's type asks, so `no` stays a name
and `1e-3` is a number.
"""

from collections.abc import Iterator
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode

from corpusmill.errors import UsageError
from corpusmill.sizes import MB
from corpusmill.storage import Location, read_text

MAX_BYTES = 1 * MB
MAX_DEPTH = 10
MAX_VALUES = 100_000  # with each alias counted as all that it stands for

_PLAIN_TAGS = {
    None,
    "!",
    *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool")),
}
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


class Entry(NamedTuple):
    """A key of a mapping, and its value."""

    key: str
    line: int
    value: Node
    document: "Document"

    def error(self, message: str) -> UsageError:
        return self.document.error(self.line, message)


def line_of(node: Node | yaml.Event) -> int:
    return int(getattr(node.start_mark, "line", 0)) + 1


def is_empty(node: Node) -> bool:
    return node.tag == _NULL


def described(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return "nothing" if is_empty(node) else f"{node.value!r:.60}"
    return "a mapping" if isinstance(node, MappingNode) else "a list"


class Document:
    def __init__(self, path: Location, name: str) -> None:
        self._name = name
        text = read_text(path, "RECIPE", MAX_BYTES)
        try:
            self._check_limits(yaml.parse(text, yaml.SafeLoader))
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self.error(line, "a control character. Save the recipe as UTF-8.") from None
        if root is None:
            raise self.error(1, "it is empty. A recipe needs task, output and sources.")
        self.root: Node = root

    def error(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self._name}:{line}: {message}")

    def entries(self, node: Node, what: str, example: str) -> list[Entry]:
        """Those that `<<` merges in come first. Of those, a key may be repeated to override it."""
        if not isinstance(node, MappingNode):
            raise self.error(
                line_of(node),
                f"{what} must be a mapping, got {described(node)}. Write it as in `{example}`.",
            )
        merged: dict[str, Entry] = {}
        own: list[Entry] = []
        for key, value in node.value:
            if key.tag == _MERGE:
                for each in reversed(value.value if value.id == "sequence" else [value]):
                    merged |= {entry.key: entry for entry in self.entries(each, "<<", "<<: *a")}
            elif isinstance(key, ScalarNode):
                own.append(Entry(key.value, line_of(key), value, self))
            else:
                raise self.error(line_of(key), f"a key is {described(key)}. Write a name there.")
        overridden = {entry.key for entry in own}
        return [*(entry for entry in merged.values() if entry.key not in overridden), *own]

    def _check_limits(self, events: Iterator[yaml.Event]) -> None:
        """Before any node is made, since a few aliases can stand for billions."""
        values = 0
        sizes: dict[str | None, int] = {}  # by anchor
        begun: list[tuple[str | None, int]] = []  # each open collection, and the values before it
        for event in events:
            line, anchor = line_of(event), getattr(event, "anchor", None)
            if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS:
                raise self.error(line, f"a recipe takes no tags, got {tag!r:.80}. Remove it.")
            if isinstance(event, yaml.AliasEvent):
                if anchor not in sizes:
                    raise self.error(
                        line, f"no &{anchor} ends above this. Put a pattern in quotes."
                    )
                values += sizes[anchor]
            elif isinstance(event, yaml.ScalarEvent):
                values, sizes[anchor] = values + 1, 1
            elif isinstance(event, yaml.CollectionStartEvent):
                begun.append((anchor, values))
                values += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = begun.pop()
                sizes[anchor] = values - before
            if len(begun) > MAX_DEPTH:
                raise self.error(line, f"nested over {MAX_DEPTH} levels deep. Flatten it.")
            if values > MAX_VALUES:
                raise self.error(
                    line, f"over {MAX_VALUES:,} values, with the aliases expanded. Use fewer."
                )

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> UsageError:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        what = " ".join(filter(None, [error.context, error.problem]))
        if error.context and error.context_mark and error.context_mark.line + 1 != line:
            what += f", from line {error.context_mark.line + 1}"
        return self.error(
            line,
            f"not YAML ({what}). Indent with spaces, and follow each key with an ASCII colon and "
            "space. Put quotes around a value that has one of : * [ { # > in it.",
        )
