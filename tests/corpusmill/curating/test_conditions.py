from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.curating.conditions import FAILS, INCOMPARABLE, MISSING, Condition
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
        ("lang == 'zh'", "lang", ["zh"], ["ZH", "zh-CN", ""]),
        ("lang != “a b”", "lang", ["a"], ["a b"]),
        ('"int score" > 1', "int score", [2], [1]),
        ("WARC-Type in ('a,b', \"it's\",)", "WARC-Type", ["a,b", "it's"], ["a"]),
        ("domain NOT  IN [1, 2.5]", "domain", [2, "3"], [1.0, "2.5"]),
        ("in in{1}", "in", [1], [2]),
        ("ok == True", "ok", [True, "TRUE"], [False, "false"]),
        ("day >= '2020-03'", "day", [date(2020, 3, 1), "2021"], [date(2020, 2, 29)]),
    ],
)
def test_a_condition_keeps_what_it_says(text, path, kept, failed):
    condition = Condition.parse(text)
    assert condition.path == path
    assert [*map(condition.objection, kept + failed)] == [None] * len(kept) + [FAILS] * len(failed)


@pytest.mark.parametrize("text", ["x != 3", "x not in [3]", "x < 3"])
def test_a_gap_or_another_kind_of_value_is_never_kept(text):
    condition = Condition.parse(text)
    assert {*map(condition.objection, [None, float("nan"), "", "NaN", "n/a"])} == {MISSING}
    assert {*map(condition.objection, ["high", "1,5", [1], {"a": 1}, "9" * 5000])} == {INCOMPARABLE}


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
    objection = Condition.parse(f"x{operator}{constant}").objection(
        str(value) if is_cell else value
    )
    assert (objection is None) == eval(f"{value} {operator} {constant}")
