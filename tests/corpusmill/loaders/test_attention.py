"""The loaders' arguments that fit packed records to a model."""

import ml_dtypes
import numpy as np
import pytest

from corpusmill import UsageError
from tests.corpora import SAMPLE
from tests.imports import modules_after_an_epoch
from tests.loading import column, tf_column

DENSE = "--packing", "dense"


def first(loader):
    return next(iter(loader))


@pytest.mark.parametrize("framing", ["record", "article"])
def test_positions_take_the_place_of_the_mask(data, framing):
    dense = data("gpt", *DENSE, "--framing", framing)
    masked, batch = first(dense.to_numpy()), first(dense.to_numpy(article_mask="positions"))
    assert batch.keys() == {"input_ids", "labels", "position_ids", "use_cache"}
    assert not batch.pop("use_cache")
    assert all(np.array_equal(values, masked[name]) for name, values in batch.items())
    assert first(dense.to_numpy(None, article_mask="positions")).keys() == batch.keys()
    x, _ = first(dense.to_tf(article_mask="positions").as_numpy_iterator())
    assert "Input-Mask" not in x
    assert np.array_equal(x["Input-Position"], batch["position_ids"])


@pytest.mark.parametrize("dtype", ["float16", np.float32, ml_dtypes.bfloat16, bool])
def test_a_mask_of_any_type_hides_the_same_positions(data, dtype):
    dense, unilm = data("gpt", *DENSE), data("unilm")
    for dataset, arguments in (dense, {}), (unilm, {"seq2seq_mask": True}):
        sees = first(dataset.to_numpy(**arguments))["attention_mask"] == 0
        mask = first(dataset.to_numpy(mask_dtype=dtype, **arguments))["attention_mask"]
        assert mask.dtype == dtype
        assert np.isfinite(mask).all()
        assert np.array_equal(mask if dtype is bool else mask > -60_000, sees)
    assert tf_column(dense.to_tf(mask_dtype=dtype), "Input-Mask").dtype == dtype


@pytest.mark.parametrize(
    ("flags", "arguments", "remedy"),
    [
        (["gpt", *DENSE], {}, 'article_mask="positions"'),
        (["roberta", *DENSE, "--dupe_factor", 1], {}, "article_mask=False"),
        (["unilm"], {"seq2seq_mask": True}, "Leave seq2seq_mask out"),
    ],
)
def test_a_mask_over_the_limit_is_refused_with_the_other_way(
    built, vocab, flags, arguments, remedy
):
    long = built(*flags, "--input", SAMPLE, "--vocab", vocab, "--sequence_length", 32768)
    with pytest.raises(UsageError, match=f"4.0 GiB a batch.*{remedy}"):
        long.to_numpy(1, **arguments)
    assert first(long.to_numpy(1, article_mask=False))["attention_mask"].shape == (1, 32768)


@pytest.mark.parametrize("task", ["roberta", "gpt"])
def test_an_offset_moves_the_positions_and_nothing_else(data, task):
    dense = data(task, *DENSE)
    plain, moved = [*dense.to_numpy()], [*dense.to_numpy(position_offset=2, token_type_ids=False)]
    assert plain[0].keys() - moved[0].keys() == {"token_type_ids"}
    assert np.array_equal(column(moved, "position_ids"), column(plain, "position_ids") + 2)
    assert np.array_equal(column(moved, "labels"), column(plain, "labels"))


@pytest.mark.parametrize(
    ("flags", "arguments", "message"),
    [
        (["gpt"], {"article_mask": "positions"}, "--packing dense or --framing article"),
        (["roberta", *DENSE], {"article_mask": "positions"}, "only a causal model"),
        (["gpt"], {"article_mask": "position"}, "must be True, False or"),
        (["gpt"], {"mask_dtype": "int8"}, "mask_dtype must be one of"),
        (["gpt"], {"position_offset": -1}, "position_offset must be"),
    ],
)
def test_what_cannot_work_is_refused(data, flags, arguments, message):
    with pytest.raises(UsageError, match=message):
        data(*flags).to_numpy(**arguments)


def test_the_slow_import_for_bfloat16_waits_until_that_is_asked_for(data):
    modules = modules_after_an_epoch(data("gpt", "--packing", "dense"), "to_numpy")
    assert "corpusmill.batching.attention" in modules
    assert "ml_dtypes" not in modules
