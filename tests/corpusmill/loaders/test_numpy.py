import json
import shutil
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corpusmill
from corpusmill.batching import order, streamed
from tests.corpora import CLS, MASK, PAD, SEP, write
from tests.imports import modules_after_an_epoch
from tests.judges import read_with_tensorflow, text_ids
from tests.loading import column, listed, originals

DYNAMIC = "roberta", "--masking", "dynamic"


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    """So that a few hundred records go through several windows, and a lane has several shards."""
    monkeypatch.setattr(streamed, "Budget", lambda: order.Budget(lanes=2, positions=48 * 50))


@pytest.fixture(scope="module")
def stored(data):
    return read_with_tensorflow(data("gpt").files()).tolist()


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_roberta_batches_have_hugging_face_names_and_the_stored_masks(data, compression):
    dataset = data("roberta", "--dupe_factor", 2, "--compression", compression)
    ids, masks = (read_with_tensorflow(dataset.files(), n) for n in ("token_ids", "mask_ids"))
    expected = {
        "input_ids": np.where(masks, masks - 1, ids),
        "attention_mask": ids != PAD,
        "token_type_ids": 0 * ids,
        "labels": np.where(masks, ids, -100),
    }
    found = [*dataset.to_numpy(7, shuffle=False)]
    assert {name: each.dtype for name, each in found[0].items()} == dict.fromkeys(
        expected, np.int64
    )
    for name, values in expected.items():
        assert np.array_equal(column(found, name), values), name


def test_gpt_labels_are_the_ids_without_padding(data, stored):
    labels = column(data("gpt").to_numpy(shuffle=False), "labels")
    assert np.array_equal(labels, np.where(np.equal(stored, PAD), -100, stored))


def test_an_epoch_is_each_record_once_in_an_order_set_by_seed_and_epoch(data, stored):
    loader = data("gpt").to_numpy(8, seed=1)
    first, second = column(loader).tolist(), column(loader).tolist()
    assert sorted(first) == sorted(second) == sorted(stored)
    assert second != first != column(data("gpt").to_numpy(8)).tolist()
    again = data("gpt").to_numpy(5, seed=1)
    again.set_epoch(1)
    assert column(again).tolist() == second


def test_a_batch_mixes_shards_and_neighbours_are_parted(data, stored):
    places = [stored.index(record) for record in column(data("gpt").to_numpy()).tolist()]
    shard_ends = np.cumsum([shard["records"] for shard in data("gpt").manifest["shards"]])
    assert len(set(np.searchsorted(shard_ends, places[:32], side="right"))) > 1
    assert np.mean(np.diff(places) == 1) < 0.1


@settings(max_examples=60)
@given(st.integers(1, 9), st.integers(1, 40), st.booleans(), st.booleans())
def test_ranks_get_each_record_once_in_equally_many_batches(
    data, stored, ranks, size, shuffle, drop
):
    options = {"shuffle": shuffle, "drop_remainder": drop, "world_size": ranks}
    # Not even seeds that differ make them overlap.
    loaders = [data("gpt").to_numpy(size, seed=n, rank=n, **options) for n in range(ranks)]
    epochs = [[*loader] for loader in loaders]
    (count,) = {*map(len, epochs), *map(len, loaders)}
    sizes = {len(batch["input_ids"]) for epoch in epochs for batch in epoch}
    left = [*stored]
    for record in np.concatenate([*map(column, epochs)]).tolist():
        left.remove(record)
    if drop or size == 1:
        assert (sizes, len(left)) == ({size}, len(stored) % (ranks * size))
    else:
        assert (left, count) == ([], -(-len(stored) // (ranks * size)))
        assert sizes <= set(range(1, size + 1))


def test_a_rank_that_is_one_record_short_still_has_a_last_batch(data, stored):
    ranks = next(n for n in range(2, 99) if len(stored) % n)
    size = len(stored) // ranks
    loaders = [data("gpt").to_numpy(size, rank=n, world_size=ranks) for n in range(ranks)]
    sizes = {tuple(len(batch["labels"]) for batch in loader) for loader in loaders}
    assert sizes == {(size - 1, 1), (size, 1)}


def test_a_rank_opens_only_the_shards_of_its_share(data, monkeypatch):
    opened, real = [], order.open_file
    monkeypatch.setattr(
        order, "open_file", lambda path, *rest: opened.append(path) or real(path, *rest)
    )
    dataset = data("roberta", "--dupe_factor", 10)
    assert len([*dataset.to_numpy(rank=3, world_size=10)]) > 1
    assert len(opened) <= 5 < len(dataset.files())


def test_repeat_joins_epochs_into_full_batches(data, stored):
    endless, plain = data(*DYNAMIC).to_numpy(7, repeat=True), data(*DYNAMIC).to_numpy(7)
    epochs = np.concatenate([column(plain) for _ in range(7)])
    assert np.array_equal(column(islice(endless, len(epochs) // 7)), epochs)
    with pytest.raises(TypeError, match="no length"):
        len(endless)


def test_without_a_batch_size_records_come_singly(data):
    loader = data(*DYNAMIC).to_numpy(None)
    assert len(loader) == data(*DYNAMIC).num_records()
    assert [each["labels"].tolist() for each in loader] == column(
        data(*DYNAMIC).to_numpy(), "labels"
    ).tolist()


@settings(max_examples=60)
@given(
    st.sampled_from([DYNAMIC, ("unilm",), ("gpt", "--compression", "gzip")]),
    st.sampled_from([None, 9, 64]),
    st.booleans(),
    st.booleans(),
    st.floats(0, 1),
)
def test_a_saved_state_goes_on_with_the_very_next_batch(data, flags, size, shuffle, repeat, where):
    def new():
        return data(*flags).to_numpy(size, shuffle=shuffle, repeat=repeat, rank=1, world_size=2)

    most = data(*flags).num_records() // (size or 1)
    loader = new()
    loader.set_epoch(3)
    running = iter(loader)
    for _ in range(int(where * (most if repeat else len(loader)))):
        next(running)
    resumed = new()
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    resumed.set_epoch(3)
    assert listed(islice(resumed, most)) == listed(islice(running, most))
    assert listed(islice(resumed, 3)) == listed(islice(loader, 3))


def test_a_state_saved_after_the_loop_begins_the_next_epoch(data):
    loader, resumed = data("gpt").to_numpy(), data("gpt").to_numpy()
    listed(loader)
    resumed.load_state_dict(loader.state_dict())
    assert listed(resumed) == listed(loader) != []


def test_a_state_of_another_loader_is_refused(data):
    state = data("gpt").to_numpy(8).state_dict()
    with pytest.raises(corpusmill.UsageError, match="batch_size=8, and this loader has 9"):
        data("gpt").to_numpy(9).load_state_dict(state)
    with pytest.raises(corpusmill.UsageError, match="shards="):
        data("unilm").to_numpy(8).load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be a whole number, at least 1, got 0"),
        ({"rank": 2, "world_size": 2}, "rank must be"),
        ({"world_size": "2"}, "world_size must be a whole number"),
        ({"world_size": 9999}, "a batch on every rank takes 9,999"),
        ({"batch_size": 9999, "drop_remainder": True}, "turn drop_remainder off"),
        ({"split": "test"}, "no split 'test'"),
        ({"seq2seq_mask": True}, "is for unilm"),
    ],
)
def test_wrong_arguments_are_refused_at_once(data, options, message):
    with pytest.raises(corpusmill.UsageError, match=message):
        data("gpt").to_numpy(**options)


def test_a_damaged_shard_is_named(data, tmp_path):
    shard = next(shutil.copytree(data("gpt").path, tmp_path / "copy").glob("*.tfrecord"))
    content = shard.read_bytes()
    write(shard, content[:40] + b"\xff" + content[41:])
    with pytest.raises(corpusmill.DatasetError, match=f"{shard.name}: a record fails its CRC"):
        listed(corpusmill.open(shard.parent).to_numpy())


def test_it_needs_no_framework_and_no_beam(data):
    modules = modules_after_an_epoch(data(*DYNAMIC), "to_numpy")
    assert not {"apache_beam", "tensorflow", "torch"} & modules


def test_dynamic_masking_stores_the_same_text_in_a_tenth_of_the_bytes(data, command):
    static, dynamic = data("roberta", "--dupe_factor", 10), data(*DYNAMIC)
    sizes = [sum(shard["bytes"] for shard in each.manifest["shards"]) for each in (dynamic, static)]
    assert sizes[0] < 0.11 * sizes[1]
    assert sorted(originals(dynamic.to_numpy()).tolist() * 10) == sorted(
        originals(static.to_numpy()).tolist()
    )
    assert command("verify", dynamic.path).status == 0


def test_dynamic_masks_are_whole_words_drawn_anew_each_epoch(data):
    dataset = data(*DYNAMIC, "--mask_rate", 0.3)
    ids, starts = (read_with_tensorflow(dataset.files(), n) for n in ("token_ids", "word_starts"))
    is_text = ~np.isin(ids, [CLS, SEP, PAD])
    inside = (is_text & (starts == 0))[:, 1:]
    loader = dataset.to_numpy(shuffle=False)
    epochs = [[*loader] for _ in range(20)]
    masked = np.array([column(epoch, "labels") != -100 for epoch in epochs])
    for epoch, mask in zip(epochs, masked, strict=True):
        assert np.array_equal(originals(epoch), ids)
        assert np.array_equal(mask[:, 1:][inside], mask[:, :-1][inside])
        assert mask.any(axis=1).all()
        assert not mask[~is_text].any()
    assert inside.any()
    assert masked[:, starts == 1].mean() == pytest.approx(0.3, abs=0.01)
    assert (np.array([*map(column, epochs)])[masked] == MASK).mean() == pytest.approx(0.8, abs=0.01)
    # Independent of the last epoch's, and of the next record's.
    assert masked[1:][masked[:-1]].mean() == pytest.approx(0.3, abs=0.02)
    assert masked[:, 1:, 1][masked[:, :-1, 1]].mean() == pytest.approx(0.3, abs=0.04)


def test_held_out_records_keep_their_masks(data):
    dataset = data(*DYNAMIC, "--validation_fraction", 0.3)
    loader = dataset.to_numpy(split="validation")
    first, second = column(loader).tolist(), column(loader).tolist()
    assert sorted(first) == sorted(second)
    assert len(first) == dataset.num_records("validation")


@pytest.mark.parametrize("flags", [[], ["--compat", "bert4keras"]])
def test_unilm_splits_inside_the_text_and_keeps_the_final_sep(data, flags):
    dataset = data("unilm", *flags)
    stored = read_with_tensorflow(dataset.files())
    assert (stored[:, -1] == PAD).all() == (not flags)
    loader = dataset.to_numpy(16, shuffle=False, seq2seq_mask=False)
    found = [*loader]
    tokens, segments = column(found), column(found, "token_type_ids")
    for before, after, segment in zip(stored, tokens, segments, strict=True):
        middle, final = segment.argmax() - 1, np.flatnonzero(after != PAD)[-1]
        assert (after[0], after[middle], after[final]) == (CLS, SEP, SEP)
        assert segment[middle + 1 :].all()
        assert 1 < middle < final - 1 or len(text_ids(before)) < 2
        kept = np.delete(after, middle)[: final - 1]
        assert np.array_equal(kept, before[: final - 1])
        assert flags or text_ids(after) == text_ids(before)
    assert len(set(segments.argmax(axis=1))) > 20
    assert np.array_equal(column(found, "attention_mask"), tokens != PAD)
    targets = (segments == 1) & (tokens != PAD)
    assert np.array_equal(column(found, "labels"), np.where(targets, tokens, -100))
    assert not np.array_equal(column(loader, "token_type_ids"), segments)


def test_the_seq2seq_mask_shows_the_source_to_all_and_the_target_only_backwards(data):
    batch = next(iter(data("unilm").to_numpy(6, seq2seq_mask=True)))
    mask = batch["attention_mask"]
    assert (mask.shape, mask.dtype) == ((6, 1, 48, 48), np.float32)
    for row, query, key in np.ndindex(6, 48, 48):
        is_source = batch["token_type_ids"][row, key] == 0
        sees = batch["input_ids"][row, key] != PAD and (is_source or key <= query)
        assert mask[row, 0, query, key] == (0 if sees else -1e9)
