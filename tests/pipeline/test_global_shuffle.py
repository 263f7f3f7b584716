from collections import defaultdict

import numpy as np
import pytest

from corpusmill.building import global_shuffle as mixing
from corpusmill.spill import Spill
from tests.corpora import json_lines, made_up_articles, write
from tests.judges import read_with_tensorflow
from tests.outputs import digests, manifest_of

GLOBAL = "--shuffle", "global"


@pytest.fixture
def source(tmp_path):
    for number in range(4):
        write(tmp_path / f"in/{number}", json_lines(made_up_articles(100, seed=number)))
    return tmp_path / "in"


def rows_by_pass(folder):
    """For each split and pass, each shard's records."""
    manifest, passes = manifest_of(folder), defaultdict(list)
    for shard in manifest["shards"]:
        features = [read_with_tensorflow([folder / shard["name"]], n) for n in manifest["features"]]
        passes[shard["split"], shard["pass_index"]].append([*map(bytes, np.hstack(features))])
    return passes


def test_each_pass_keeps_its_records_and_every_shard_draws_on_all(build, command, source):
    flags = ["--num_shards", 4, "--dupe_factor", 2, "--validation_fraction", 0.3]
    plain = build("roberta", *flags, input=source, output="plain").dataset()
    mixed = build("roberta", *flags, *GLOBAL, "--compression", "gzip", input=source).dataset()
    assert command("verify", mixed).status == 0
    assert manifest_of(mixed)["counts"] == manifest_of(plain)["counts"]
    assert manifest_of(mixed)["options"]["shuffle"] == "global"
    before, after = rows_by_pass(plain), rows_by_pass(mixed)
    assert [*after] == [("train", 0), ("train", 1), ("validation", 0)]
    for key, shards in after.items():
        origin = {row: index for index, rows in enumerate(before[key]) for row in rows}
        assert sorted(row for rows in shards for row in rows) == sorted(origin)
        assert [{origin[row] for row in rows} for rows in shards] == [{0, 1, 2, 3}] * 4
        assert np.ptp([len(rows) for rows in shards]) <= 1


@pytest.mark.slow
def test_the_order_depends_on_the_seed_and_not_on_workers_or_chunks(build, source, monkeypatch):
    def shards(name, *flags):
        outcome = build("gpt", "--num_shards", 4, *GLOBAL, *flags, input=source, output=name)
        return digests(outcome.dataset(), "*.tfrecord")

    first = shards("first")
    assert shards("two", "--workers", 2) == first != shards("other", "--seed", 1)
    monkeypatch.setattr(mixing, "_HELD_BYTES", 5000)
    assert shards("chunked") == first


@pytest.mark.parametrize("limit", [0.01, 0.05])
def test_shards_stay_under_the_size_limit(build, source, limit):
    manifest = manifest_of(build("gpt", *GLOBAL, "--shard_size_mb", limit, input=source).dataset())
    assert max(shard["bytes"] for shard in manifest["shards"]) <= limit * 1e6
    records = sum(shard["records"] for shard in manifest["shards"])
    assert records == manifest["counts"]["records_per_pass"]


@pytest.mark.parametrize("copies", [0, 2])
def test_a_shuffle_that_loses_or_doubles_records_publishes_nothing(
    build, source, monkeypatch, copies
):
    seal = Spill.seal
    monkeypatch.setattr(Spill, "seal", lambda it, names: seal(it, names[:1] * copies + names[1:]))
    outcome = build("gpt", *GLOBAL, "--num_shards", 2, input=source)
    assert (outcome.status, "the shuffle delivered" in outcome.stderr) == (1, True)
    assert not (outcome.output / "manifest.json").exists()


def test_a_shard_of_any_size_is_sorted_a_part_at_a_time(build, source, monkeypatch):
    sizes, opened = [], mixing._opened
    monkeypatch.setattr(mixing, "_HELD_BYTES", 20_000)
    monkeypatch.setattr(
        mixing, "_opened", lambda parcel: sizes.append(len(parcel)) or opened(parcel)
    )
    runs, read = [], Spill.read
    monkeypatch.setattr(Spill, "read", lambda *each: runs.append(sum(sizes)) or read(*each))
    (shard,) = manifest_of(build("gpt", *GLOBAL, "--num_shards", 1, input=source).dataset())[
        "shards"
    ]
    assert 5 * max(np.diff(runs)) < shard["bytes"] < sum(sizes)
