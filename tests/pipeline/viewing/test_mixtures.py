import json

import pytest

import corpusmill
from tests.corpora import write
from tests.outputs import manifest_of

WEIGHTS = {"wiki": 0.5, "novel": 0.1, "news": 0.4}


@pytest.fixture
def mixture(kitchen):
    assert kitchen.run(weights=WEIGHTS, dedup="exact", validation_fraction=0.2).status == 0
    return kitchen.output


@pytest.mark.parametrize(("split", "start"), [("train", 0), ("train", 333), ("validation", 2)])
def test_inspect_shows_the_records_that_a_loader_gives_there(mixture, command, split, start):
    flags = ["--split", split, "--start", start, "--records", 40, "--json"]
    records = json.loads(command("inspect", mixture, *flags).stdout)["records"]
    loader = corpusmill.open(mixture).to_numpy(
        None, split=split, shuffle=False, record_numbers=True
    )
    assert [
        (each["source"], each["number"], each["features"]["token_ids"]) for each in records
    ] == [
        ([*WEIGHTS][each["source_number"]], each["record_number"], each["input_ids"].tolist())
        for each in [*loader][start : start + 40]
    ]


def test_inspect_gives_each_sources_weight_and_repeats(mixture, command):
    stdout = command("inspect", mixture).stdout
    repeats = corpusmill.open(mixture).repeats["news"]
    (row,) = [line for line in stdout.splitlines() if line.startswith("  news")]
    assert row.split()[3:] == ["40.00%", f"{repeats:.2f}", "times"]
    assert "in news/corpus-00000" in stdout
    assert "must be below" in command("inspect", mixture, "--start", 10**6).refusal()


def test_verify_checks_the_manifest_and_lists_the_damage_in_every_source(mixture, command):
    assert "a mixture of 3, all intact" in command("verify", mixture).stdout
    manifest = manifest_of(mixture)
    manifest["mixture"][0]["weight"] = 0.6
    write(mixture / "manifest.json", json.dumps(manifest))
    assert "contradicts" in command("verify", mixture).refusal()
    for name in "wiki", "news":
        shard = next((mixture / name).glob("corpus*"))
        write(shard, shard.read_bytes()[::-1])
    outcome = command("verify", mixture)
    assert "damaged sources: wiki, news" in outcome.refusal()
    assert f"{shard}: record 1" in outcome.stdout


def test_a_new_weight_removes_the_report_on_the_old_one(kitchen, mixture, command):
    assert command("report", mixture).status == 0
    kitchen.run()
    assert "in_earlier_dataset" in (mixture / "report.html").read_text("utf-8")
    kitchen.run(weights=None)
    assert not (mixture / "report.html").exists()
