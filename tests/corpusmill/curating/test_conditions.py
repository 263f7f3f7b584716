from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.curating.conditions import (
    FAILS,
    INCOMPARABLE,
    MISSING,
    AmbiguousValueError,
    Condition,
)
from corpusmill.errors import UsageError


@pytest.mark.parametrize(
    ("text", "path", "kept", "failed"),
    [
        (
            "score >= 3",
            "score",
            [3, 3.0, "3", " 4.5e0 ", "３．５", Decimal("3.1")],
            [2.99, "-4", 0],
        ),
        ("meta.质量<-.5", "meta.质量", [-1], [-0.5]),
        ("id = 9007199254740993", "id", [2**53 + 1, str(2**53 + 1)], [2**53]),
        ("lang == 'zh'", "lang", ["zh", " ZH ", "ｚｈ", "zh."], ["zh-CN", ""]),
        ("lang != “a b”", "lang", ["a"], ["a b"]),
        ('"int score" > 1', "int score", [2], [1]),
        ("WARC-Type in ('a,b', \"it's\",)", "WARC-Type", ["a,b", "it's"], ["a"]),
        ("domain NOT  IN [1, 2.5]", "domain", [2, "3"], [1.0, "2.5"]),
        ("in in{1}", "in", [1], [2]),
        ("ok == True", "ok", [True, "TRUE"], [False, "false"]),
        ("day >= '2020-03'", "day", [date(2020, 3, 1), "2021"], [date(2020, 2, 29)]),
        ("dump >= '2024-10'", "dump", ["2024-10", "2024-18"], ["2023-50"]),
        ("version == '1.2.3'", "version", ["1.2.3"], ["01.02.03"]),
        ("views > 1000", "views", ["1,200", "12,345.5", "1 200"], ["999", "1,000"]),
        ("views > 1000", "views", ["1.200", "1.234,5"], ["999,5", "3,5"]),
        ("score < 3", "score", ["2.875", "1.250"], ["3.125"]),
        ("at < '9:30'", "at", ["09:00", "8:15 AM"], ["10:00:00", "1:00 pm"]),
        ("at < '2024-03-01T09:00+08:00'", "at", ["2024-03-01T00:30Z"], ["2024-03-01T01:30Z"]),
        ("day in ['2024-03-01']", "day", ["2024/3/1", 45352], ["2024/3/2", "unknown"]),
    ],
)
def test_a_condition_keeps_what_it_says(text, path, kept, failed):
    condition = Condition.parse(text)
    assert condition.path == path
    assert condition.objections(kept + failed) == [None] * len(kept) + [FAILS] * len(failed)


@pytest.mark.parametrize("text", ["x != 3", "x not in [3]", "x < 3"])
def test_a_gap_or_another_kind_of_value_is_never_kept(text):
    condition = Condition.parse(text)
    assert {*condition.objections([None, float("nan"), "", "NaN", "n/a"])} == {MISSING}
    assert {*condition.objections(["high", "1,5,", [1], {"a": 1}, "9" * 5000])} == {INCOMPARABLE}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("score", "a field, a comparison and a value"),
        ("__import__('os').system('x') > 0", "a field, a comparison and a value"),
        ("x > __import__('os').getpid()", "Compare with a number"),
        ("x > 1 + 1", "Compare with a number"),
        ("lang == zh", "a quoted string"),
        ("a > 1 and b < 2", "Repeat the flag"),
        ("1 < a < 2", "Repeat the flag"),
        ("a in 'abc'", "Write a list"),
        ("day > '01/02/2024'", "day and month are ambiguous"),
        ("a in []", "Write a list"),
        ("a in [1 2]", "Write a list"),
        ("a in " + "[" * 50_000, "Write a list"),
        ("a in [1, 'b']", "only numbers, or only strings"),
        ("a > " + "1" * 100_000, "may have 100,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_refused_with_advice(text, advice):
    with pytest.raises(UsageError, match=advice):
        Condition.parse(text)


numbers = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)


@given(numbers, st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), numbers, st.booleans())
def test_numbers_compare_as_in_python(value, operator, constant, is_cell):
    cells = [str(value) if is_cell else value, "0.5"]  # the second shows that a point is a point
    objection, _ = Condition.parse(f"x{operator}{constant}").objections(cells)
    assert (objection is None) == eval(f"{value} {operator} {constant}")


SPELLINGS = [
    lambda at: at,
    lambda at: f"{at.year}/{at.month}/{at.day} {at.hour}:{at:%M}",
    lambda at: f"{at.year}年{at.month}月{at.day}日 {at:%H:%M:%S}",
    lambda at: f"{at:%d.%m.%Y %H:%M}",
    lambda at: f"{at:%b %d, %Y %I:%M %p}",
    lambda at: f"{at:%a, %d %b %Y %H:%M:%S} GMT",
    lambda at: f"{at:%Y-%m-%dT%H:%M:%S}+08:00",
    lambda at: f"{at:%Y%m%d%H%M%S}",
    lambda at: str((at - datetime(1899, 12, 30)).total_seconds() / 86_400),
    lambda at: int(at.replace(tzinfo=UTC).timestamp() * 1000),
]
minutes = st.datetimes(datetime(2023, 12, 30), datetime(2024, 3, 2)).map(
    lambda at: at.replace(second=0, microsecond=0, fold=0)
)


@given(minutes, st.sampled_from(SPELLINGS), st.sampled_from(["<", "==", ">="]), st.data())
def test_times_compare_as_times_however_they_are_spelled(value, spell, operator, data):
    bound = data.draw(minutes | st.just(value))
    (objection,) = Condition.parse(f"x {operator} '{bound}'").objections([spell(value)])
    assert objection == (None if eval(f"value {operator} bound") else FAILS)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("x > 100", ["1,234"]),
        ("x > 100", ["800", "1.200"]),
        ("x > '2024-03-01'", ["01/05/2024"]),
        ("x > '2023-03-01'", ["24/2/20"]),
    ],
)
def test_a_spelling_that_could_go_either_way_is_not_guessed(text, column):
    with pytest.raises(AmbiguousValueError, match="save that column as in"):
        Condition.parse(text).objections(column)
