"""`corpusmill export`. tests/frameworks has `datasets` and `Trainer` take its output."""

import json

import numpy as np
import pyarrow.parquet
import pytest

import corpusmill
from corpusmill.exporting import rows, writing
from tests.corpora import as_json_lines, write
from tests.judges import lists_by_tensorflow
from tests.loading import column
from tests.outputs import digests


@pytest.fixture
def export(command, tmp_path):
    def run(folder, *flags, output="export"):
        outcome = command("export", folder, "--output", tmp_path / output, *flags)
        outcome.output = tmp_path / output
        return outcome

    return run


def table(outcome, stem="corpus"):
    assert outcome.status == 0, outcome.stderr
    return pyarrow.parquet.read_table(sorted(outcome.output.glob(f"{stem}-*"))).to_pydict()


@pytest.mark.parametrize(
    ("job", "arguments"),
    [
        ("gpt", {}),
        ("gpt --framing article", {}),
        ("roberta --masking dynamic", {}),
        ("roberta --record_format bert --pairs sop", {}),
        ("unilm", {"seq2seq_mask": False}),
    ],
)
def test_the_rows_are_the_loaders_in_its_order(export, data, monkeypatch, job, arguments):
    monkeypatch.setattr(rows, "_POSITIONS_AT_ONCE", 2000)
    monkeypatch.setattr(writing, "_SHARD_BYTES", 9000)
    dataset = data(*job.split())
    (batch,) = dataset.to_numpy(10**6, seed=5, **arguments)
    outcome = export(dataset.path, "--seed", 5)
    assert table(outcome) == {n: each.tolist() for n, each in batch.items() if n != "use_cache"}
    assert len([*outcome.output.glob("corpus-*")]) > 1
    assert digests(outcome.output, "[tv]o*") == digests(dataset.path, "[tv]o*") != {}


def test_tfrecords_have_the_same_rows(export, labelled):
    expected = table(export(labelled.path))
    assert expected["labels"] == column(labelled.to_numpy(), "labels").tolist()
    folder = export(labelled.path, "--output_format", "tfrecord", output="other").output
    assert lists_by_tensorflow(folder.glob("corpus-*"), "input_ids") == expected["input_ids"]
    assert lists_by_tensorflow(folder.glob("corpus-*"), "labels") == [
        [n] for n in expected["labels"]
    ]


@pytest.mark.parametrize("tokens", [1, 3000, 90_000])
def test_a_mixture_goes_on_through_its_epochs_until_it_has_the_tokens(export, kitchen, tokens):
    kitchen.run(weights={"wiki": 1, "n*": 3}, framing="article", validation_fraction=0.2)
    mixture, outcome = corpusmill.open(kitchen.output), export(kitchen.output, "--tokens", tokens)
    found = table(outcome)["input_ids"]
    batch = next(iter(mixture.to_numpy(len(found), repeat=True, article_mask=False)))
    totals = np.append(0, batch["attention_mask"].sum(axis=1).cumsum())
    assert found == batch["input_ids"].tolist()
    assert totals[-2] < tokens <= totals[-1]
    assert f"{totals[-1]:,} tokens" in outcome.stdout
    assert len(table(outcome, "validation")["input_ids"]) == mixture.num_records("validation")


def test_a_dialogue_gives_a_row_for_each_round_and_windows_their_pairs(export, dialogues, stream):
    found, batches = table(export(dialogues.path)), [*dialogues.to_numpy(1)]
    assert found["labels"] == [each[0].tolist() for batch in batches for each in batch["labels"]]
    assert found["round"].count(0) == dialogues.num_records()
    ((x, y),) = stream.to_numpy(10**6)
    assert table(export(stream.path, output="windows")) == {"x": x.tolist(), "y": y.tolist()}


def test_text_keeps_the_fields_of_every_source(export, kitchen):
    wiki = [{"text": text, "id": n} for n, text in enumerate(kitchen.texts["wiki"])]
    write(kitchen.folder / "wiki/a.jsonl", as_json_lines(wiki))
    kitchen.keys, kitchen.sources["wiki"]["keep_fields"] = {"task": "text", "output": "out"}, "id"
    kitchen.run()
    found = table(export(kitchen.output))
    assert sorted(found["text"]) == sorted(sum(kitchen.texts.values(), []))  # noqa: RUF017
    assert {
        n: text for n, text in zip(found["id"], found["text"], strict=True) if n is not None
    } == dict(enumerate(kitchen.texts["wiki"]))
    assert "Export Parquet" in export(kitchen.output, "--output_format", "tfrecord").refusal()


def test_megatrons_articles_are_rows_of_any_length(export, build):
    folder = build("gpt", "--output_format", "megatron").dataset()
    found = table(export(folder))["input_ids"]
    stored = np.fromfile(next(folder.glob("*.bin")), "<u2")
    assert sorted(n for ids in found for n in ids) == sorted(stored)
    assert len(found) == corpusmill.open(folder).num_records()


def test_it_replaces_only_its_own_files_and_only_when_told(export, data, tmp_path, monkeypatch):
    source = data("gpt").path
    assert "holds a dataset" in export(source, "--overwrite", output=source).refusal()
    theirs = write(tmp_path / "theirs/vocab.txt", "mine")
    assert "is in the way" in export(source, "--overwrite", output="theirs").refusal()
    assert [*theirs.parent.iterdir()] == [theirs]

    folder, fresh = export(source, "--output_format", "tfrecord").output, export(source, output="b")
    assert "Pass --overwrite" in export(source).refusal()
    with monkeypatch.context() as patch:
        patch.setattr("corpusmill.storage.write_atomically", None)
        assert export(source, "--overwrite", "--seed", 1).status == 1
    assert export(source).status == 0  # an export that was cut short is not in the way
    assert digests(folder) == digests(fresh.output)
    assert json.loads((folder / ".corpusmill-export.json").read_bytes())["seed"] == 0
    with pytest.raises(corpusmill.DatasetError, match="it is an export"):
        corpusmill.open(folder)
