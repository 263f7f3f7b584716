"""fastNLP is the judge, on the batches where it is right. The last tests show where it is not."""

import fastNLP
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from corpusmill import Collator

BACKENDS = ["raw", "numpy", "torch", None]
INTEGERS = st.integers(-(2**40), 2**40)
FLOATS = st.floats(-1e30, 1e30)


def described(batch):
    """With types, dtypes and the order of keys, which == would overlook."""
    if isinstance(batch, dict):
        return [(key, described(value)) for key, value in batch.items()]
    if isinstance(batch, list | tuple):
        return type(batch), list(map(described, batch))
    if isinstance(batch, np.ndarray | torch.Tensor):
        return type(batch), str(batch.dtype), tuple(batch.shape), batch.tolist()
    return type(batch), batch


def nested(values, depth):
    for _ in range(depth):
        values = st.lists(values, min_size=1, max_size=4)
    return values


@st.composite
def fields(draw, backend):
    """A strategy for a field's values, and the arguments of its set_pad, if any."""
    kind = draw(st.sampled_from([int, int, float, bool, str]))
    depth = draw(st.integers(0, 3))
    leaves = {int: INTEGERS, float: FLOATS, bool: st.booleans(), str: st.text(max_size=2)}
    values = nested(leaves[kind], depth)
    if depth and draw(st.booleans()):
        values = values.map(tuple)
    choices = [st.none(), st.just({"pad_val": None}), st.just({"pad_fn": repr})]
    if kind in (int, float):
        options = {"pad_val": st.sampled_from([0, 1, -100])}
        # fastNLP drops the dtype of raw scalars, and of three levels that need no padding.
        if depth in (1, 2):
            options["dtype"] = st.sampled_from([None, kind, float])
        choices += [st.fixed_dictionaries(options)] * 2
        if backend:
            choices.append(st.fixed_dictionaries({"backend": st.sampled_from(BACKENDS[:-1])}))
    return values, draw(st.one_of(choices))


@st.composite
def jobs(draw, backend):
    """Calls of the setters, and a few batches."""
    calls = []

    def field(name, *, must_set=False):
        values, options = draw(fields(backend))
        if options or must_set:
            calls.append(("set_pad", name, options or {"pad_val": None}))
        return values

    def mapping(parent):
        values = {}
        for key in draw(st.lists(st.sampled_from("abcd"), min_size=1, unique=True)):
            name = (*parent, key) if parent else key
            role = draw(st.sampled_from(["field", "field", "dict", "ignored"]))
            if role == "dict" and len(parent) < 3:
                values[key] = mapping((*parent, key))
            elif role == "ignored" and values:
                calls.append(("set_ignore", name, {}))
                values[key] = st.none()
            else:
                values[key] = field(name)
        # Not fixed_dictionaries, which shuffles the keys: a dataset's samples share their order.
        return st.tuples(*values.values()).map(lambda row: dict(zip(values, row, strict=True)))

    form = draw(st.sampled_from(["dict", "dict", "list", "single"]))
    if form == "dict":
        sample = mapping(())
    elif form == "list":
        sample = st.tuples(*(field(f"_{n}") for n in range(draw(st.integers(1, 3)))))
        sample = sample.map(draw(st.sampled_from([list, tuple])))
    else:
        sample = field("_single", must_set=True)
    return calls, draw(st.lists(st.lists(sample, min_size=1, max_size=4), min_size=1, max_size=2))


@pytest.mark.parametrize("backend", BACKENDS)
@given(data=st.data())
def test_generated_batches_come_out_as_fastnlps(backend, data):
    calls, batches = data.draw(jobs(backend))
    ours, theirs = Collator(backend), fastNLP.Collator(backend)
    for method, name, options in calls:
        getattr(ours, method)(name, **options)
        getattr(theirs, method)(name, **options)
    for batch in batches:
        assert described(ours(batch)) == described(theirs(batch))


@pytest.mark.parametrize(
    ("backend", "make", "dtypes"),
    [
        ("numpy", np.asarray, ["int64"]),
        ("raw", np.asarray, ["int64", "int32"]),
        ("torch", np.asarray, ["int64", "int32", "uint8", "float64", "float16", "bool"]),
        ("torch", torch.tensor, ["int64", "int32", "float64", "float32", "bool"]),
    ],
)
@given(data=st.data())
def test_generated_arrays_come_out_as_fastnlps(backend, make, dtypes, data):
    dtype = data.draw(st.sampled_from(dtypes))
    shape = st.tuples(*[st.integers(1, 4)] * data.draw(st.integers(1, 2)))
    shapes = data.draw(st.lists(shape, min_size=2, max_size=4))
    random = np.random.default_rng(len(shapes))
    batch = [{"x": make(random.uniform(0, 100, shape).astype(dtype))} for shape in shapes]
    assert described(Collator(backend)(batch)) == described(fastNLP.Collator(backend)(batch))


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("kind", [np.int32, np.uint8, np.float32, np.float64])
def test_numpy_scalars_come_out_as_fastnlps(backend, kind):
    batch = [{"x": kind(n), "y": [kind(n)] * n} for n in (1, 2)]
    assert described(Collator(backend)(batch)) == described(fastNLP.Collator(backend)(batch))


def test_floats_after_ints_are_cut_by_fastnlp_alone():
    results = []
    for collator in Collator("numpy"), fastNLP.Collator("numpy"):
        collator([{"x": [1]}])
        results.append(collator([{"x": [1.5]}])["x"].tolist())
    assert results == [[[1.5]], [[1]]]


def test_arrays_of_floats_are_cut_by_fastnlp_alone():
    batch = [{"x": np.array([1.5])}]
    assert Collator("numpy")(batch)["x"].tolist() == [[1.5]]
    assert fastNLP.Collator("numpy")(batch)["x"].tolist() == [[1]]
