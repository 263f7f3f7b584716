"""What workers check before they work, shown with the local runner."""

import json
from dataclasses import replace

import apache_beam as beam
import pytest

from corpusmill.building.resuming import prepare
from corpusmill.building.running import Staged
from corpusmill.building.staging import Staging
from corpusmill.reading.units import read_unit
from corpusmill.steps import read
from corpusmill.steps.vocabulary import Tokenizing
from corpusmill.versions import required_versions
from pipeline import launch
from pipeline.execute import on_beam
from tests.corpora import SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests, manifest_of


@pytest.fixture
def workers_see(monkeypatch):
    """Gives the graph another staging folder than the launcher's."""
    run = launch._run

    def install(change):
        def run_elsewhere(runner, builds, staged_readings, finished):
            def readings_of(build):
                staged_readings(build)
                return launch.plan_of(replace(build, staging=change(build.staging))).readings

            return run(runner, builds, readings_of, finished)

        monkeypatch.setattr(launch, "_run", run_elsewhere)

    return install


def deal_units_as_on_a_cluster(monkeypatch):
    add = on_beam.add_builds
    monkeypatch.setattr(
        on_beam, "add_builds", lambda pipeline, builds, _: add(pipeline, builds, None)
    )


@pytest.mark.parametrize("holds_a_dataset", [False, True])
def test_a_job_whose_workers_write_elsewhere_fails(build, workers_see, tmp_path, holds_a_dataset):
    before = digests(build().dataset())
    if holds_a_dataset:
        build(output="elsewhere").dataset()
    workers_see(lambda staging: replace(staging, output=tmp_path / "elsewhere"))
    outcome = build("unilm", "--overwrite")
    assert (outcome.status, "not share this --output" in outcome.stderr) == (1, True)
    assert digests(outcome.output) == before


def test_a_later_launch_stops_an_earlier_one_and_keeps_its_folder(build, workers_see):
    later = []

    def take_over(staging):
        later.append(replace(staging, launch="later"))
        prepare(later[0])
        return staging

    workers_see(take_over)
    outcome = build()
    assert (outcome.status, "a later build has taken over" in outcome.stderr) == (1, True)
    assert later[0].is_open()
    assert later[0].folder.exists()


@pytest.mark.parametrize("library", ["corpusmill", "jieba", "tokenizers", "unicode"])
@pytest.mark.parametrize("way", ["take_units", "deal_units"])
def test_a_worker_with_another_version_fails(build, monkeypatch, library, way):
    launchers = {**required_versions(), library: "0.0.1"}
    monkeypatch.setattr("corpusmill.building.turns.required_versions", lambda: launchers)
    if way == "deal_units":
        deal_units_as_on_a_cluster(monkeypatch)
    outcome = build()
    assert outcome.status == 1
    assert f"a worker has {library} " in outcome.stderr
    assert "the launcher has 0.0.1" in outcome.stderr


@pytest.mark.parametrize("flags", [[], ["--shuffle", "global"]])
def test_a_runner_may_repeat_the_whole_job_after_publishing(build, monkeypatch, flags):
    expected = digests(build("gpt", *flags, vocab=None, output="once").dataset())
    run = beam.Pipeline.run
    monkeypatch.setattr(beam.Pipeline, "run", lambda p: (run(p, False), run(p, False))[1])
    assert digests(build("gpt", *flags, vocab=None).dataset()) == expected


def test_a_job_that_is_submitted_again_does_not_repeat_its_first_reading(build, monkeypatch):
    expected = digests(build("gpt", "--dedup", "near", vocab=None, output="once").dataset())
    run, readings = beam.Pipeline.run, []

    def lose_a_machine_and_submit_again(pipeline):
        with monkeypatch.context() as patch, pytest.raises(Exception, match="division"):  # noqa: PT012
            patch.setattr("corpusmill.building.unit_writer._UnitWriter", lambda *_: 1 / 0)
            run(pipeline, False)
        monkeypatch.setattr(read, "read_unit", lambda *a: readings.append(a) or read_unit(*a))
        return run(pipeline, False)

    deal_units_as_on_a_cluster(monkeypatch)
    monkeypatch.setattr(beam.Pipeline, "run", lose_a_machine_and_submit_again)
    assert digests(build("gpt", "--dedup", "near", vocab=None).dataset()) == expected
    assert len(readings) == 1


def test_counters_show_articles_tokens_records_and_rejects(build, monkeypatch, tmp_path):
    results, run = [], beam.Pipeline.run
    monkeypatch.setattr(beam.Pipeline, "run", lambda p: results.append(run(p, False)) or results[0])
    source = write(tmp_path / "a", json_lines(SAMPLE_TEXTS) + "{\n")
    manifest = manifest_of(build("roberta", "--max_rejected", 0.5, input=source).dataset())
    counters = results[0].metrics().query()["counters"]
    assert {each.key.metric.name: each.result for each in counters} == {
        "articles": 21,
        "rejects": 1,
        "tokens": manifest["counts"]["tokens"],
        "records": 10 * manifest["counts"]["records_per_pass"],
    }


def test_a_staged_tokenizer_is_plain_data_and_comes_back_the_same(tokenizer, tmp_path):
    staging = Staging(tmp_path, "run")
    prepare(staging)
    staged = Staged(staging, Tokenizing())
    staged.save(tokenizer)
    assert json.loads(staged.path.read_bytes())
    assert (staged.load().sha256, staged.load().vocab_txt) == (
        tokenizer.sha256,
        tokenizer.vocab_txt,
    )


@pytest.mark.parametrize(
    ("flags", "writes"),
    [("--dry_run", False), ("--dry_run --job_name x", False), ("--dry_run False", True)],
)
def test_a_dry_run_writes_nothing(build, flags, writes):
    outcome = build("gpt", *flags.split())
    assert (outcome.status, outcome.output.exists()) == (0, writes)
