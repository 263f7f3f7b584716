"""The conditions of --keep_if, such as `score >= 3` or `meta.lang in ["zh", "en"]`.

A condition is matched against the patterns below. It is never given to Python.
"""

import operator
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from corpusmill.errors import UsageError

Constant = int | float | str | bool

# Why a row is not kept. These are also the reasons under which it is counted.
FAILS, MISSING, INCOMPARABLE = "keep_if", "missing_field", "incomparable_field"

MAX_CHARACTERS = 100_000

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(["==", "="], operator.eq),
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, constants: value in constants,
    "not in": lambda value, constants: value not in constants,
}
_GAPS = "", "nan", "null", "none", "n/a", "na"  # how a table says that it has no number
_TRUTHS = {"true": True, "false": False}

_STRING = r""""[^"]*+"|'[^']*+'|“[^”]*+”|‘[^’]*+’"""
_NUMBER = r"[-+]?+(?:[0-9]{1,100}+(?:\.[0-9]*+)?+|\.[0-9]++)(?:e[-+]?+[0-9]++)?+"
_CONSTANT = re.compile(rf"{_STRING}|{_NUMBER}|true|false", re.IGNORECASE)
_ITEMS = rf"\s*+(?:(?:{_CONSTANT.pattern})\s*+(?:,\s*+|(?=[)\]}}])))++"
_LIST = re.compile(rf"\[{_ITEMS}\]|\({_ITEMS}\)|\{{{_ITEMS}\}}", re.IGNORECASE)
_CONDITION = re.compile(
    rf"""(?P<path>{_STRING}|[^\s<>=!'"()\[\]]++)\s*+"""
    r"(?P<operator>[<>=!]=|[<>=]|(?:not\s++)?in\b)\s*+(?P<operand>.*)",
    re.IGNORECASE | re.DOTALL,
)
_NUMERAL = re.compile(_NUMBER, re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    """
    >>> condition = Condition.parse("meta.score >= 3")
    >>> condition.path, [condition.objection(each) for each in (3, "4.5", 2, None, "high")]
    ('meta.score', [None, None, 'keep_if', 'missing_field', 'incomparable_field'])
    """

    text: str
    path: str
    operator: str
    operand: Constant | frozenset[Constant]
    convert: Callable[[Any], Constant | None]  # a field's value to the operand's kind, if it can be

    @staticmethod
    def parse(text: str) -> "Condition":
        if len(text := text.strip()) > MAX_CHARACTERS:
            raise UsageError(f"--keep_if may have {MAX_CHARACTERS:,} characters, got {len(text):,}")
        if not (match := _CONDITION.fullmatch(text)):
            raise _refusal(text, "Write a field, a comparison and a value, as in 'score >= 3'.")
        path, operand = match["path"], match["operand"]
        name = " ".join(match["operator"].lower().split())
        is_list = name.endswith("in")
        if not (_LIST if is_list else _CONSTANT).fullmatch(operand):
            raise _refusal(text, _advice(operand, is_list=is_list))
        constants = [*map(_constant, _CONSTANT.findall(operand))]
        convert, *others = {_CONVERTERS[type(each)] for each in constants}
        if others:
            raise _refusal(text, "Give a list only numbers, or only strings.")
        path = path[1:-1] if re.fullmatch(_STRING, path) else path
        return Condition(
            text, path, name, frozenset(constants) if is_list else constants[0], convert
        )

    def objection(self, value: object) -> str | None:
        """None if a row with this value is kept."""
        if value is None or value != value:  # NaN is how pandas writes a gap
            return MISSING
        if (converted := self.convert(value)) is None:
            is_blank = isinstance(value, str) and value.strip().lower() in _GAPS
            return MISSING if is_blank else INCOMPARABLE
        return None if _TESTS[self.operator](converted, self.operand) else FAILS


def _refusal(text: str, advice: str) -> UsageError:
    return UsageError(f"--keep_if cannot read {text[:200]!r}. {advice}")


def _advice(operand: str, *, is_list: bool) -> str:
    if re.search(r"\s(and|or)\s|[&|<>=]", operand, re.IGNORECASE):
        return "Repeat the flag for conditions that must all hold, and use `in` for alternatives."
    if is_list:
        return """Write a list of numbers or of quoted strings, as in 'lang in ["zh", "en"]'."""
    return """Compare with a number, true, false or a quoted string, as in 'lang == "zh"'."""


def _constant(token: str) -> Constant:
    if token.lower() in _TRUTHS:
        return _TRUTHS[token.lower()]
    return _number(token) if _NUMERAL.fullmatch(token) else token[1:-1]


def _number(numeral: str) -> int | float:
    return int(numeral) if numeral.lstrip("+-").isdigit() else float(numeral)


def _as_number(value: Any) -> int | float | None:
    """A table's cells are all strings, so one that spells a number counts as that."""
    if isinstance(value, int | float):
        return value
    text = unicodedata.normalize("NFKC", str(value)) if isinstance(value, str | Decimal) else ""
    return _number(text.strip()) if _NUMERAL.fullmatch(text.strip()) else None


def _as_string(value: Any) -> str | None:
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str) else None


def _as_truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.strip().lower())
    return value if isinstance(value, bool) else None


_CONVERTERS: dict[type, Callable[[Any], Constant | None]] = {
    int: _as_number,
    float: _as_number,
    str: _as_string,
    bool: _as_truth,
}
