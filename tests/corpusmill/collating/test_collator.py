import os
import pickle
import subprocess
import sys
from collections import namedtuple
from types import MappingProxyType, ModuleType

import numpy as np
import pytest

from corpusmill import Collator
from corpusmill.errors import CorpusmillError, UsageError

NESTED = [
    {"ids": [1, 2], "meta": {"tags": [7], "deep": {"spans": [5], "url": "a"}}},
    {"ids": [3], "meta": {"tags": [8, 9], "deep": {"spans": [], "url": "b"}}},
]


@pytest.fixture
def raw():
    return Collator("raw")


def test_nested_dicts_keep_their_form_and_take_tuples_as_names(raw):
    raw.set_pad(("meta", "deep", "spans"), -1).set_ignore(("meta", "deep", "url"))
    assert raw(NESTED) == {
        "ids": [[1, 2], [3, 0]],
        "meta": {"tags": [[7, 0], [8, 9]], "deep": {"spans": [[5], [-1]]}},
    }


def test_a_setting_for_a_dict_gets_it_whole(raw):
    assert raw.set_pad("meta", None)(NESTED)["meta"] == [sample["meta"] for sample in NESTED]


def test_a_dict_with_no_fields_left_is_left_out(raw):
    assert raw.set_ignore(("a", "b"))([{"a": {"b": 1}, "c": {}, "d": 2}]) == {"d": [2]}


def test_a_dict_in_only_some_samples_is_passed_through(raw):
    assert raw([{"a": {"b": 1}}, {"a": None}]) == {"a": [{"b": 1}, None]}


def test_any_mapping_key_and_order_of_keys_will_do(raw):
    samples = [MappingProxyType({1: [1], "b": 2}), {"b": 3, 1: []}]
    assert raw.set_pad(1, 9)(iter(samples)) == {1: [[1], [9]], "b": [2, 3]}


@pytest.mark.parametrize("form", [list, tuple, namedtuple("Sample", "a b c")._make])
def test_lists_and_tuples_take_positions_as_names(raw, form):
    samples = [form([[1], "a", 5]), form([[2, 3], "b", 6])]
    assert raw.set_pad("_0", -1).set_ignore("_1")(samples) == [[[1, -1], [2, 3]], [5, 6]]


def test_single_makes_each_list_one_value(raw):
    assert raw.set_pad("_single", -1)([[1], [2, 3]]) == [[1, -1], [2, 3]]


@pytest.mark.parametrize("samples", [[1, 2], ["ab", "c"], [b"ab", b"c"], [None, None]])
def test_numbers_and_strings_are_single_values(raw, samples):
    assert raw(samples) == samples


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ([], "the batch is empty"),
        ({"a": [1]}, "a list of samples, got dict"),
        (3, "a list of samples, got int"),
        ([{"a": 1}, [1]], "mixes dicts and lists"),
        ([{"a": 1, "b": 2}, {"a": 1}], "'b' is missing from sample 1"),
        ([{"a": 1}, {"a": 1, "b": 2}], "'b' is missing from sample 0"),
        ([{"a": {"b": 1}}, {"a": {}}], r"\('a', 'b'\) is missing from sample 1"),
        ([[1, 2], [3]], r"'_1' is missing from sample 1 .* set_pad\('_single'\)"),
    ],
)
def test_a_batch_whose_rows_would_not_line_up_is_refused(raw, batch, message):
    with pytest.raises(UsageError, match=message):
        raw(batch)


def test_an_ignored_field_may_be_missing(raw):
    assert raw.set_ignore("b")([{"a": 1}, {"a": 2, "b": 3}]) == {"a": [1, 2]}


def test_batches_may_have_other_fields_than_the_first_or_the_settings(raw):
    raw.set_pad("labels", -100)
    assert [raw([{"a": 1}]), raw([{"b": 2}])] == [{"a": [1]}, {"b": [2]}]


@pytest.mark.parametrize(("name", "sample"), [("a", [1]), ("_0", {"a": 1}), ("a", 1), ("_0", 1)])
def test_a_name_for_another_form_of_sample_is_refused(raw, name, sample):
    with pytest.raises(UsageError, match=f"set_pad names the field '{name}'"):
        raw.set_pad(name)([sample])


@pytest.mark.parametrize("first", ["set_pad", "set_ignore"])
@pytest.mark.parametrize("second", ["set_pad", "set_ignore"])
@pytest.mark.parametrize("names", [("a", ("a", "b", "c")), (("a", "b", "c"), "a")])
def test_settings_for_a_field_and_its_child_are_a_key_error(raw, first, second, names):
    getattr(raw, first)(names[0])
    with pytest.raises(KeyError, match=r"^field \('a', 'b', 'c'\) is part of 'a'") as caught:
        getattr(raw, second)(names[1])
    assert isinstance(caught.value, CorpusmillError)


def test_single_is_the_parent_of_every_field(raw):
    with pytest.raises(KeyError, match="'_0' is part of '_single'"):
        raw.set_pad("_single").set_pad("_0")


def test_a_refused_call_changes_nothing(raw):
    with pytest.raises(KeyError):
        raw.set_ignore("ids", "meta", ("meta", "tags"))
    assert list(raw(NESTED)) == ["ids", "meta"]


def test_the_last_setting_for_a_field_holds_even_after_a_batch(raw):
    samples = [{"a": [1]}, {"a": []}]
    assert raw.set_pad("a", 5)(samples) == {"a": [[1], [5]]}
    assert raw.set_ignore(("a",))(samples) == {}
    assert raw.set_pad("a", 6).set_backend("numpy")(samples)["a"].tolist() == [[1], [6]]


@pytest.mark.parametrize(
    "collator",
    [Collator(None), Collator().set_pad("a", None), Collator().set_pad("a", backend=None)],
)
def test_none_turns_padding_off(collator):
    assert collator([{"a": [1, 2]}, {"a": [3]}]) == {"a": [[1, 2], [3]]}


def test_a_fields_backend_overrides_the_collators():
    assert Collator(None).set_pad("ids", backend="raw")(NESTED)["ids"] == [[1, 2], [3, 0]]


def test_pad_fn_gets_the_values_and_overrides_the_rest():
    collator = Collator(None).set_pad("ids", pad_val="<pad>", pad_fn=tuple)
    assert collator(NESTED)["ids"] == ([1, 2], [3])


def test_an_error_in_pad_fn_names_the_field(raw):
    with pytest.raises(TypeError, match="in the pad_fn of field 'ids'"):
        raw.set_pad("ids", pad_fn=sum)(NESTED)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Collator("jax"), "backend must be one of 'raw', .* got 'jax'"),
        (lambda: Collator().set_backend("jax"), "backend must be"),
        (lambda: Collator().set_pad("a", backend="jax"), "field 'a': backend must be"),
        (lambda: Collator().set_pad("a", "<pad>"), "field 'a': pad_val must be a number"),
        (lambda: Collator().set_pad("a", dtype=str), "field 'a': dtype must be"),
        (lambda: Collator().set_pad("a", dtype="int65"), "field 'a': dtype must be"),
        (lambda: Collator().set_pad("a", pad_fn=3), "field 'a': pad_fn must be"),
        (lambda: Collator().set_ignore(["a", "b"]), "a key or a tuple of keys"),
        (lambda: Collator().set_ignore("_single"), "would leave nothing"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_it_pickles_with_its_settings_after_use(raw):
    batch = raw.set_pad("ids", -1, np.int8).set_pad("meta", pad_fn=len)(NESTED)
    assert pickle.loads(pickle.dumps(raw))(NESTED) == batch == {"ids": [[1, 2], [3, -1]], "meta": 2}


def test_dicts_nest_63_deep_and_no_deeper(raw):
    sample, batch = 1, [1]
    for _ in range(63):
        sample, batch = {"a": sample}, {"a": batch}
    assert raw([sample]) == batch
    with pytest.raises(UsageError, match="field 'b': dicts are nested more than 63 deep"):
        raw([{"b": sample}])


def test_a_missing_framework_is_named_only_when_a_batch_needs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "oneflow", None)
    collator = Collator("oneflow")
    assert collator(["text"]) == ["text"]
    with pytest.raises(UsageError, match="backend 'oneflow' cannot be imported"):
        collator([1])


def test_auto_keeps_its_first_choice(monkeypatch):
    for name in "torch", "paddle", "jittor", "oneflow", "tensorflow":
        monkeypatch.setitem(sys.modules, name, None)
    collator = Collator()
    assert isinstance(collator([1]), np.ndarray)
    monkeypatch.setitem(sys.modules, "torch", ModuleType("torch"))
    assert isinstance(collator([1]), np.ndarray)


def test_using_it_imports_nothing_heavy_and_auto_follows_what_the_program_imports(pytestconfig):
    program = """
import sys
from corpusmill import Collator
print(type(Collator()([1])).__name__)
print(sorted({"torch", "tensorflow", "apache_beam", "numba"} & set(sys.modules)))
sys.modules["torch"] = None  # TensorFlow may import it
import tensorflow
print(tensorflow.is_tensor(Collator()([1])))
"""
    environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.splitlines() == ["ndarray", "[]", "True"]
