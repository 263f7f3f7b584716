"""Dense and stream packing, the user's own words, and Google's format, from flag to batch."""

import numpy as np
import pytest
import tensorflow as tf

import corpusmill
from tests.corpora import (
    CLS,
    PAD,
    SAMPLE_TEXTS,
    SEP,
    as_json_lines,
    json_lines,
    made_up_articles,
    write,
)
from tests.judges import library_ids, read_with_tensorflow, text_ids
from tests.loading import column, originals, tf_column


@pytest.mark.parametrize("flags", [["gpt"], ["roberta"], ["roberta", "--masking", "dynamic"]])
def test_dense_batches_keep_articles_apart(data, flags):
    dense = data(*flags, "--packing", "dense")
    batch, (x, _) = (
        next(iter(dense.to_numpy(60, article_mask=True))),
        next(dense.to_tf(60).as_numpy_iterator()),
    )
    lean = next(iter(dense.to_numpy(60, article_mask=False)))
    assert lean["segment_ids"].max() > 1
    assert (lean["attention_mask"] == (lean["segment_ids"] > 0)).all()
    assert (x["Input-Mask"] == batch["attention_mask"]).all()
    assert (x["Input-Position"] == batch["position_ids"]).all()
    for row, ids in enumerate(originals([batch])):
        start = 0
        for stop in np.flatnonzero(ids == SEP) + 1:
            assert batch["position_ids"][row, start:stop].tolist() == [*range(stop - start)]
            assert batch["labels"][row, start] == -100 or (start and flags != ["gpt"])
            for place in range(start, stop):
                seen = np.flatnonzero(batch["attention_mask"][row, 0, place] == 0).tolist()
                assert seen == [*range(start, place + 1 if flags == ["gpt"] else stop)]
            start = stop


@pytest.mark.parametrize("packing", ["dense", "stream"])
def test_each_split_keeps_its_tokens_and_every_position_is_accounted_for(
    built, vocab, tmp_path, packing
):
    # Enough articles for best fit to have a choice.
    source = write(tmp_path / "in.jsonl", json_lines(made_up_articles(400, seed=0)))
    flags = ["--input", source, "--validation_fraction", 0.3, "--sequence_length", 48]
    greedy, packed = (
        built("gpt", "--vocab", vocab, *flags, "--packing", p) for p in ("greedy", packing)
    )
    for split in "train", "validation":
        ours, theirs = (text_ids(read_with_tensorflow(d.files(split))) for d in (packed, greedy))
        assert ours == theirs if packing == "stream" else sorted(ours) == sorted(theirs)
    ids = read_with_tensorflow(packed.files() + packed.files("validation"))
    counts = packed.manifest["counts"]
    assert counts["padding"] == (ids == PAD).sum() < greedy.manifest["counts"]["padding"] / 3
    assert counts["special_tokens"] == np.isin(ids, [CLS, SEP]).sum()


def test_dynamic_masks_follow_the_flags(data):
    flags = ["--mask_unit", "ngram", "--mask_split", "0,100,0", "--max_predictions", 3]
    batches = [*data("roberta", "--masking", "dynamic", *flags).to_numpy()]
    assert (column(batches, "labels") != -100).sum(axis=1).max() == 3
    assert (originals(batches) == column(batches)).all()


@pytest.mark.parametrize(
    "text", ["渡 船六点 开出 。 the night", ["渡", "船六点", "开出", "。", "the", "night"]]
)
def test_segmented_text_supplies_the_words_and_has_the_same_tokens(build, tmp_path, text):
    source = write(tmp_path / "a", as_json_lines([{"text": text}]))
    flags = ["--segmented", "--masking", "dynamic", "--sequence_length", 11]
    shards = [*build("roberta", *flags, input=source).dataset().glob("*.tfrecord")]
    assert text_ids(read_with_tensorflow(shards)) == library_ids(["渡船六点开出。the night"])
    assert read_with_tensorflow(shards, "word_starts").tolist() == [
        [0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0]
    ]


@pytest.mark.parametrize("pairs", ["none", "nsp", "sop"])
def test_bert_records_parse_as_googles_trainer_parses_them(build, command, pairs):
    flags = ["--record_format", "bert", "--pairs", pairs, "--dupe_factor", 2]
    outcome = build("roberta", *flags, "--sequence_length", 128)
    assert "--max_seq_length=128 --max_predictions_per_seq=20" in outcome.stdout
    data, fixed = corpusmill.open(outcome.dataset()), tf.io.FixedLenFeature
    spec = {
        **dict.fromkeys(["input_ids", "input_mask", "segment_ids"], fixed([128], tf.int64)),
        **dict.fromkeys(["masked_lm_positions", "masked_lm_ids"], fixed([20], tf.int64)),
        "masked_lm_weights": fixed([20], tf.float32),
        "next_sentence_labels": fixed([1], tf.int64),
    }
    records = [*tf.data.TFRecordDataset(data.files()).as_numpy_iterator()]
    parsed = {name: each.numpy() for name, each in tf.io.parse_example(records, spec).items()}
    assert set(parsed["masked_lm_weights"].ravel()) == {0, 1}
    rows, slots = np.nonzero(parsed["masked_lm_weights"])
    ids = parsed["input_ids"].copy()
    ids[rows, parsed["masked_lm_positions"][rows, slots]] = parsed["masked_lm_ids"][rows, slots]
    assert sorted(text_ids(ids)) == sorted(library_ids(SAMPLE_TEXTS) * 2)
    assert (parsed["input_mask"] == (ids != PAD)).all()
    assert parsed["segment_ids"].any() == parsed["next_sentence_labels"].any() == (pairs != "none")
    counts = data.manifest["counts"]
    assert (counts["masked_tokens"], 2 * counts["padding"]) == (len(rows), (ids == PAD).sum())

    batches = [*data.to_numpy(shuffle=False)]
    assert (column(batches) == parsed["input_ids"]).all()
    assert (originals(batches) == ids).all()
    assert (tf_column(data.to_tf(shuffle=False), "Input-Segment") == parsed["segment_ids"]).all()
    if pairs != "none":
        assert (
            column(batches, "next_sentence_label") == parsed["next_sentence_labels"][:, 0]
        ).all()
    assert "⟦" in command("inspect", data.path).stdout
    assert (command("verify", data.path).status, command("report", data.path).status) == (0, 0)
