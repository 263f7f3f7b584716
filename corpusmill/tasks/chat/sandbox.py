"""Running a chat template, which is a stranger's code, to the same text as `transformers` gives.

Jinja's sandbox keeps it from Python. On top of that, a rendering has a budget of steps, and no
value may pass a size. Steps stand for time, so that a template fares the same on any machine. A
clock stops one whose steps are far slower than usual.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import wraps
from itertools import count, repeat
from time import thread_time
from typing import Any

from jinja2 import TemplateError, ext
from jinja2.runtime import Context, LoopContext, Macro, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from corpusmill.tasks.chat.compiler import (
    CHARACTERS_A_STEP,
    DICT_ATTRIBUTES,
    NODES_A_STEP,
    SHORT,
    SIMPLE_METHODS,
    Generation,
    Inlining,
    Metering,
)

TODAY = datetime(2025, 1, 1)

_MOST_SECONDS, _STEPS_UNTIMED = 10, 1000
_LARGEST_WIDTH, _LARGEST_BITS = 1000, 4096  # of padding, and of a whole number
_PADDING = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "tojson", "zfill"}
_MULTIPLYING = {"indent", "join", "replace", "translate", "wordwrap"}
_FORMATTING = {"format", "format_map"}
_WIDE_FORMAT = re.compile(r"[%:][^%{}]{,4}(\d{4}|[*{])")
_JINJAS_OWN = {"_loop_vars", "_block_vars"}  # keyword arguments of every call
_LOOP_FACTS = {"first", "index", "index0", "last", "length", "nextitem", "previtem"}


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


class _Absent(dict[str, Undefined]):
    """What a message gives for each key that it lacks, made once."""

    def __missing__(self, name: str) -> Undefined:
        return self.setdefault(name, Undefined(None, {}, name))


class Sandbox(ImmutableSandboxedEnvironment):
    """One thread's. The code of a compiled template calls its public methods."""

    code_generator_class = Inlining
    intercepted_binops = frozenset(["*", "**", "%"])

    def __init__(self) -> None:
        extensions: Any = [Generation, ext.loopcontrols]
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False
        )
        self.allow(0, 0)
        self._steps, self._timed_from, self._deadline = 0, 0, 0.0
        self._json: dict[Any, tuple[Any, str]] = {}
        del self.globals["lipsum"], self.filters["random"]  # which no two runs would agree on
        self.globals |= {"raise_exception": _refuse, "strftime_now": TODAY.strftime}
        self.globals["namespace"] = _Namespace
        self.filters["tojson"] = self._to_json
        self.filters = {name: self._checked(name, each) for name, each in self.filters.items()}

    def allow(self, characters: int, messages: int) -> None:
        """Sets the limits for the renderings of a conversation of that size."""
        self._most_steps = 100_000 + 4 * characters + 20 * messages**2
        self._largest, self._json = 2_000_000 + 20 * characters, {}

    def compiled(self, source: str, constants: Mapping[str, Any]) -> Callable[..., str]:
        """A function from a template's other variables to its text."""
        tree = Metering().visit(self.parse(source)).set_environment(self)
        code = self.compile(tree.set_lineno(1), raw=True)
        names: dict[str, Any] = {"environment": self, "absent": _Absent()}
        exec(code + "\n", names)
        names["Namespace"], root, blocks = _Namespace, names["root"], names["blocks"]

        # Making a context for each rendering would take as long as a short template does.
        values = defaultdict(lambda: missing, {**self.globals, **constants})
        context = Context(self, values, None, blocks)
        if not blocks:  # which alone look up what the template has set
            context.resolve_or_missing = values.__getitem__  # type: ignore[assignment]

        def render(**variables: Any) -> str:
            values.update(variables)
            context.vars.clear()
            self._steps, self._deadline = self._most_steps, 0.0
            self._timed_from = self._most_steps - _STEPS_UNTIMED
            return self.concat(root(context))

        return render

    def getattr(self, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is dict and name not in DICT_ATTRIBUTES:
            return value[name] if name in value else Undefined(None, value, name)
        if kind is _Namespace:
            return value.values[name] if name in value.values else Undefined(None, value, name)
        if (kind is LoopContext and name in _LOOP_FACTS) or (
            kind is str and name in SIMPLE_METHODS
        ):
            return getattr(value, name)
        return super().getattr(value, name)

    def getitem(self, value: Any, key: Any) -> Any:
        try:
            return value[key]
        except (TypeError, LookupError):
            return self.getattr(value, key) if type(key) is str else Undefined(None, value, key)

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if function is _Namespace or type(function) is Macro:
            for name in _JINJAS_OWN:
                named.pop(name, None)
            if function is _Namespace:
                return function(*arguments, **named)
            return self.weighed(function(context.eval_ctx, *arguments, **named))
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if type(owner) is str and name in SIMPLE_METHODS and not named.keys() - _JINJAS_OWN:
            self.spend(len(owner) // CHARACTERS_A_STEP)
            return function(*arguments)
        if name in _FORMATTING:
            owner = function.__wrapped__.__self__
        arguments = self._foreseen(name, [owner, *arguments], named)[1:]
        return self.weighed(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            self._foreseen("format", [left], {})
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else (left * right).bit_length()
            self._fit(bits * self._largest // _LARGEST_BITS)
        elif isinstance(left, int) or isinstance(right, int):
            times, repeated = (left, right) if isinstance(left, int) else (right, left)
            self._fit(times * self._weight(repeated))
        return self.weighed(self.binop_table[operator](left, right))

    def _checked(self, name: str, function: Any) -> Any:
        is_risky = name in _PADDING | _MULTIPLYING | _FORMATTING

        @wraps(function)
        def checked(*arguments: Any, **named: Any) -> Any:
            if is_risky and (len(arguments) > 1 or named):
                arguments = self._foreseen(name, arguments, named)
            result = function(*arguments, **named)
            return self.text(result) if type(result) is str else self.weighed(result)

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
                weights[-1] * max([widest, *weights[:-1]]) // CHARACTERS_A_STEP if sizes else 0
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

    def numbered(self, items: Any) -> Any:
        items = items if hasattr(items, "__len__") else [*items]
        return zip(count(), repeat(len(items)), items)

    def concat(self, parts: Iterable[str]) -> str:
        parts = [*parts]
        self._fit(sum(map(len, parts)))
        return "".join(parts)

    def text(self, value: Any) -> str:
        text = str(value)
        if len(text) >= SHORT:
            self._fit(len(text))
            self.spend(len(text) // CHARACTERS_A_STEP)
        return text

    def weighed(self, value: Any) -> Any:
        if type(value) is int:
            return value
        self._fit(weight := self._weight(value))
        self.spend(weight // CHARACTERS_A_STEP)
        return value

    def _weight(self, value: Any) -> int:
        """About the size of its text, in which a part that it holds twice counts twice."""
        if isinstance(value, str):
            return len(value)
        if not isinstance(value, list | tuple | dict):
            return 1
        self.spend(len(value) // NODES_A_STEP + 1)
        return 1 + sum(
            map(self._weight, [*value, *value.values()] if isinstance(value, dict) else value)
        )

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < self._timed_from:  # which few renderings reach
            self._deadline = self._deadline or thread_time() + _MOST_SECONDS
            if self._steps < 0 or thread_time() > self._deadline:
                raise OverBudgetError
            self._timed_from = max(self._steps - _STEPS_UNTIMED, 0)

    def _fit(self, size: int) -> None:
        if size > self._largest:
            raise OverBudgetError


def _refuse(message: object) -> None:
    raise TemplateError(str(message))
