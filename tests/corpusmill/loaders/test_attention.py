"""The loaders' arguments that fit packed records to a model."""

import ml_dtypes
import numpy as np
import pytest

from corpusmill import UsageError, mix
from tests.corpora import SAMPLE, SEP
from tests.imports import modules_after_an_epoch
from tests.loading import column, tf_column

DENSE = "--packing", "dense"


def first(loader):
    return next(iter(loader))


@pytest.mark.parametrize("framing", ["record", "article"])
def test_positions_take_the_place_of_the_mask(data, framing):
    dense = data("gpt", *DENSE, "--framing", framing)
    masked, batch = (first(dense.to_numpy(article_mask=each)) for each in (True, "positions"))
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
    for dataset, arguments in (dense, {"article_mask": True}), (unilm, {}):
        sees = first(dataset.to_numpy(**arguments))["attention_mask"] == 0
        mask = first(dataset.to_numpy(mask_dtype=dtype, **arguments))["attention_mask"]
        assert mask.dtype == dtype
        assert np.isfinite(mask).all()
        assert np.array_equal(mask if dtype is bool else mask > -60_000, sees)
    assert tf_column(dense.to_tf(mask_dtype=dtype), "Input-Mask").dtype == dtype


@pytest.mark.parametrize(
    ("flags", "arguments", "remedy"),
    [
        (["gpt", *DENSE], {"article_mask": True}, 'article_mask="positions"'),
        (["roberta", *DENSE, "--dupe_factor", 1], {}, "article_mask=False"),
        (["unilm"], {}, "seq2seq_mask=False"),
    ],
)
def test_a_mask_over_the_limit_is_refused_with_the_other_way(
    built, vocab, flags, arguments, remedy
):
    long = built(*flags, "--input", SAMPLE, "--vocab", vocab, "--sequence_length", 32768)
    with pytest.raises(UsageError, match=f"4.0 GiB a batch.*{remedy}"):
        long.to_numpy(1, **arguments)
    assert first(long.to_numpy(1, article_mask=False, seq2seq_mask=False))[
        "attention_mask"
    ].shape == (1, 32768)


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
        (["unilm"], {"article_mask": True}, "one pair of segments"),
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


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [(["gpt", "--packing", "stream"], {}), (["gpt"], {"article_mask": True})],
)
def test_between_cls_and_sep_the_positions_restart_after_each_sep(data, flags, arguments):
    batches = [*data(*flags).to_numpy(**arguments)]
    ids, positions = column(batches), column(batches, "position_ids")
    is_real = column(data(*flags).to_numpy(article_mask=False), "attention_mask") == 1
    assert np.array_equal(positions[:, 1:] == 0, (ids[:, :-1] == SEP) | ~is_real[:, 1:])


def test_a_mixture_keeps_articles_apart_if_any_source_needs_that(data, small):
    for sources in (
        [data("gpt", "--packing", "stream"), small("gpt")],
        [small("gpt"), data("gpt", "--packing", "stream")],
    ):
        assert "position_ids" in first(mix(sources).to_numpy())


def test_one_article_a_record_needs_no_positions(data):
    batches = [*data("gpt", "--packing", "none").to_numpy()]
    assert batches[0].keys() == {"input_ids", "attention_mask", "labels"}
    rows, columns = np.nonzero(column(batches) == SEP)
    assert len(rows) == 60
    assert np.array_equal(columns + 1, column(batches, "attention_mask").sum(axis=1)[rows])
