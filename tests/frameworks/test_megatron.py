"""megatron-core reads our files, and writes the same bytes for the same sequences."""

import json
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer

from tests.corpora import SHARED, json_lines, made_up_articles, write
from tests.decoders import END, ids_of_each, saved, small_bpe, starting_with
from tests.megatron import blended, core, flags_of

MEGATRON = "--output_format", "megatron"
TEXTS = made_up_articles(200)


@pytest.fixture(scope="module")
def megatron():
    return core().indexed, core().utils


def sequences(megatron, stdout, flag="train_data_path"):
    """Those of the prefixes that the summary gives, as Megatron takes them."""
    indexed, utils = megatron
    prefixes, _ = utils.get_blend_from_list(getattr(flags_of(stdout), flag))
    datasets = [*map(indexed.IndexedDataset, prefixes)]
    for each in datasets:
        assert each.document_indices.tolist() == [*range(len(each) + 1)]
    # A sequence is a view of a mapped file, which closes with its dataset.
    return prefixes, [each[n].copy() for each in datasets for n in range(len(each))]


@pytest.mark.parametrize(
    ("size", "dtype"), [(None, np.uint16), (65_536, np.uint16), (65_537, np.int32)]
)
def test_each_sequence_is_an_articles_ids_with_its_frame(megatron, build, tmp_path, size, dtype):
    library = small_bpe("<s>")
    library.add_special_tokens(
        [f"<{n}>" for n in range((size or 0) - library.get_vocab_size() - 1)]
    )
    library.add_special_tokens([END])  # which has the highest id
    vocab = saved(tmp_path / "vocab", starting_with(library, "<s>"), eos_token=END)
    source = write(tmp_path / "a", json_lines(TEXTS))
    outcome = build(
        "gpt", *MEGATRON, "--shard_size_mb", 0.02, input=source, vocab=vocab, output="a b"
    )
    prefixes, found = sequences(megatron, outcome.stdout)
    start, end = map(library.token_to_id, ["<s>", END])
    assert [each.tolist() for each in found] == [
        [start, *ids, end] for ids in ids_of_each(library, TEXTS)
    ]
    assert (len(prefixes) > 1, found[0].dtype) == (True, dtype)

    builder = megatron[0].IndexedDatasetBuilder(f"{tmp_path}/theirs.bin", dtype)
    for ids in found[: len(megatron[0].IndexedDataset(prefixes[0]))]:
        builder.add_document(ids, [len(ids)])
    builder.finalize(f"{tmp_path}/theirs.idx")
    for suffix in ".bin", ".idx":
        assert (
            Path(prefixes[0] + suffix).read_bytes() == (tmp_path / f"theirs{suffix}").read_bytes()
        )


def test_a_shuffled_build_has_every_article_once_in_one_of_its_splits(megatron, build, tmp_path):
    library, source = small_bpe(END), write(tmp_path / "a", json_lines(TEXTS))
    flags = [*MEGATRON, "--shuffle", "global", "--validation_fraction", 0.2]
    stdout = build("gpt", *flags, input=source, vocab=saved(tmp_path / "vocab", library)).stdout
    train, held = (
        sequences(megatron, stdout, f)[1] for f in ("train_data_path", "valid_data_path")
    )
    assert 20 < len(held) < 60
    assert sorted(each[:-1].tolist() for each in train + held) == sorted(
        ids_of_each(library, TEXTS)
    )


@pytest.mark.skipif(not (SHARED / "data").exists(), reason="needs the real data")
def test_wikipedia_with_qwens_tokenizer(megatron, build):
    source, qwen = SHARED / "data/corpus/wiki_zh/AA/wiki_00", SHARED / "data/tokenizers/qwen"
    _, found = sequences(megatron, build("gpt", *MEGATRON, input=source, vocab=qwen).stdout)
    texts = [json.loads(line)["text"] for line in source.read_bytes().splitlines()]
    expected = ids_of_each(Tokenizer.from_file(f"{qwen}/tokenizer.json"), texts)
    assert [each.tolist() for each in found] == [[*ids, 151643] for ids in expected]


def test_a_recipes_data_path_gives_each_source_its_weight_and_each_shard_its_size(
    megatron, kitchen
):
    del kitchen.keys["sequence_length"]
    write(kitchen.folder / "wiki/b.jsonl", json_lines(TEXTS))
    keys = {"output_format": "megatron", "shard_size_mb": 0.01, "validation_fraction": 0.2}
    stdout = kitchen.run(weights={"wiki": 1, "novel": 3, "news": 0}, **keys).stdout
    mixture = stdout.partition("Built mixture")[2]
    words = flags_of(mixture).train_data_path
    prefixes, weights = megatron[1].get_blend_from_list(words)
    datasets = [*map(megatron[0].IndexedDataset, prefixes)]  # which keep their files mapped
    tokens = [each.sequence_lengths.sum() for each in datasets]
    is_wiki = np.array([Path(each).parent.name == "wiki" for each in prefixes])
    assert is_wiki.sum() > 1
    assert np.array(weights)[is_wiki].sum() == pytest.approx(0.25, abs=1e-5)
    assert sum(weights) == pytest.approx(1, abs=1e-5)
    per_token = np.divide(weights, tokens)[is_wiki]
    assert per_token == pytest.approx(per_token[0], rel=1e-5)
    assert len(sequences(megatron, mixture, "valid_data_path")[0]) == 3
    train, held_out = blended(mixture, 8192, [400, 9])
    assert len(train) >= 400
    assert is_wiki[train.dataset_index].mean() == pytest.approx(0.25, abs=0.01)
    assert {len(each[len(each) - 1]["tokens"]) for each in (train, held_out)} == {8192}


@pytest.mark.parametrize(("length", "samples"), [(128, 5700), (8192, 320)])
@pytest.mark.parametrize("flags", [[], ["--num_shards", 3, "--validation_fraction", 0.02]], ids=str)
def test_the_builder_gives_all_the_samples_asked_for_with_the_flags_that_are_printed(
    build, tmp_path, length, samples, flags
):
    for number in range(3):
        write(tmp_path / f"in/{number}", json_lines(made_up_articles(120, seed=number)))
    stdout = build("gpt", *MEGATRON, *flags, input=tmp_path / "in", output="新\u3000闻").stdout
    train, held_out = blended(stdout, length, [samples, 20])
    assert {len(train[n]["tokens"]) for n in range(samples)} == {length}
    assert {len(held_out[n]["tokens"]) for n in range(20)} == {length} if flags else not held_out


def test_after_overwriting_the_same_flags_give_all_the_new_articles(build, tmp_path):
    vocab = saved(tmp_path / "vocab", small_bpe(END))
    for count in 50, 200, 20:
        source = write(tmp_path / "a", json_lines(TEXTS[:count]))
        stdout = build("gpt", *MEGATRON, "--overwrite", input=source, vocab=vocab).stdout
        train, _ = blended(stdout, 128, [2000, 0])
        assert len({*train.document_index.tolist()}) == count
        assert all(len(train[n]["tokens"]) == 128 for n in range(2000))
