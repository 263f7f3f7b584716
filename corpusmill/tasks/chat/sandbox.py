"""Running a chat template, which is a stranger's code, to the same text as `transformers` gives.

Jinja's sandbox keeps it from Python. On top of that, a rendering has a budget of steps, and no
value may pass a size. Steps stand for time, so that a template fares the same on any machine.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import reduce, wraps
from operator import add
from typing import Any

from jinja2 import TemplateError, ext, nodes
from jinja2.runtime import Context, LoopContext, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

TODAY = datetime(2025, 1, 1)

_CHARACTERS_A_STEP, _NODES_A_STEP = 64, 8
_LARGEST_WIDTH, _LARGEST_BITS = 1000, 4096  # of padding, and of a whole number
_PADDING = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "tojson", "zfill"}
_MULTIPLYING = {"indent", "join", "replace", "translate", "wordwrap"}
_FORMATTING = {"format", "format_map"}
_WIDE_FORMAT = re.compile(r"[%:][^%{}]{,4}(\d{4}|[*{])")
_SIMPLE_METHODS = {"endswith", "lower", "lstrip", "rstrip", "split", "startswith", "strip"}
_LOOP_FACTS = {"first", "index", "index0", "last", "length", "nextitem", "previtem"}
_DICT_ATTRIBUTES = frozenset(dir(dict))


class OverBudgetError(Exception):
    pass


class _Namespace:
    """Jinja's is slow, and shows all that it holds when printed."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self.values = dict(*arguments, **named)

    def __setitem__(self, name: str, value: Any) -> None:
        self.values[name] = value

    def __repr__(self) -> str:
        return "<Namespace>"


class _Generation(ext.Extension):
    """TRL's mark of a reply, which changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body).set_lineno(line)


class _Metering(NodeTransformer):
    """Rewrites a template so that whatever repeats or grows goes through one of our filters."""

    def visit_For(self, node: Any) -> Any:  # noqa: N802 (Jinja's names)
        self.generic_visit(node)
        node.iter = _filtered("loop", node.iter, nodes.Const(_steps_in(node)))
        return node

    def visit_Macro(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        node.body.insert(0, nodes.ExprStmt(_filtered("steps", nodes.Const(_steps_in(node)))))
        return node

    def visit_Add(self, node: Any) -> Any:  # noqa: N802
        terms: list[Any] = []
        while isinstance(node, nodes.Add):
            node, terms = node.left, [node.right, *terms]
        return _filtered("add", *map(self.visit, [node, *terms]))

    def visit_Concat(self, node: Any) -> Any:  # noqa: N802
        return _filtered("add", *(_filtered("text", self.visit(each)) for each in node.nodes))

    def visit_Output(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        is_known = nodes.TemplateData, nodes.Const
        node.nodes = [n if isinstance(n, is_known) else _filtered("text", n) for n in node.nodes]
        return node

    def visit_List(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        return node if getattr(node, "ctx", "load") != "load" else _filtered("weigh", node)

    visit_Dict = visit_Tuple = visit_List  # noqa: N815


def _filtered(name: str, value: Any, *arguments: Any) -> Any:
    return nodes.Filter(value, f"metered {name}", [*arguments], [], None, None)


def _steps_in(node: nodes.Node) -> int:
    texts = [getattr(n, "data", None) or getattr(n, "value", "") for n in node.find_all(nodes.Node)]
    characters = sum(len(each) for each in texts if isinstance(each, str))
    return 1 + len(texts) // _NODES_A_STEP + characters // _CHARACTERS_A_STEP


class Sandbox(ImmutableSandboxedEnvironment):
    """One thread's. It answers the usual look-ups at once: Jinja's take most of the time."""

    intercepted_binops = frozenset(["*", "**", "%"])

    def __init__(self) -> None:
        extensions: Any = [_Generation, ext.loopcontrols]
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False
        )
        self.allow(0, 0)
        self._json: dict[Any, tuple[Any, str]] = {}
        del self.globals["lipsum"], self.filters["random"]  # which no two runs would agree on
        self.globals |= {"raise_exception": _refuse, "strftime_now": TODAY.strftime}
        self.globals["namespace"] = _Namespace
        self.filters["tojson"] = self._to_json
        self.filters = {name: self._checked(name, each) for name, each in self.filters.items()}
        own = {"loop": self._loop, "steps": self._spend, "add": self._add, "text": self._text}
        self.filters |= {f"metered {name}": each for name, each in own.items()}
        self.filters["metered weigh"] = self._weighed

    def allow(self, characters: int, messages: int) -> None:
        """Sets the limits for the renderings of a conversation of that size."""
        self._most_steps = self._steps = 1_000_000 + 4 * characters + 20 * messages**2
        self._largest, self._json = 2_000_000 + 20 * characters, {}

    def compiled(self, source: str) -> Callable[[dict[str, Any]], str]:
        """A function from a template's variables to its text."""
        tree = _Metering().visit(self.parse(source)).set_environment(self)
        code = self.compile(tree.set_lineno(1), raw=True)
        names: dict[str, Any] = {"environment": self}
        exec(code + "\n", names)
        names["Namespace"], root, blocks = _Namespace, names["root"], names["blocks"]

        def render(variables: dict[str, Any]) -> str:
            self._steps = self._most_steps
            text = "".join(root(Context(self, self.globals | variables, None, blocks)))
            self._fit(len(text))
            return text

        return render

    def getattr(self, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is dict and name not in _DICT_ATTRIBUTES:
            return value[name] if name in value else Undefined(None, value, name)
        if kind is _Namespace:
            return value.values[name] if name in value.values else Undefined(None, value, name)
        if (kind is LoopContext and name in _LOOP_FACTS) or (
            kind is str and name in _SIMPLE_METHODS
        ):
            return getattr(value, name)
        return super().getattr(value, name)

    def getitem(self, value: Any, key: Any) -> Any:
        try:
            return value[key]
        except (TypeError, LookupError):
            return self.getattr(value, key) if type(key) is str else Undefined(None, value, key)

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if type(owner) is str and name in _SIMPLE_METHODS and not named.keys() - {"_loop_vars"}:
            self._spend(len(owner) // _CHARACTERS_A_STEP)
            return function(*arguments)
        if name in _FORMATTING:
            owner = function.__wrapped__.__self__
        arguments = self._foreseen(name, [owner, *arguments], named)[1:]
        result = super().call(context, function, *arguments, **named)
        return result if type(result) is _Namespace else self._weighed(result)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            self._foreseen("format", [left], {})
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else (left * right).bit_length()
            self._fit(bits * self._largest // _LARGEST_BITS)
        elif isinstance(left, int) or isinstance(right, int):
            times, repeated = (left, right) if isinstance(left, int) else (right, left)
            self._fit(times * self._weight(repeated))
        return self._weighed(self.binop_table[operator](left, right))

    def _checked(self, name: str, function: Any) -> Any:
        is_risky = name in _PADDING | _MULTIPLYING | _FORMATTING

        @wraps(function)
        def checked(*arguments: Any, **named: Any) -> Any:
            if is_risky and (len(arguments) > 1 or named):
                arguments = self._foreseen(name, arguments, named)
            result = function(*arguments, **named)
            return self._text(result) if type(result) is str else self._weighed(result)

        return checked

    def _foreseen(
        self, name: str, given: Iterable[Any], named: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        """Refuses a call whose result would be too large to make, and then look at."""
        given = (
            *([*each] if hasattr(each, "__next__") and name == "join" else each for each in given),
        )
        values = [*given, *(each for key, each in named.items() if not key.startswith("_"))]
        texts = [each for each in values if isinstance(each, str)]
        widest = max((each for each in values if isinstance(each, int)), default=0)
        if (
            name in _PADDING
            and max([widest, *map(len, texts[name != "tojson" :])]) > _LARGEST_WIDTH
        ):
            raise OverBudgetError
        if name in _FORMATTING and texts and _WIDE_FORMAT.search(texts[0]):
            raise OverBudgetError
        if name == "replace" and len(texts) >= 3:
            self._fit(texts[0].count(texts[1]) * len(texts[2]))
        elif name in _MULTIPLYING | _FORMATTING:
            sizes = sorted(len(each) for each in values if isinstance(each, str | list | dict))
            weights = sorted(map(self._weight, values)) if name == "translate" else sizes
            self._fit(
                weights[-1] * max([widest, *weights[:-1]]) // _CHARACTERS_A_STEP if sizes else 0
            )
        return given

    def _to_json(
        self,
        value: Any,
        ensure_ascii: bool = False,
        indent: Any = None,
        separators: Any = None,
        sort_keys: bool = False,
    ) -> str:
        """A conversation's tools are the same in each of its renderings."""
        key = id(value), ensure_ascii, indent, separators and (*separators,), sort_keys
        if key not in self._json:
            options: Any = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
            self._json[key] = value, json.dumps(value, ensure_ascii=ensure_ascii, **options)
        return self._json[key][1]

    def _loop(self, items: Any, steps: int) -> Any:
        items = items if hasattr(items, "__len__") else [*items]
        self._spend(steps * len(items))
        return items

    def _add(self, *terms: Any) -> Any:
        try:
            text = "".join(terms)
        except TypeError:
            return self._weighed(reduce(add, terms))
        return text if len(text) < 1024 else self._text(text)

    def _text(self, value: Any) -> str:
        text = str(value)
        if len(text) >= 1024:
            self._fit(len(text))
            self._spend(len(text) // _CHARACTERS_A_STEP)
        return text

    def _weighed(self, value: Any) -> Any:
        self._fit(weight := self._weight(value))
        self._spend(weight // _CHARACTERS_A_STEP)
        return value

    def _weight(self, value: Any) -> int:
        """About the size of its text, in which a part that it holds twice counts twice."""
        if isinstance(value, str):
            return len(value)
        if not isinstance(value, list | tuple | dict):
            return 1
        self._spend(len(value) // _NODES_A_STEP + 1)
        return 1 + sum(
            map(self._weight, [*value, *value.values()] if isinstance(value, dict) else value)
        )

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise OverBudgetError

    def _fit(self, size: int) -> None:
        if size > self._largest:
            raise OverBudgetError


def _refuse(message: object) -> None:
    raise TemplateError(str(message))
