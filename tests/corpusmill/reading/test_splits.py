"""A downloaded folder gives its train split, and none of the tables that describe it."""

import json

import pytest

from corpusmill.listing import list_input
from corpusmill.reading.options import InputOptions
from tests.corpora import as_json_lines, json_lines, made_up_articles, write
from tests.outputs import manifest_of

ARTICLES = " ".join(f"{n}.txt" for n in range(9))


def read(folder, names, *named, **options):
    for name in names.split():
        write(folder / name, "{}")
    listing = list_input([str(folder / each) for each in named or [""]], InputOptions(), **options)
    return {file.path.removeprefix(f"{folder}/") for file in listing.files}


@pytest.mark.parametrize(
    ("kept", "left_out"),
    [
        ("train.jsonl", "dev.jsonl TEST.jsonl valid.json.gz"),
        ("data/train-00000-of-00002-0123456789abcdef.parquet", "data/test-00000-of-00001.parquet"),
        ("train/a.txt train/test_tube.txt", "test/a.txt validation/train_ride.txt"),
        ("zh/c4-train.00000-of-01024.json.gz", "zh/c4-validation.00000-of-00008.json.gz"),
        ("cnews.train.txt", "cnews.val.txt cnews.test.txt"),
        ("afqmc/train.json wiki/a.jsonl", "afqmc/test1.0.json afqmc/test_public.json"),
        ("split=train/0.parquet", "split=test/0.parquet"),
        ("newsTrain.csv", "newsTest.csv"),
        ("新闻训练集.csv", "新闻测试集.csv 验证集.csv"),
        ("train.jsonl latest.jsonl contest.jsonl device/values.jsonl", ""),
        ("test.jsonl dev.jsonl", ""),
        (f"train_ride.txt test_tube.txt {ARTICLES}", ""),
    ],
)
def test_a_folder_with_a_train_split_gives_no_other_split(tmp_path, kept, left_out):
    assert read(tmp_path / "test/train", f"{kept} {left_out}") == {*kept.split()}


def test_what_the_user_names_is_read_and_each_flag_gets_its_own_split(tmp_path):
    names = "train/a.txt test/a.txt dev/a.txt"
    assert read(tmp_path, names, "train", "test") == {"train/a.txt", "test/a.txt"}
    assert read(tmp_path, names, "", "dev/a.txt") == {"train/a.txt", "dev/a.txt"}
    assert read(tmp_path, names, split="validation") == {"dev/a.txt"}
    assert read(tmp_path, names, split=None) == {*names.split()}


def test_the_summary_names_the_splits_and_the_side_files_that_were_left_out(build, tmp_path):
    for name, count in ("train", 20), ("test", 5):
        write(tmp_path / f"in/{name}.jsonl", json_lines(made_up_articles(count)))
    write(tmp_path / "in/authors.json", json.dumps([{"name": "甲", "books": 3}] * 9))
    write(tmp_path / "in/word_stats.csv", "word,count\n的,9\n")
    outcome = build(input=tmp_path / "in")
    assert manifest_of(outcome.dataset())["counts"]["articles_read"] == 20
    assert "1 file of other splits: test.jsonl" in outcome.stdout
    assert "2 files beside the data: authors.json, word_stats.csv" in outcome.stdout


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", '{"name": "甲"}\n' * 5), ("a.csv", "name,born\n甲,1900\n")]
)
def test_the_advice_on_a_file_without_the_field_is_right_for_the_folder(
    build, tmp_path, name, content
):
    odd = write(tmp_path / "in" / name, content)
    write(tmp_path / "in/z.jsonl", as_json_lines({"body": t} for t in made_up_articles(20)))
    assert "Pass --text_field body." in build(input=odd.parent).refusal()
    refusal = build("gpt", "--text_field", "body", input=odd.parent).refusal()
    assert f"{odd}: no row has" in refusal
    assert "--text_field" not in refusal
    odd.unlink()
    assert build("gpt", "--text_field", "body", input=odd.parent).status == 0
