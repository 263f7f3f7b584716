"""The conditions of --keep_if, such as `score >= 3` or `meta.lang in ["zh", "en"]`.

A condition is matched against the patterns below. It is never given to Python.
"""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from corpusmill.curating import spellings
from corpusmill.errors import UsageError

# Why a row is not kept. These are also the reasons under which it is counted.
OBJECTIONS = FAILS, MISSING, INCOMPARABLE = "keep_if", "missing_field", "incomparable_field"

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


class AmbiguousValueError(Exception):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


@dataclass(frozen=True)
class Condition:
    """
    >>> condition = Condition.parse("meta.score >= 3")
    >>> condition.path, condition.objections([3, "4.5", 2, None, "high"])
    ('meta.score', [None, None, 'keep_if', 'missing_field', 'incomparable_field'])
    >>> Condition.parse('day < "2024-03-01"').objections(["2024/2/20", "01/04/2024", "31/01/2024"])
    [None, 'keep_if', None]
    """

    text: str
    path: str
    operator: str
    operand: Any  # a constant, or after `in` a set of them
    convert: Callable[[Any], Any]  # a field's value to the operand's kind, or to None
    as_strings: "Condition | None" = None  # for what is no date, if the operand may be none either

    @staticmethod
    def parse(text: str) -> "Condition":
        if len(text := text.strip()) > MAX_CHARACTERS:
            raise UsageError(f"--keep_if may have {MAX_CHARACTERS:,} characters, got {len(text):,}")
        if not (match := _CONDITION.fullmatch(text)):
            raise _refusal(text, "Write a field, a comparison and a value, as in 'score >= 3'.")
        path, operand = match["path"], match["operand"]
        name = " ".join(match["operator"].lower().split())
        is_list, is_ordered = name.endswith("in"), name[0] in "<>"
        if not (_LIST if is_list else _CONSTANT).fullmatch(operand):
            raise _refusal(text, _advice(operand, is_list=is_list))
        constants = [*map(_constant, _CONSTANT.findall(operand))]
        convert, *others = {_CONVERTERS[type(each)] for each in constants}
        if others:
            raise _refusal(text, "Give a list only numbers, or only strings.")
        path = path[1:-1] if re.fullmatch(_STRING, path) else path

        def made(operands: list[Any], convert: Callable[[Any], Any]) -> Condition:
            compared = frozenset(operands) if is_list else operands[0]
            return Condition(text, path, name, compared, convert)

        if convert is not _as_string:
            return made(constants, convert)
        convert = _as_string if is_ordered else _as_keyword
        plain = made([*map(convert, constants)], convert)
        times = [_time_in(text, str(each), is_ordered=is_ordered) for each in constants]
        if not all(times):
            return plain
        # An id such as a crawl's "2024-10" looks like a month, and its "2024-18" does not.
        is_whole_date = all(len(re.findall(r"\d+|[a-zA-Z]+", str(each))) > 2 for each in constants)
        by_time = made(times, spellings.as_time if is_whole_date else _as_spelled_time)
        return by_time if is_whole_date and is_ordered else replace(by_time, as_strings=plain)

    def objections(self, values: Sequence[Any]) -> list[str | None]:
        """For each value of one file's column, None if its row is kept."""
        converted = [*map(self.convert, values)]
        spelled = [each for each in converted if type(each) is dict]
        in_use = self._conventions(values, spelled) if spelled else set()
        found: list[str | None] = []
        for value, each in zip(values, converted, strict=True):
            if each is None or each != each:  # NaN is how pandas writes a gap
                found.append(self._unreadable(value))
            elif type(each) is not dict:
                found.append(None if self._holds(each) else FAILS)
            else:
                conventions = in_use & each.keys() or {spellings.POINT} & each.keys() or each.keys()
                verdict, *other = {self._holds(each[name]) for name in conventions}
                if other:
                    raise AmbiguousValueError(len(found), self._ambiguity(value, conventions))
                found.append(None if verdict else FAILS)
        return found

    def _conventions(
        self, values: Sequence[Any], spelled: Sequence[spellings.Readings]
    ) -> set[str]:
        """Those that could have given all the column's spellings."""
        possible = set.intersection(*map(set, {frozenset(each) for each in spelled}))
        if possible != {spellings.POINT, spellings.COMMA}:
            return possible
        texts = [each.strip() for each in values if isinstance(each, str)]
        if any("," in each for each in texts):
            return possible
        # Three digits after a point are nearly always decimals. Not so in 800 and 1.200.
        has_both = any(map(str.isdigit, texts)) and any(re.search(r"\.\d\d0$", t) for t in texts)
        is_large = not isinstance(self.operand, frozenset) and abs(self.operand) >= 1000
        return possible if has_both or is_large else {spellings.POINT}

    def _holds(self, value: Any) -> bool:
        operand = self.operand
        if isinstance(value, datetime):
            # Without a zone on both sides, the clock is compared as it is written.
            zone = next(iter(operand)).tzinfo if isinstance(operand, frozenset) else operand.tzinfo
            value = value if zone and value.tzinfo else value.replace(tzinfo=zone)
        return _TESTS[self.operator](value, operand)

    def _unreadable(self, value: Any) -> str | None:
        if self.as_strings:
            return self.as_strings.objections([value])[0]
        is_blank = isinstance(value, str) and value.strip().lower() in _GAPS
        return MISSING if is_blank or value is None or value != value else INCOMPARABLE

    def _ambiguity(self, value: str, conventions: Iterable[str]) -> str:
        form = "as in 2024-03-31"
        if self.convert is spellings.as_number:
            form = "as in 1234.5000, with four decimals and no mark between thousands"
        return (
            f"{self.path} is {value!r}, which may have {' or '.join(sorted(conventions))}, and the "
            f"rows near it do not tell. --keep_if depends on which, so save that column {form}."
        )


def _time_in(condition: str, constant: str, *, is_ordered: bool) -> datetime | None:
    """Without a year of four digits or a clock, it is some other code, such as a version."""
    is_bare_year = re.fullmatch(r"(19|20)\d\d(\d{4})?", constant)
    has_year_or_clock = re.search(r"(?<!\d)(1[5-9]|2\d)\d\d(?!\d)|\d:\d\d", constant)
    is_number = _NUMERAL.fullmatch(constant)
    if not ((is_bare_year and is_ordered) or (has_year_or_clock and not is_number)):
        return None
    found = spellings.as_time(constant)
    times = {*found.values()} if isinstance(found, dict) else {found}
    if len(times) > 1:
        raise _refusal(condition, "Its day and month are ambiguous. Write it as in 2024-03-31.")
    return times.pop()


def _refusal(text: str, advice: str) -> UsageError:
    return UsageError(f"--keep_if cannot read {text[:200]!r}. {advice}")


def _advice(operand: str, *, is_list: bool) -> str:
    if re.search(r"\s(and|or)\s|[&|<>=]", operand, re.IGNORECASE):
        return "Repeat the flag for conditions that must all hold, and use `in` for alternatives."
    if is_list:
        return """Write a list of numbers or of quoted strings, as in 'lang in ["zh", "en"]'."""
    return """Compare with a number, true, false or a quoted string, as in 'lang == "zh"'."""


def _constant(token: str) -> int | float | str | bool:
    if token.lower() in _TRUTHS:
        return _TRUTHS[token.lower()]
    return spellings.number(token) if _NUMERAL.fullmatch(token) else token[1:-1]


def _as_spelled_time(value: Any) -> datetime | spellings.Readings | None:
    """Against a bare year or month, digits are a code, unless they make a likely date."""
    is_digits = isinstance(value, str) and value.isdigit()
    is_code = is_digits and not re.fullmatch(r"[34]\d{4}|(19|20)\d+|1\d{9,12}", value)
    return None if is_code else spellings.as_time(value)


def _as_string(value: Any) -> str | None:
    if isinstance(value, date):
        return value.isoformat()
    return value.strip() if isinstance(value, str) else None


def _as_keyword(value: Any) -> str | None:
    return None if (text := _as_string(value)) is None else spellings.as_keyword(text)


def _as_truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(spellings.as_keyword(value))
    return value if isinstance(value, bool) else None


_CONVERTERS: dict[type, Callable[[Any], Any]] = {
    int: spellings.as_number,
    float: spellings.as_number,
    str: _as_string,
    bool: _as_truth,
}
