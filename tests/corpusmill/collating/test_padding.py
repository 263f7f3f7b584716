import copy
import math
from enum import IntEnum
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill import Collator
from corpusmill.errors import UsageError

pytestmark = pytest.mark.filterwarnings("error")

INT64 = st.integers(-(2**63), 2**63 - 1)


def padded(column, backend="numpy", **settings):
    collator = Collator(backend).set_pad("x", **settings)
    return collator([{"x": value} for value in column])["x"]


def plainly_padded(column, fill):
    widths, level = [], column
    while level and isinstance(level[0], list):
        widths.append(max(map(len, level)))
        level = [item for row in level for item in row]

    def grown(value, widths):
        if not widths:
            return fill if value is None else value
        items = value or []
        return [grown(item, widths[1:]) for item in items + [None] * (widths[0] - len(items))]

    return [grown(value, widths) for value in column]


@given(st.data(), st.integers(0, 5), st.integers(-100, 100))
def test_lists_of_any_depth_are_padded_by_the_plain_rule(data, depth, fill):
    kinds = [INT64, st.integers(0, 2**63 - 1), st.floats(allow_nan=False)]
    values = data.draw(st.sampled_from([*kinds, st.integers(-9, 9) | st.floats(-9, 9)]))
    for _ in range(depth):
        values = st.lists(values, max_size=3)
    column = data.draw(st.lists(values, min_size=1, max_size=4))
    before = copy.deepcopy(column)
    assert padded(column, pad_val=fill).tolist() == plainly_padded(column, fill)
    assert column == before


@given(
    st.lists(st.integers() | st.floats(allow_nan=False) | st.booleans(), min_size=1, max_size=4),
    st.sampled_from([None, "int64", "uint64", "int8", "bool"]),
)
def test_values_are_kept_exactly_or_refused(row, dtype):
    try:
        outcome = padded([row], dtype=dtype).tolist()
    except UsageError as error:
        outcome = str(error)
    assert outcome == [row] or any(f"cannot hold {value!r}" in outcome for value in row)


@pytest.mark.parametrize(
    ("column", "values", "dtype"),
    [
        ([[True], []], [[True], [False]], "bool"),
        ([[True, 2]], [[1, 2]], "int64"),
        ([[2, True]], [[2, 1]], "int64"),
        ([[1, 2], [3, 4.5]], [[1, 2], [3, 4.5]], "float64"),
        ([[-1, 2.0]], [[-1, 2]], "float64"),
        ([[1, np.float32(2.5)]], [[1, 2.5]], "float64"),
        ([[1, np.array(2.5)]], [[1, 2.5]], "float64"),
        ([[1j], []], [[1j], [0]], "complex128"),
        ([(1, 2), [3]], [[1, 2], [3, 0]], "int64"),
        ([[], []], [[], []], "int64"),
        ([IntEnum("Label", "A").A], [1], "int64"),
        ([np.int16(1), np.int16(2)], [1, 2], "int16"),
        ([np.uint64(2**62 + 1), -1], [2**62 + 1, -1], "int64"),
        ([np.array(1.5, np.float32)], [1.5], "float32"),
        ([np.array([1.5], np.float32), np.ones(2, np.float32)], [[1.5, 0], [1, 1]], "float32"),
        ([np.array([1], np.int32), np.array([])], [[1], [0]], "int32"),
        ([np.array([1]), np.array([2.5])], [[1], [2.5]], "float64"),
        ([np.array([1], ">i4")], [[1]], "int32"),
        ([np.array([1, 2]), [3], []], [[1, 2], [3, 0], [0, 0]], "int64"),
        ([np.ones((1, 2), int), np.ones((2, 1), int)], [[[1, 1], [0, 0]], [[1, 0]] * 2], "int64"),
        ([[np.array([1]), np.array([2, 3])], []], [[[1, 0], [2, 3]], [[0, 0]] * 2], "int64"),
    ],
)
def test_the_values_decide_the_dtype(column, values, dtype):
    array = padded(column)
    assert (array.tolist(), array.dtype) == (values, dtype)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (["a", "b"], "it holds str values"),
        ([[1, "2"]], "it holds str values"),
        ([[1], None], "both lists and NoneType values"),
        ([1, [2]], "both lists and int values"),
        ([[1, [2]]], "both lists and int values"),
        ([[{"a": 1}]], "it holds dict values"),
        ([[1, Fraction(1, 2)]], "it holds Fraction values"),
        ([np.array(["a"])], "it holds <U1 values"),
        ([np.str_("a")], "it holds str_ values"),
        ([np.ones(1), np.ones((1, 1))], "1 to 2 dimensions"),
        ([[1, 2**63]], f"int64 cannot hold {2**63}"),
        ([[1, -(2**63) - 1]], "int64 cannot hold -9"),
        ([[1, 10**400]], "int64 cannot hold an integer of 1329 bits"),
        ([[0.5, 2**53 + 1]], f"float64 cannot hold {2**53 + 1}"),
    ],
)
def test_what_cannot_be_padded_is_passed_through_unless_padding_was_asked_for(column, reason):
    passed = Collator("numpy")([{"x": value} for value in column])["x"]
    assert list(map(id, passed)) == list(map(id, column))
    with pytest.raises(UsageError, match=f"^field 'x' cannot be padded: .*{reason}"):
        padded(column)


def test_each_batch_is_judged_by_itself():
    collator = Collator("raw")
    batches = [[[1], []], [[1.5], []], [["a"], []], [[2], []]]
    assert repr([collator([{"x": value} for value in batch])["x"] for batch in batches]) == repr(
        [[[1], [0]], [[1.5], [0.0]], [["a"], []], [[2], [0]]]
    )


@pytest.mark.parametrize(
    ("row", "dtype", "name"),
    [
        ([1, 2], float, "float64"),
        ([1.0, 2**60 + 1], int, "int64"),
        ([0, 1], bool, "bool"),
        ([1, 2**64 - 1], "uint64", "uint64"),
        ([1, 2**70], np.float32, "float32"),
        ([math.inf], np.dtype("float16"), "float16"),
        ([], np.int8, "int8"),
    ],
)
def test_a_dtype_that_holds_the_values_is_used(row, dtype, name):
    array = padded([row], dtype=dtype)
    assert (array.tolist(), array.dtype) == ([row], name)


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.5, int), (math.nan, int), (300, "uint8"), (-1, "uint64"), (2, bool), (1e6, "float16")],
)
def test_a_dtype_that_would_change_a_value_is_refused(form, value, dtype):
    with pytest.raises(UsageError, match=f"field 'x' .* cannot hold {value}"):
        padded([form([1]), form([0, value, 1])], dtype=dtype)


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ([1], {"pad_val": 0.5}),
        ([1], {"pad_val": -math.inf}),
        ([1], {"pad_val": 2**70}),
        ([True], {"pad_val": -100}),
        ([1], {"pad_val": -1, "dtype": "uint8"}),
        ([1.0], {"pad_val": -1e9, "dtype": "float16"}),
        ([1.0], {"pad_val": 1j}),
    ],
)
def test_a_pad_value_that_the_dtype_cannot_hold_is_refused_before_it_is_needed(row, settings):
    with pytest.raises(UsageError, match=r"cannot hold .*, its pad_val"):
        padded([row], **settings)


def test_arrays_of_narrow_integers_widen_to_hold_the_pad_value():
    array = padded([np.array([7], np.uint16), np.array([], np.uint16)], pad_val=np.int8(-100))
    assert (array.tolist(), array.dtype) == ([[7], [-100]], "int64")


def test_floats_can_be_padded_with_nan():
    assert np.isnan(padded([[1.0], []], pad_val=math.nan)).tolist() == [[False], [True]]


def test_bfloat16_needs_a_framework():
    with pytest.raises(UsageError, match="numpy has no bfloat16"):
        padded([[1.0]], dtype="bfloat16")


@pytest.mark.parametrize("column", [[np.array([1])], [[1]], [[-1]], [[0.5]], [np.array(1)]])
def test_the_result_can_be_changed_without_changing_the_samples(column):
    before = repr(column)
    padded(column)[...] = 9
    assert repr(column) == before


@pytest.mark.parametrize("leaf", [1, 1.5])
def test_lists_nest_63_deep_and_no_deeper(leaf):
    for _ in range(63):
        leaf = [leaf]
    assert padded([leaf, []]).shape == (2, *[1] * 63)
    with pytest.raises(UsageError, match=r"field 'x' .* nested more than 63 deep"):
        Collator("numpy")([{"x": [leaf]}])


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UsageError, match="nested more than 63 deep"):
        padded([loop])
