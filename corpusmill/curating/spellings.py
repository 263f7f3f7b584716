"""Reading numbers and times as people and spreadsheets spell them.

Some spellings have several readings, as 1,234 and 01/02/2024 do. Those give a dict, with a value
for each convention that could have produced them, so that the column's other rows can decide.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from etils import epy

with epy.lazy_imports():  # a usage error should not wait for it
    from dateutil import parser

Readings = dict[str, Any]

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "the day first", "the month first", "the year first"

_LONGEST = 200
_NUMERALS = {
    convention: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{groups} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"(e[-+]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for convention, mark, groups in [(POINT, ".", ","), (COMMA, ",", ".")]
}
_TO_PYTHON = {POINT: str.maketrans("", "", ", '’"), COMMA: str.maketrans(",", ".", ". '’")}

_CLOCK = (
    r"(?P<half>[上下]午)?\s*(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)(?:[:分](?P<second>\d\d?(?:[.,]\d+)?)?秒?)?"
    r"\s*(?P<meridiem>[ap]m)?\s*(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_DATE = re.compile(
    r"(?P<a>\d{1,4})\s*(?P<mark>[-/.年])\s*(?P<b>\d\d?)\s*[-/.月]\s*(?P<c>\d{1,4})\s*[日号]?"
    rf"(?:[\sT,]*{_CLOCK})?",
    re.IGNORECASE,
)
_MONTH = re.compile(r"(\d{4})(?:\s*[-/年]\s*)(\d\d?)\s*月?")
_TIME_OF_DAY = re.compile(_CLOCK, re.IGNORECASE)
_MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_SOME_DAY = date(1, 1, 1)  # for a time of day
_SPREADSHEET_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1, tzinfo=UTC)
_DIGITS_ALONE = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}


def as_number(value: Any) -> int | float | Readings | None:
    """
    >>> as_number("１ 200"), as_number("3,5"), as_number("high")
    (1200, {'a decimal comma': 3.5}, None)
    """
    if isinstance(value, int | float):
        return value
    if isinstance(value, Decimal):
        return float(value) if value % 1 else int(value)
    return _spelled_number(value) if isinstance(value, str) and len(value) < _LONGEST else None


@lru_cache(1 << 14)
def _spelled_number(text: str) -> int | float | Readings | None:
    text = _plain(text).replace("−", "-")
    if text.lower().lstrip("+-") in ("inf", "infinity") and text.count("-") + text.count("+") < 2:
        return float(text)
    readings = {
        convention: number(text.translate(_TO_PYTHON[convention]))
        for convention, pattern in _NUMERALS.items()
        if pattern.fullmatch(text)
    }
    return readings or None if "." in text or "," in text else readings.get(POINT)


def number(numeral: str) -> int | float:
    return int(numeral) if numeral.lstrip("+-").isdigit() else float(numeral)


def as_time(value: Any) -> datetime | Readings | None:
    """
    >>> [str(as_time(each)) for each in ("2024/2/20", "2024年2月20日 下午3:05", 45342)]
    ['2024-02-20 00:00:00', '2024-02-20 15:05:00', '2024-02-20 00:00:00']
    >>> [*as_time("01/02/2024")], [*as_time("1/31/2024")]
    (['the day first', 'the month first'], ['the month first'])
    """
    if isinstance(value, datetime):
        return value
    if isinstance(value, date | time):
        day, clock = (value, time()) if isinstance(value, date) else (_SOME_DAY, value)
        return datetime.combine(day, clock)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return _spelled_time(value) if len(str(value)) < _LONGEST else None


@lru_cache(1 << 14)
def _spelled_time(value: str | float) -> datetime | Readings | None:
    text = _plain(str(value))
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d+(\.\d*)?", text):
            return _counted_time(text)
        if text[4:5] == text[7:8] == "-":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if match := _DATE.fullmatch(text):
            return _numbered_date(match)
        if match := _MONTH.fullmatch(text):
            return datetime(int(match[1]), int(match[2]), 1)
        if match := _TIME_OF_DAY.fullmatch(text):
            return datetime.combine(_SOME_DAY, _clock(match))
        if _MONTH_NAME.search(text):
            parsed: datetime = parser.parse(text, default=datetime.min, tzinfos=_offset_if_known)
            return parsed if parsed.year > 1 else None
    return None


def _offset_if_known(_: str | None, seconds: int | None) -> int | None:
    """Left to itself, the parser would take a zone's name for this machine's."""
    return seconds


def _counted_time(text: str) -> datetime | None:
    """The number of digits tells a year from a spreadsheet's days, or from Unix time."""
    whole = text.partition(".")[0]
    if len(whole) == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
    if len(whole) in (9, 10, 12, 13):
        return _UNIX_EPOCH + timedelta(seconds=float(text) / (1000 if len(whole) > 10 else 1))
    is_spelled_out = len(whole) in _DIGITS_ALONE and float(text).is_integer()
    return datetime.strptime(whole, _DIGITS_ALONE[len(whole)]) if is_spelled_out else None


def _numbered_date(match: re.Match[str]) -> datetime | Readings | None:
    a, b, c = match.group("a", "b", "c")
    clock = _clock(match) if match["hour"] else time()
    orders = {YEAR_FIRST: (a, b, c), DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)}
    if match["mark"] == ".":  # nobody who writes dots puts the month first
        del orders[MONTH_FIRST]
    readings = {}
    for order, (year, month, day) in orders.items():
        if len(year) in (2, 4) and len(day) < 3 and (match["mark"] != "年" or order == YEAR_FIRST):
            with suppress(ValueError):
                full_year = datetime.strptime(year, "%Y" if len(year) == 4 else "%y").year
                readings[order] = datetime.combine(date(full_year, int(month), int(day)), clock)
    return readings.get(YEAR_FIRST) if len(a) == 4 else readings or None


def _clock(match: re.Match[str]) -> time:
    hour, half = int(match["hour"]), (match["meridiem"] or match["half"] or "").lower()
    hour = hour % 12 + 12 * (half in ("pm", "下午")) if half else hour
    whole, _, part = (match["second"] or "0").replace(",", ".").partition(".")
    zone = (match["zone"] or "").upper().replace("UTC", "Z").replace("GMT", "Z")
    minute = int(match["minute"])
    return time.fromisoformat(f"{hour:02}:{minute:02}:{int(whole):02}.{part or 0}{zone}")


def as_keyword(value: str) -> str:
    """What is compared for equality: a typed label varies in these ways and means the same.

    >>> as_keyword(" ＺＨ. ")
    'zh'
    """
    text = _plain(value).casefold()
    return text.rstrip(".。") or text


def _plain(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip()
