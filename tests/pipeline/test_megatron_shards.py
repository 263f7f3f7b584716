"""Megatron's shards are long enough for it, and no index of an older dataset outlives them."""

import json

import google_crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.building.short_shards import long_enough
from tests.corpora import json_lines, made_up_articles, write
from tests.megatron import flags_of, pasted
from tests.outputs import manifest_of

MEGATRON = "--output_format", "megatron"


@given(st.lists(st.integers(1, 20), min_size=1, max_size=12), st.integers(1, 30))
def test_runs_cover_the_shards_in_order_and_none_is_short(sizes, least):
    runs = [sizes[run] for run in long_enough(sizes, least)]
    assert [size for run in runs for size in run] == sizes
    assert min(map(sum, runs)) >= min(least, sum(sizes))
    assert min(sizes) < least or len(runs) == len(sizes)


@pytest.mark.parametrize("flags", [["--shard_size_mb", 0.03], ["--num_shards", 6]], ids=str)
@pytest.mark.parametrize("shuffle", ["none", "global"])
def test_short_shards_are_joined_and_keep_their_articles_and_origins(
    build, command, tmp_path, monkeypatch, flags, shuffle
):
    for number in range(6):
        write(tmp_path / f"in/{number}", json_lines(made_up_articles(70, seed=number)))
    flags = ["gpt", *MEGATRON, *flags, "--validation_fraction", 0.2, "--shuffle", shuffle]
    joined = build(*flags, input=tmp_path / "in").dataset()
    monkeypatch.setattr("corpusmill.building.assembly.join_short_shards", lambda *_: {})
    apart = build(*flags, input=tmp_path / "in", output="apart").dataset()

    def shortest(folder):
        return min(shard["bytes"] // 2 for shard in manifest_of(folder)["shards"])

    def records(folder, split):
        shown = command("inspect", folder, "--json", "--records", 999, "--split", split).stdout
        return [record | {"shard": None} for record in json.loads(shown)["records"]]

    assert shortest(joined) > 8192
    assert shortest(apart) < 8192 or (shuffle, flags[3]) == ("global", "--shard_size_mb")
    for split in "train", "validation":
        assert records(joined, split) == records(apart, split)
    assert command("verify", joined).status == 0


def test_a_shuffle_works_with_a_checksum_library_that_takes_only_bytes(build, monkeypatch):
    flags, checksum, kinds = ["gpt", *MEGATRON, "--shuffle", "global"], google_crc32c.value, set()

    def noting_kind(data):
        kinds.add(type(data))
        return checksum(data)

    monkeypatch.setattr(google_crc32c, "value", noting_kind)
    build(*flags).dataset()
    assert kinds == {bytes}


@pytest.mark.parametrize("name", ["新\u3000闻", "a\xa0b", "it's $HOME", "a\u200cb\x1b[2J", "a\nb"])
def test_the_printed_paths_can_be_pasted(build, name):
    outcome = build("gpt", *MEGATRON, output=name)
    assert flags_of(outcome.stdout).train_data_path == [
        "1",
        f"{outcome.output}/corpus-00000-of-00001",
    ]
    assert "\x1b" not in outcome.stdout


def test_paddlenlp_is_given_the_train_shards_alone(build):
    outcome = build("gpt", *MEGATRON, "--validation_fraction", 0.3)
    flag, value = pasted(outcome.stdout, "paddlenlp")
    assert (flag, value.split()) == ("--input_dir", flags_of(outcome.stdout).train_data_path)
    assert np.fromfile(f"{flags_of(outcome.stdout).valid_data_path[1]}.bin").size


def test_overwriting_removes_the_trainers_indexes_and_nothing_else(build):
    folder, stem = build("gpt", *MEGATRON).dataset(), "corpus-00000-of-00001"
    caches = [f"{stem}_train_indexmap_9ns_8sl_1s_doc_idx.npy", "index-cache/1a_doc_idx.npy"]
    caches.append(f"{stem}/cache/GPTDataset_indices/1a-GPTDataset-train-sample_index.npy")
    others = [f"{stem}/notes.txt", "mine/cache/GPTDataset_indices/a.npy"]
    for name in caches + others:
        write(folder / name, "")
    build("gpt", *MEGATRON, "--overwrite").dataset()
    assert [name for name in caches + others if (folder / name).exists()] == others
