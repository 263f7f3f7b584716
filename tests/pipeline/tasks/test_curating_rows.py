"""The steps that curate articles serve dialogues, labelled texts and lines too."""

import json

import pytest

import corpusmill
from tests.corpora import as_json_lines, write
from tests.outputs import digests, manifest_of

SHARDS = "*.tfrecord"


def dropped(folder):
    lines = (folder / "dropped.jsonl").read_text("utf-8").splitlines()
    return [(each["reason"], each["line"], each["text"]) for each in map(json.loads, lines)]


def test_a_dialogue_is_judged_whole_and_rewritten_turn_by_turn(build, tmp_path):
    given = [
        ["月球", "太陽"],
        ["一", "赌场"],
        ["月球", "太阳"],
        ["二", "三"],
        ["一", "\u200b"],
        ["一", "二"],
    ]
    rows = [{"messages": each, "score": int(n != 3)} for n, each in enumerate(given)]
    flags = ["--keep_if", "score > 0", "--normalize", "--script", "simplified", "--dedup", "exact"]
    flags += ["--blocklist", write(tmp_path / "words", "賭場"), "--save_dropped"]
    folder = build(
        "dialogue", *flags, input=write(tmp_path / "a.jsonl", as_json_lines(rows))
    ).dataset()
    assert [each[1:] for each in dropped(folder)] == [
        (2, "一\n赌场"), (3, "月球\n太阳"), (4, "二\n三"), (5, "一\n\u200b"),
    ]  # fmt: skip
    clean = write(tmp_path / "b/a.jsonl", as_json_lines([given[2], given[5]]))
    assert digests(folder, SHARDS) == digests(
        build("dialogue", input=clean, output="b/out").dataset(), SHARDS
    )
    counts = manifest_of(folder)["counts"]
    assert (counts["articles_used"], counts["articles_dropped"], counts["articles_converted"]) == (
        2,
        4,
        1,
    )


def test_filters_leave_the_splits_that_measure_a_classifier_whole(build, tmp_path):
    rows = [{"text": text, "label": n % 2} for n, text in enumerate(["月球", "一", "月球", "太陽"])]
    source = write(tmp_path / "a.jsonl", as_json_lines(rows))
    flags = ["--test", source, "--min_chars", 2, "--dedup", "exact", "--script", "simplified"]
    data = corpusmill.open(build("classify", *flags, input=source).dataset())
    (train,), (test,) = (data.to_numpy(split=each, shuffle=False) for each in ("train", "test"))
    assert train["input_ids"].tolist() == test["input_ids"][[0, 3]].tolist()
    assert (len(test["input_ids"]), data.manifest["counts"]["articles_converted"]) == (4, 2)


def test_no_step_rewrites_a_row_of_ids(build, tmp_path):
    source = write(tmp_path / "a.jsonl", as_json_lines([{"text": [7, 30], "label": 0}] * 2))
    function = f"{write(tmp_path / 'f.py', 'def f(text): return text.upper()[:1] + chr(120)')}:f"
    flags = ["--function", function, "--dedup", "exact", "--sequence_length", 2]
    (batch,) = corpusmill.open(
        build("classify", *flags, input=source, vocab=None).dataset()
    ).to_numpy()
    assert batch["input_ids"].tolist() == [[7, 30]]


@pytest.mark.parametrize("flags", [[], ["--max_tokens", 9]])
def test_windows_count_only_the_lines_that_stay_and_keep_blank_ones(build, tmp_path, flags):
    for name, text in ("a/1", "月球\n\n月球\n\n月球\n"), ("a/2", "太阳太\n月球\n一二\n"):
        write(tmp_path / f"{name}.txt", text)
    for name, text in ("b/1", "月球\n\n\n"), ("b/2", "太阳太\n一二\n"):
        write(tmp_path / f"{name}.txt", text)
    flags = [*flags, "--num_shards", 2]
    curated = build(
        "windows", *flags, "--dedup", "exact", "--normalize", input=tmp_path / "a", vocab=None
    )
    clean = build("windows", *flags, input=tmp_path / "b", output="clean", vocab=None)
    for files in SHARDS, "counted-vocab.json":
        assert digests(curated.dataset(), files) == digests(clean.dataset(), files)
