import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import corpusmill
from corpusmill.batching import order
from tests.corpora import CLS, MASK, PAD, SEP, UNK
from tests.judges import lists_by_tensorflow
from tests.loading import listed


@pytest.fixture(scope="module")
def sources(dialogues):
    """Each dialogue's source, by its ids."""
    ids, sources = (lists_by_tensorflow(dialogues.files(), n) for n in ("input_ids", "source"))
    return {tuple(each): source for each, (source,) in zip(ids, sources, strict=True)}


def in_batch(batch):
    ids = np.hstack([each["input_ids"] for each in batch["initial_inputs"]])
    return [tuple(row[row != PAD].tolist()) for row in ids]


@pytest.mark.parametrize(("batch_size", "ranks"), [(7, 1), (7, 4), (64, 5)])
def test_an_epoch_has_each_dialogue_once_and_all_ranks_as_many_batches(
    dialogues, sources, batch_size, ranks
):
    loaders = [dialogues.to_numpy(batch_size, rank=n, world_size=ranks) for n in range(ranks)]
    epochs = [[[*map(in_batch, loader)] for loader in loaders] for _ in range(2)]
    for shares in epochs:
        assert {len(share) for share in shares} == {len(loaders[0])}
        assert sorted(one for share in shares for batch in share for one in batch) == sorted(
            sources
        )
    assert epochs[0] != epochs[1]


def test_each_round_is_padded_to_its_longest_with_a_mask_that_hides_the_padding(dialogues):
    for batch in dialogues.to_numpy(9, steps=20):
        assert [*batch] == ["initial_inputs", "masked_inputs", "labels"]
        for initial, masked, labels in zip(*batch.values(), strict=True):
            is_text = initial["input_ids"] != PAD
            rows, width = labels.shape
            assert is_text[:, -1].any()
            assert (initial["position_ids"] == np.arange(width) * is_text).all()
            assert not initial["token_type_ids"].any()
            mask = initial["attention_mask"]
            assert (mask.shape, mask.dtype) == ((rows, 1, width, width), np.float32)
            assert (mask == np.where(is_text, 0, -1e9)[:, None, None]).all()
            assert all(masked[name] is initial[name] for name in initial if name != "input_ids")


def test_masks_are_15_per_cent_of_ordinary_tokens_and_80_10_10(dialogues):
    batches = [*dialogues.to_numpy(32, steps=100)]
    original, shown = (
        np.concatenate([each["input_ids"].ravel() for batch in batches for each in batch[name]])
        for name in ("initial_inputs", "masked_inputs")
    )
    labels = np.concatenate([each.ravel() for batch in batches for each in batch["labels"]])
    chosen, special = labels != -100, [PAD, CLS, SEP, UNK, MASK]
    assert (labels == original)[chosen].all()
    assert (shown == original)[~chosen].all()
    assert not np.isin(original[chosen], special).any()
    assert not np.isin(shown[chosen], special[:-1]).any()
    assert chosen[~np.isin(original, special)].mean() == pytest.approx(0.15, abs=0.005)
    fates = (shown[chosen] == MASK).mean(), (shown == original)[chosen].mean()
    assert fates == pytest.approx((0.8, 0.1), abs=0.01)
    first = next(iter(dialogues.to_numpy(32, steps=100, ignore_index=0)))["labels"][1]
    assert (first == np.maximum(batches[0]["labels"][1], 0)).all()


@pytest.mark.parametrize(
    ("weights", "shares"),
    [
        (None, [0.75, 0.25]),
        ([1, 4], [0.2, 0.8]),
        ({"music": 1}, [0, 1]),
        ({"film.jsonl": 2}, [1, 0]),
    ],
)
def test_each_batch_is_from_one_source_drawn_by_its_weight(dialogues, sources, weights, shares):
    loader = dialogues.to_numpy(4, steps=600, weights=weights)
    drawn = Counter(tuple({sources[one] for one in in_batch(batch)}) for batch in loader)
    assert drawn[0,] + drawn[1,] == len(loader) == 600
    assert [drawn[0,] / 600, drawn[1,] / 600] == pytest.approx(shares, abs=0.05)


def test_ranks_draw_other_dialogues_of_the_same_rounds(dialogues):
    ranks = [dialogues.to_numpy(4, steps=30, rank=rank, world_size=2) for rank in (0, 1)]
    for first, second in zip(*ranks, strict=True):
        assert len(first["labels"]) == len(second["labels"])
        assert len({*in_batch(first), *in_batch(second)}) == 8


def test_no_file_is_read_for_a_step(dialogues, monkeypatch):
    loader = dialogues.to_numpy(steps=5)
    monkeypatch.setattr(order, "open_file", lambda *_: pytest.fail("a shard was opened"))
    assert len([*loader]) == 5


def test_a_saved_position_and_a_pickled_loader_go_on_with_the_same_batches(dialogues):
    loader, resumed = dialogues.to_numpy(4, steps=6), dialogues.to_numpy(4, steps=6)
    whole = listed(pickle.loads(pickle.dumps(loader)))
    assert listed(islice(loader, 2)) == whole[:2]
    resumed.load_state_dict(loader.state_dict())
    assert listed(resumed) == whole[2:]
    with pytest.raises(corpusmill.UsageError, match="steps=6"):
        dialogues.to_numpy(4, steps=7).load_state_dict(loader.state_dict())


def test_to_tf_has_the_same_batches_with_rounds_as_an_axis(dialogues):
    tensors = dialogues.to_tf(50).as_numpy_iterator()
    for stacked, batch in zip(tensors, dialogues.to_numpy(50), strict=True):
        assert len(stacked["labels"]) == len(batch["labels"])
        for index, masked in enumerate(batch["masked_inputs"]):
            width = masked["input_ids"].shape[1]
            ours = {name: each[index] for name, each in stacked["masked_inputs"].items()}
            assert (ours["input_ids"][:, :width] == masked["input_ids"]).all()
            assert (ours["attention_mask"][..., :width, :width] == masked["attention_mask"]).all()
            assert (ours["attention_mask"][..., width:] == -1e9).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1]}, "each source, in order: film.jsonl, music.jsonl"),
        ({"weights": {"flim": 1}}, "names 'flim'"),
        ({"weights": [1, -1]}, "at least 0"),
        ({"weights": [0, 0]}, "no weight"),
        ({"steps": 0}, "steps must be"),
        ({"num_steps": 3}, "no argument num_steps. Its own are steps, weights"),
        ({"batch_size": 999, "drop_remainder": True}, "make 0 batches"),
    ],
)
def test_a_wrong_argument_is_named(dialogues, arguments, message):
    with pytest.raises(corpusmill.UsageError, match=message):
        dialogues.to_numpy(**arguments)
