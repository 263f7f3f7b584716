"""What changes under a build or a loader is noticed, and nothing is lost to it."""

import json
import os
import shutil

import pytest

import corpusmill
from corpusmill.versions import required_versions
from tests.corpora import SAMPLE_TEXTS, VOCABULARY, json_lines, made_up_articles, write
from tests.loading import listed
from tests.outputs import digests, manifest_of
from transforms import WriteExamples


@pytest.fixture
def interrupted(build, tmp_path):
    """Runs a job again, whose first run finished its work but did not publish it."""
    source = write(tmp_path / "a.jsonl", json_lines(SAMPLE_TEXTS[:9]) + "{\n")
    build(input=source).refusal()
    return lambda: build("gpt", "--max_rejected", 0.5, input=source)


@pytest.mark.parametrize("keeps_time", [False, True])
def test_an_input_replaced_by_one_of_its_size_fails_the_run(
    build, tmp_path, monkeypatch, keeps_time
):
    source = write(tmp_path / "a.jsonl", json_lines(["渡船"]))

    def replace(*_):
        other = write(tmp_path / "other", json_lines(["夜市"]))
        if keeps_time:  # as `rsync -t` does
            shutil.copystat(source, other)
        other.replace(source)

    monkeypatch.setattr("pipeline.launch.check_sample", replace)
    assert "a.jsonl: it changed during the run" in build(input=source).refusal()


def test_other_code_of_the_same_version_starts_afresh(interrupted, monkeypatch):
    other = {**required_versions(), "corpusmill": f"{corpusmill.__version__} (source 0)"}
    monkeypatch.setattr("corpusmill.building.identity.required_versions", lambda: other)
    outcome = interrupted()
    assert (outcome.status, "Resuming" in outcome.stderr) == (0, False)


def test_making_a_sink_leaves_another_builds_work_alone(interrupted, tmp_path):
    before = digests(tmp_path / "out", "**/*")
    WriteExamples(tmp_path / "out")
    assert digests(tmp_path / "out", "**/*") == before
    assert "Resuming: 1 of 1" in interrupted().stderr


@pytest.fixture
def rebuild(build, tmp_path):
    """Four shards, whose names and sizes do not depend on the character."""

    def run(character):
        for number in range(4):
            write(tmp_path / f"in/{number}", json_lines([character * 99] * 20))
        return build("gpt", "--num_shards", 4, "--overwrite", input=tmp_path / "in").dataset()

    return run


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_loader_refuses_a_dataset_that_was_overwritten(rebuild, shuffle):
    data = corpusmill.open(rebuild("夜"))
    loader, sizes = data.to_numpy(shuffle=shuffle), [*map(os.path.getsize, data.files())]
    listed(loader)
    rebuild("市")
    assert [*map(os.path.getsize, data.files())] == sizes
    for each in loader, data.to_numpy():
        with pytest.raises(corpusmill.DatasetError, match="changed since the dataset was opened"):
            listed(each)
    with pytest.raises(Exception, match="changed since the dataset was opened"):
        next(iter(data.to_tf()))


def test_a_loader_goes_on_over_the_same_bytes_built_again(rebuild):
    loader = corpusmill.open(rebuild("夜")).to_numpy(shuffle=False)
    before = listed(loader)
    rebuild("夜")
    assert listed(loader) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m["shards"].extend(m["shards"]), "more than once"),
        (lambda m: m["shards"].reverse(), "should be"),
        (lambda m: m["shards"][0].update(split="validation"), "should be"),
        (lambda m: m["shards"][0].update(records="3"), "records is '3'"),
        (lambda m: m["counts"].update(records_per_pass=1), "records_per_pass is 1"),
        (lambda m: m["counts"].update(articles_used=1), "articles_read is 60"),
        (lambda m: m["counts"].update(padding=0), "positions"),
        (lambda m: m["options"].update(dupe_factor=3), "dupe_factor"),
        (lambda m: m["options"].update(sequence_length=64), "sequence_length"),
        (lambda m: m["rejects"].update(not_json=1), "articles_rejected is 0"),
        (lambda m: m["tokenizer"].update(sha256="0"), "its tokenizer"),
    ],
    ids=range(11),
)
def test_verify_refuses_a_manifest_that_contradicts_itself(data, command, tmp_path, edit, message):
    folder = shutil.copytree(data("roberta", "--dupe_factor", 2).path, tmp_path / "copy")
    manifest = manifest_of(folder)
    edit(manifest)
    write(folder / "manifest.json", json.dumps(manifest))
    assert message in command("verify", folder).refusal()


def test_a_repeated_token_gets_one_warning_and_small_sizes_a_fitting_unit(build, tmp_path):
    vocab = write(tmp_path / "vocab.txt", "\n".join([*VOCABULARY, "的", "夜"]))
    outcome = build(input=write(tmp_path / "a", json_lines(made_up_articles(3))), vocab=vocab)
    (warning,) = outcome.stderr.splitlines()
    assert f"vocab.txt:1: '的' is on line {len(VOCABULARY) + 1} too" in warning
    assert " KB of input" in outcome.stdout
