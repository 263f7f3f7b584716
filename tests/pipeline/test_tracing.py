"""From a record back to its source. Each line is one character, again and again, that no other
line has. So the text of a record tells which lines it is from.
"""

import json
import random
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import corpusmill
from corpusmill.building import global_shuffle
from corpusmill.reading import input_plan, units
from tests.corpora import ROOT, VOCABULARY, write

MARKS = [each for each in VOCABULARY if "\u4e00" <= each <= "\u9fff"][:120]


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """By mark: its file and line. The first file is cut between two units."""
    monkeypatch.setattr(input_plan, "SMALL_FILE_BYTES", 1)
    monkeypatch.setattr(units, "CHUNK_BYTES", 1)
    monkeypatch.setattr(input_plan, "_MIN_GRAIN", 500)
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 17)
    monkeypatch.setattr(global_shuffle, "_HELD_BYTES", 3000)
    rng, found = random.Random(0), {}
    for name, marks in ("a.jsonl", MARKS[:100]), ("sub/b.jsonl", MARKS[100:]):
        texts = [f"{mark * rng.randint(1, 9)}。" * rng.choice([1, 1, 2, 12]) for mark in marks]
        rows = (json.dumps({"text": t, "label": 1, "messages": [t, t]}) + "\n\n" for t in texts)
        write(tmp_path / "in" / name, "".join(rows))
        found |= {mark: {"file": name, "line": 2 * n + 1} for n, mark in enumerate(marks)}
    return found


def all_records(command, folder, split="train"):
    outcome = command("inspect", folder, "--json", "--records", 10_000, "--split", split)
    return json.loads(outcome.stdout)["records"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        "gpt --sequence_length 32 --validation_fraction 0.2 --min_chars 4",
        "gpt --sequence_length 32 --packing dense",
        "gpt --sequence_length 32 --packing stream",
        "gpt --sequence_length 32 --framing article --packing greedy",
        "gpt --sequence_length 32 --packing none",
        "gpt --sequence_length 32 --framing article --packing dense --validation_fraction 0.2",
        "gpt --sequence_length 32 --framing article --packing stream --output_format parquet",
        "gpt --output_format megatron --shuffle global",
        "unilm --sequence_length 32 --compat bert4keras",
        "roberta --sequence_length 32 --dupe_factor 2 --shuffle global",
        "roberta --sequence_length 32 --dupe_factor 2 --record_format bert --pairs nsp",
        "classify --sequence_length 32 --shuffle global",
        "dialogue",
        "windows",
        "text --shuffle global",
    ],
)
def test_each_record_names_the_lines_that_it_has_text_from(build, command, lines, tmp_path, job):
    vocab = {"vocab": None} if job.startswith("text") else {}
    folder = build(*job.split(), "--num_shards", 3, input=tmp_path / "in", **vocab).dataset()
    splits = ["train", "validation"][: 1 + ("validation" in job)]
    records = [record for split in splits for record in all_records(command, folder, split)]
    assert len(records) > 5
    for record in records:
        marks = [mark for mark, _ in groupby(each for each in record["text"] if each in lines)]
        origins, expected = record["origins"], [lines[mark] for mark in marks]
        if any(each in job for each in ("stream", "article --packing dense", "none", "nsp")):
            # A record may also have no more of an article than its full stop, or a special token.
            assert [each for each in origins if each in expected] == expected
            assert len(origins) <= len(expected) + 2
        else:
            assert origins == expected


@pytest.mark.slow
def test_a_loaders_numbers_are_those_that_inspect_takes(build, command, lines, tmp_path):
    flags = ["--sequence_length", 32, "--num_shards", 3, "--shuffle", "global", "--dupe_factor", 2]
    folder = build("roberta", *flags, input=tmp_path / "in").dataset()
    data, records = corpusmill.open(folder), all_records(command, folder)
    stored = np.array([record["features"]["token_ids"] for record in records])
    numbers = []
    for rank in 0, 1:
        for batch in data.to_numpy(5, rank=rank, world_size=2, record_numbers=True):
            ids = np.where(batch["labels"] >= 0, batch["labels"], batch["input_ids"])
            assert np.array_equal(ids, stored[batch["record_number"]])
            numbers += batch["record_number"].tolist()
    assert sorted(numbers) == [*range(len(records))] != numbers
    x, _ = next(iter(data.to_tf(5, record_numbers=True)))
    assert np.array_equal(x["token_ids"], stored[x["record_number"].numpy()])
    single = next(iter(data.to_numpy(None, shuffle=False, record_numbers=True)))
    assert (single["record_number"], "record_number" in next(iter(data.to_numpy()))) == (0, False)

    (first, *_), shown = records[70]["origins"], command("inspect", folder, "--start", 70).stdout
    assert f"from {first['file']}:{first['line']}" in shown


def test_dialogues_have_numbers_and_windows_do_not(dialogues, stream, command):
    records = all_records(command, dialogues.path)
    batch = next(iter(dialogues.to_numpy(4, record_numbers=True)))
    for ids, number in zip(
        batch["initial_inputs"][0]["input_ids"], batch["record_number"], strict=True
    ):
        assert ids[:3].tolist() == records[number]["features"]["input_ids"][:3]
    assert next(iter(dialogues.to_tf(4, record_numbers=True)))["record_number"].shape == (4,)
    with pytest.raises(corpusmill.UsageError, match="no record with a number"):
        stream.to_numpy(record_numbers=True)


def test_a_dataset_of_the_first_release_says_that_it_has_none(command):
    folder = ROOT / "tests/corpusmill/dataset/format_1"
    assert "origins   none, since an earlier release" in command("inspect", folder).stdout
    assert {record["origins"] for record in all_records(command, folder)} == {None}


@pytest.mark.slow
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\0" * 9)])
@pytest.mark.parametrize("pattern", ["origins.json", "*.origins"])
def test_damaged_origins_are_named_and_do_not_stop_training(build, command, pattern, damage):
    folder = build("gpt").dataset()
    damage(path := next(folder.glob(pattern)))
    assert f"{path}: missing or damaged" in command("inspect", folder).refusal()
    assert len([*corpusmill.open(folder).to_numpy()]) == 1
