import json
import pickle
from itertools import islice

import numpy as np
import pytest

import corpusmill
from corpusmill.batching import mixed, order
from tests.corpora import MASK, ROOT, VOCABULARY, write
from tests.loading import column, listed, originals, tf_column

STREAM = "gpt", "--packing", "stream"
DYNAMIC = "roberta", "--masking", "dynamic"


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(mixed, "Budget", lambda: order.Budget(lanes=3, positions=48 * 50))


@pytest.fixture(scope="module")
def mixture(data, small):
    return corpusmill.mix({data(*STREAM): 7, small(*STREAM): 3})


def places(batches):
    """Each record's source, and its number there."""
    batches = [*batches]
    return [
        *zip(*(column(batches, f"{n}_number").tolist() for n in ("source", "record")), strict=True)
    ]


def test_any_thousand_full_records_have_the_weights_across_epochs_too(mixture):
    loader = mixture.to_numpy(50, repeat=True, record_numbers=True)
    taken = column(islice(loader, 80), "source_number").cumsum()
    assert len(taken) > 5 * mixture.num_records()
    assert np.abs((taken[1000:] - taken[:-1000]) / 1000 - 0.3).max() < 0.01
    assert [*mixture.weights.values()] == [0.7, 0.3]


def test_weights_are_shares_of_the_tokens_and_not_of_padded_records(data, small):
    padded = small("gpt", "--articles_per_paragraph", 1)
    batches = [
        *corpusmill.mix({data(*STREAM): 1, padded: 1}).to_numpy(
            record_numbers=True, article_mask=False
        )
    ]
    sources, tokens = (
        column(batches, "source_number"),
        column(batches, "attention_mask").sum(axis=1),
    )
    assert sources.mean() > 0.55
    assert tokens[sources == 1].sum() / tokens.sum() == pytest.approx(0.5, abs=0.01)


def test_an_epoch_has_the_large_source_once_and_repeats_the_small_one_in_new_orders(mixture):
    (large, small), (once, times) = mixture.sources.values(), mixture.repeats.values()
    found, size = places(mixture.to_numpy(record_numbers=True)), small.num_records()
    assert sorted(n for source, n in found if not source) == [*range(large.num_records())]
    repeated = [n for source, n in found if source]
    assert (once, len(repeated), len(found)) == (1, round(times * size), mixture.num_records())
    assert times > 2
    assert sorted(repeated[:size]) == sorted(repeated[size : 2 * size]) == [*range(size)]
    assert repeated[:size] != repeated[size : 2 * size]


def test_the_numbers_name_the_records_that_the_batches_hold(mixture):
    stored = [column(each.to_numpy(shuffle=False)) for each in mixture.sources.values()]
    batches = [*mixture.to_numpy(record_numbers=True)]
    assert np.array_equal(column(batches), [stored[source][n] for source, n in places(batches)])


@pytest.mark.parametrize("ranks", [1, 3, 50])
def test_by_size_the_ranks_get_every_record_once_in_equally_many_batches(data, small, ranks):
    sources = [data(*STREAM), small(*STREAM)]
    mixture = corpusmill.mix([each.path for each in sources])
    loaders = [
        mixture.to_numpy(4, seed=rank, rank=rank, world_size=ranks, record_numbers=True)
        for rank in range(ranks)
    ]
    epochs = [[*loader] for loader in loaders]
    assert {*map(len, epochs), *map(len, loaders)} == {len(epochs[0])}
    assert sorted(place for each in epochs for place in places(each)) == [
        (number, n) for number, each in enumerate(sources) for n in range(each.num_records())
    ]


def test_ranks_never_overlap_and_each_has_the_weights(mixture):
    options = {"world_size": 3, "record_numbers": True}
    found = [places(mixture.to_numpy(8, rank=rank, **options)) for rank in range(3)]
    assert sum(len({*each}) for each in found) == len({place for each in found for place in each})
    for each in found:
        assert np.mean([source for source, _ in each]) == pytest.approx(0.3, abs=0.02)


def test_seed_and_epoch_set_the_order(mixture):
    loader = mixture.to_numpy(seed=1)
    first, second = listed(loader), listed(loader)
    assert second != first != listed(mixture.to_numpy())
    assert listed(pickle.loads(pickle.dumps(mixture.to_numpy(seed=1)))) == first
    assert np.array_equal(tf_column(mixture.to_tf(seed=1)), column(first))


@pytest.mark.parametrize(("batch_size", "repeat"), [(7, False), (7, True), (None, False)])
@pytest.mark.parametrize("done", [1, 13, 21])
def test_a_saved_state_goes_on_with_the_next_batch(data, small, batch_size, repeat, done):
    def new():
        mixture = corpusmill.mix({data(*DYNAMIC).path: 1, small(*DYNAMIC).path: 1})
        return mixture.to_numpy(batch_size, repeat=repeat, rank=1, world_size=2)

    loader, resumed = new(), new()
    loader.set_epoch(3)
    batches = iter(loader)
    [*islice(batches, done)]
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert listed(islice(resumed, 70)) == listed(islice(batches, 70)) != []


def test_a_state_is_refused_with_other_weights(mixture):
    other = corpusmill.mix(dict.fromkeys(mixture.sources.values(), 1)).to_numpy()
    with pytest.raises(corpusmill.UsageError, match="record_shares"):
        other.load_state_dict(mixture.to_numpy().state_dict())


def test_each_repeat_has_new_masks_by_its_own_sources_rule_and_format(data, small):
    other = small(
        *DYNAMIC, "--mask_rate", 0.5, "--mask_split", "100,0,0", "--output_format", "parquet"
    )
    mixture = corpusmill.mix({data(*DYNAMIC): 1, other: 1})
    batches = [*mixture.to_numpy(5, record_numbers=True)]
    found, shown, labels = places(batches), column(batches), column(batches, "labels")
    stored = [originals(each.to_numpy(shuffle=False)) for each in mixture.sources.values()]
    assert np.array_equal(originals(batches), [stored[source][n] for source, n in found])
    is_other = column(batches, "source_number") == 1
    assert (labels[is_other] >= 0).mean() > 2 * (labels[~is_other] >= 0).mean()
    assert (shown[is_other][labels[is_other] >= 0] == MASK).all()
    repeats = [tuple(row) for row, place in zip(shown, found, strict=True) if place == (1, 0)]
    assert len({*repeats}) == len(repeats) > 2
    assert np.array_equal(tf_column(mixture.to_tf(5)), shown)


def test_validation_is_each_held_out_record_once_or_one_sources_alone(data, small):
    held = data(*STREAM, "--validation_fraction", 0.3)
    mixture = corpusmill.mix({small(*STREAM): 0.9, held: 0.1})
    count = held.num_records("validation")
    found = places(mixture.to_numpy(split="valid", record_numbers=True))
    assert sorted(found) == [(1, n) for n in range(count)]
    assert mixture.files("validation") == held.files("validation")
    assert mixture.sources[str(held.path)].num_records("validation") == count
    with pytest.raises(corpusmill.UsageError, match="no source has a split 'test'"):
        mixture.to_numpy(split="test")


def test_a_source_of_weight_zero_is_never_trained_on(data, small):
    mixture = corpusmill.mix({data(*STREAM): 0, small(*STREAM): 2})
    found = places(mixture.to_numpy(record_numbers=True))
    assert sorted(found) == [(1, n) for n in range(small(*STREAM).num_records())]


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        (("unilm",), "task"),
        ((*STREAM, "--sequence_length", 32), "sequence_length: 48 and 32"),
        (("gpt", "--packing", "dense"), "packing"),
        ((*STREAM, "--framing", "article"), "framing"),
        ((*STREAM, "--no_lower_case"), "tokenizer"),
    ],
)
def test_datasets_that_differ_are_refused(data, small, flags, difference):
    with pytest.raises(corpusmill.UsageError, match=f"differ in {difference}"):
        corpusmill.mix([data(*STREAM), small(*flags)])


def test_another_vocabulary_is_refused(data, small, tmp_path):
    vocab = write(tmp_path / "vocab.txt", "\n".join(VOCABULARY[::-1]))
    with pytest.raises(corpusmill.UsageError, match="differ in tokenizer"):
        corpusmill.mix([data(*STREAM), small(*STREAM, "--vocab", vocab)])


@pytest.mark.parametrize("weight", [-1, "0.3", None, True, float("nan"), float("inf"), 1e-30])
def test_an_impossible_weight_is_refused(data, small, weight):
    with pytest.raises(corpusmill.UsageError, match="weight"):
        corpusmill.mix({data(*STREAM): 1, small(*STREAM): weight})


def test_other_mistakes_are_refused(data, mixture, stream):
    path = data(*STREAM).path
    for sources, message in [
        ({}, "from 1 to"),
        (str(path), "a dict of paths"),
        ({path: 0}, "all the weights are 0"),
        ([path, f"{path}/../{path.name}"], "are one dataset"),
        ([mixture], "cannot be mixed again"),
        ([stream], "only roberta, gpt"),
    ]:
        with pytest.raises(corpusmill.UsageError, match=message):
            corpusmill.mix(sources)


def test_a_stored_mixture_opens_whole_and_keeps_its_order(command):
    folder = ROOT / "tests/corpusmill/dataset/format_2_mixture"
    mixture = corpusmill.open(folder)
    assert (mixture.weights["essays"], mixture.num_records()) == (0.7, 61)
    assert places(mixture.to_numpy(record_numbers=True))[:6] == [
        (0, 36),
        (1, 0),
        (0, 27),
        (0, 7),
        (0, 18),
        (2, 1),
    ]
    assert "a mixture of 3, all intact" in command("verify", folder).stdout


@pytest.mark.parametrize("scale", [2.5e307, 1e-320, 10**400], ids=["huge", "tiny", "whole"])
def test_only_the_ratios_of_the_weights_matter(data, small, scale):
    mixed = corpusmill.mix({data(*STREAM): 6 * scale, small(*STREAM): 2 * scale})
    assert [*mixed.weights.values()] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("weights", [(1e-12, 1), (1, 1e-6), (1e-300, 1e300), (5e-324, 1)])
def test_an_absurd_epoch_is_refused_and_the_weight_to_raise_is_named(data, small, weights):
    sources = data(*STREAM), small(*STREAM)
    with pytest.raises(corpusmill.UsageError, match="an epoch would repeat") as refusal:
        corpusmill.mix(dict(zip(sources, weights, strict=True)))
    assert f"Raise the weight of {sources[weights.index(min(weights))].path} " in str(refusal.value)
