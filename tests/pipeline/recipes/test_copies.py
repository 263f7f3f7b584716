"""De-duplication across a recipe's sources, and sources that it leaves nothing of."""

import json
from collections import Counter

import pytest

import corpusmill
from corpusmill.curating.duplicates import Search
from corpusmill.dataset import stored_signatures
from pipeline.launch import run_builds
from pipeline.recipes import run
from pipeline.runners.local.runner import LocalRunner
from tests.corpora import json_lines, made_up_articles, write
from tests.outputs import digests, manifest_of


def make_all_copies(kitchen):
    write(kitchen.folder / "novel/a.jsonl", json_lines(kitchen.texts["wiki"][:20]))


@pytest.mark.parametrize(
    "keys",
    [
        {"dedup": "exact", "output_format": "parquet", "shuffle": "global"},
        {"dedup": "near", "task": "roberta", "dupe_factor": 2, "save_dropped": True},
        {"dedup": "exact", "output_format": "megatron", "sequence_length": None},
    ],
)
def test_a_source_of_copies_is_reported_and_the_others_are_mixed(kitchen, command, keys):
    kitchen.run(weights={"wiki": 3, "novel": 4, "news": 1}, **keys)
    make_all_copies(kitchen)
    outcome, told = kitchen.run(), "novel has nothing new to train on: 20 of its 20 articles"
    assert (outcome.status, told in outcome.stdout) == (0, True), outcome.stderr
    mixture = corpusmill.open(kitchen.output)
    assert mixture.weights == {"wiki": 0.75, "news": 0.25}
    assert mixture.manifest == manifest_of(kitchen.output)
    assert not [*kitchen.output.glob("novel/corpus*")]
    assert kitchen.rebuilt() == {}
    assert told in kitchen.run("--dry_run").stdout
    assert told in command("inspect", kitchen.output).stdout
    for folder in kitchen.output, kitchen.output / "novel":
        assert [command(each, folder).status for each in ("verify", "inspect", "report")] == [0] * 3
    assert told in (kitchen.output / "report.html").read_text()
    with pytest.raises(corpusmill.UsageError, match="novel has nothing to train on"):
        corpusmill.mix([kitchen.output / "wiki", kitchen.output / "novel"])


@pytest.mark.slow
def test_it_shares_a_pipeline_as_on_a_cluster_and_is_never_exported(kitchen, command, monkeypatch):
    new_pipeline = LocalRunner.new_pipeline
    monkeypatch.setattr(LocalRunner, "builds_at_once", 3)
    monkeypatch.setattr(LocalRunner, "new_pipeline", lambda self, all: new_pipeline(self, all[:1]))
    monkeypatch.setattr(run, "run_builds", lambda runner, builds, **_: run_builds(runner, builds))
    make_all_copies(kitchen)
    kitchen.rebuilt(dedup="exact", shuffle="global", weights={"wiki": 1, "n*": 1})
    assert corpusmill.open(kitchen.output).weights == {"wiki": 0.5, "news": 0.5}
    export = "--output", kitchen.folder / "export"
    assert "nothing to train on" in command("export", kitchen.output / "novel", *export).refusal()
    assert command("export", kitchen.output, *export).status == 0
    only = kitchen.run(weights={"wiki": 0, "novel": 1, "news": 0}).refusal()
    assert "every source with a weight is all copies" in only


def test_a_plain_build_of_copies_is_still_an_error(build):
    flags = "--dedup", "exact", "--dedup_against", build("gpt", "--dedup", "exact").dataset()
    outcome = build("gpt", *flags, output="again")
    assert ("no text is left" in outcome.refusal(), outcome.output.exists()) == (True, False)


def many_sources(kitchen, count):
    """Each has ten articles of its own, and an edit of one of each of the two before."""
    texts = made_up_articles(10 * count, seed=3)
    kitchen.sources = {f"s{n}": {"input": f"{n}.jsonl"} for n in range(count)}
    for n in range(count):
        copies = [texts[at] + "啊" * (n % 2) for at in (10 * n - 1, 10 * n - 12) if at >= 0]
        write(kitchen.folder / f"{n}.jsonl", json_lines([*texts[10 * n : 10 * n + 10], *copies]))


@pytest.mark.parametrize("dedup", ["exact", "near"])
def test_each_sources_signatures_are_read_once_and_give_the_same_copies(
    kitchen, monkeypatch, dedup
):
    many_sources(kitchen, 10)
    work, enter, blocks = Counter(), Search.enter, stored_signatures._blocks
    monkeypatch.setattr(
        Search, "enter", lambda *given: work.update(entered=len(given[2])) or enter(*given)
    )
    monkeypatch.setattr(
        stored_signatures, "_blocks", lambda *given: work.update(read=1) or blocks(*given)
    )
    kitchen.keys = {"task": "text", "output": "out", "dedup": dedup, "save_dropped": True}
    kitchen.rebuilt()
    assert (work["read"], work["entered"] < 150) == (9, True)  # by pairs, 45 and over 600
    last = (kitchen.output / "s8/dropped.jsonl").read_text().splitlines()
    assert [json.loads(line)["copy_of"]["line"] for line in last] == [10, 9]

    held = kitchen.output.rename(kitchen.folder / "held")
    monkeypatch.setattr(stored_signatures, "_HELD_BYTES", 1000)  # which few or none fit
    kitchen.rebuilt()
    assert digests(kitchen.output, "s*/*") == digests(held, "s*/*")


def test_each_gap_in_the_comparing_is_warned_of_once(kitchen):
    many_sources(kitchen, 5)
    kitchen.sources["s0"]["dedup"] = None
    kitchen.sources["s1"]["normalize"] = True
    first, second = kitchen.run("--dry_run", dedup="exact").stderr.splitlines()
    assert "s1 is not de-duplicated against s0" in first
    assert ("s2 differs in --normalize from s1" in second, "s3, s4" in second) == (True, True)
