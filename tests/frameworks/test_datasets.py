"""Hugging Face's `datasets` opens our Parquet and JSON lines, and `Trainer` takes the rows."""

import json
import subprocess
import sys
from pathlib import Path

import datasets
import pytest

import corpusmill
from tests.corpora import as_json_lines, json_lines, made_up_articles, write

PARQUET = "--output_format", "parquet"
HELD_OUT = "--validation_fraction", 0.2


@pytest.fixture
def source(tmp_path):
    rows = [{"text": t, "label": int(n % 9 == 0)} for n, t in enumerate(made_up_articles(60))]
    write(tmp_path / "in/b", as_json_lines(rows[:2]) + "{\n")
    return write(tmp_path / "in/a", as_json_lines(rows)).parent


@pytest.mark.parametrize(
    "job",
    [
        "roberta --output_format parquet --dupe_factor 2",
        "gpt --output_format parquet --compression gzip",
        "text --keep_fields label --output_format parquet",
        "text --keep_fields label --compression gzip",
    ],
)
def test_the_folder_opens_with_its_splits_and_nothing_else(
    build, command, source, vocab, tmp_path, job
):
    flags = [*job.split(), *HELD_OUT, "--dedup", "exact", "--save_dropped", "--max_rejected", 0.1]
    folder = build(
        *flags, "--num_shards", 1, input=source, vocab="text" not in job and vocab
    ).dataset()
    command("report", folder)
    whole, streamed = (
        datasets.load_dataset(str(folder), streaming=each, cache_dir=str(tmp_path / "cache"))
        for each in (False, True)
    )
    assert [*whole] == [*streamed] == ["train", "validation"]
    for split, rows in *whole.items(), *streamed.items():
        shown = command("inspect", folder, "--json", "--split", split, "--records", 9999).stdout
        stored = [record["features"] for record in json.loads(shown)["records"]]
        if "text" in job:
            assert [*rows] == stored
        else:
            (batch,) = corpusmill.open(folder).to_numpy(9999, split=split, shuffle=False)
            assert [row["input_ids"] for row in rows] == batch["input_ids"].tolist()
            assert [*next(iter(rows))] == ["input_ids", "attention_mask", "labels"]


def test_small_models_learn_from_the_rows_as_they_are(build, source, tmp_path):
    def built(name, *flags):
        flags = [*flags, *PARQUET, "--sequence_length", 64]
        return str(build(*flags, input=source / "a", output=name).dataset())

    pairs = "--record_format", "bert", "--pairs", "sop", "--dupe_factor", 1
    jobs = [
        ("gpt", built("gpt", "gpt", *HELD_OUT), False),
        (
            "gpt",
            built("dense", "gpt", *HELD_OUT, "--framing", "article", "--packing", "dense"),
            True,
        ),
        ("roberta", built("roberta", "roberta", *HELD_OUT, "--dupe_factor", 1), True),
        ("pairs", built("pairs", "roberta", *HELD_OUT, *pairs), False),
        ("classify", built("classify", "classify", "--valid", source / "a"), False),
    ]
    script = Path(__file__).with_name("train_from_parquet.py")
    command = [sys.executable, "-P", script, json.dumps(jobs), tmp_path / "scratch"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    losses = json.loads(result.stdout.splitlines()[-1])
    assert [after < before - 0.1 for before, after in losses] == [True] * len(jobs), losses


@pytest.mark.parametrize("job", ["text", "gpt --output_format parquet --sequence_length 64"])
def test_the_cache_tells_a_new_dataset_from_an_old_one_of_the_same_name(
    build, vocab, tmp_path, job
):
    for count, output in (10, "out"), (20, "out"), (30, "elsewhere/out"):
        source = write(tmp_path / "a", json_lines(made_up_articles(count)))
        paths = {"input": source, "output": output, "vocab": job != "text" and vocab}
        folder = build(*job.split(), "--overwrite", **paths).dataset()
        rows = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path / "cache"))
        assert len(rows) == corpusmill.open(folder).num_records()
