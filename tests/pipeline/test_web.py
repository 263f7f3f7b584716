"""From a crawl to a dataset, with every step that is for one."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import fasttext
import huggingface_hub
import pytest

from corpusmill.building.first_reading import ReadOnce
from corpusmill.curating import classifiers, line_search
from corpusmill.pages import main_text
from corpusmill.reading import units
from corpusmill.words.hmm import import_jieba
from tests.corpora import CLAUSES, as_json_lines, json_lines, write
from tests.crawls import ENGLISH, PROMOTION, classifier, crawl, story
from tests.judges import library_ids, read_with_tensorflow, text_ids
from tests.outputs import digests, dropped_of, manifest_of

FLAGS = ["--language", "zh", "--rules", "zh", "--dedup", "near", "--dedup_lines", 5, "--mask_pii"]


@pytest.fixture
def text(build, tmp_path):
    def run(source, *flags, output="out", on_beam=False):
        if isinstance(source, list):
            source = write(tmp_path / "in.jsonl", json_lines(source))
        flags = [*flags, "--overwrite"]
        return build("text", *flags, input=source, output=output, vocab=None, on_beam=on_beam)

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return classifier(tmp_path_factory.mktemp("model") / "quality.bin")


def rows(outcome):
    shards = sorted(outcome.dataset().glob("corpus*"))
    return [json.loads(line) for shard in shards for line in shard.read_bytes().splitlines()]


def texts(outcome):
    return [row["text"] for row in rows(outcome)]


def clean_stories():
    stories = [story(n) for n in range(24)]
    stories[0].append(PROMOTION)
    for each in stories[1::8]:
        each[0] += "请拨打[PHONE]。"
    return ["\n".join(each) for each in stories]


def test_a_crawl_becomes_clean_text_and_the_same_tokens(text, build, command, tmp_path):
    source = crawl(tmp_path / "in")
    outcome = text(source, *FLAGS, "--keep_fields", "url,language", "--num_shards", 3, on_beam=True)
    assert texts(outcome) == clean_stories()
    assert rows(outcome)[9] | {"text": ""} == {
        "text": "",
        "url": "http://example.com/1/1",
        "language": "zh",
    }
    folder = build("gpt", *FLAGS, input=source, output="gpt").dataset()
    assert text_ids(read_with_tensorflow(folder.glob("*.tfrecord"))) == library_ids(clean_stories())

    assert command("report", folder).status == 0
    page = (folder / "report.html").read_text("utf-8")
    funnel = re.findall(
        r"<th>(.*?)</th>.*?(\d[\d,]*)</td>", page.split('id="funnel"')[1].split("</table>")[0], re.S
    )
    assert [count for _, count in funnel[:-1]] == ["42", "39", "36", "30", "27", "24"]
    assert [name.split()[-1][:9] for name, _ in funnel[3:]] == [
        "other_lan",
        "rule_top_",
        "near_dupl",
        "tokens",
    ]
    assert all(each in page for each in (ENGLISH, "太短了，请拨打[PHONE]", "23 repeated lines"))


def test_a_recipe_takes_the_same_flags_with_paths_from_its_own_folder(kitchen, model):
    crawl(kitchen.folder / "crawl")
    write(kitchen.folder / "quality.bin", model.read_bytes())
    kitchen.sources = {"web": {"input": "crawl", "score": "good=quality.bin:good"}}
    keys = {
        "language": ["zh", "ja"],
        "rules": "zh",
        "dedup": "near",
        "dedup_lines": 5,
        "mask_pii": True,
    }
    assert [*kitchen.rebuilt(**keys)] == ["web"]
    found = read_with_tensorflow((kitchen.output / "web").glob("*.tfrecord"))
    assert text_ids(found) == library_ids(clean_stories())
    assert kitchen.rebuilt() == {}
    classifier(kitchen.folder / "quality.bin", epoch=2)
    assert kitchen.rebuilt() == {"web": "its score changed"}


def test_pages_are_extracted_and_scored_once_in_three_readings(text, model, tmp_path, monkeypatch):
    calls, source = Counter(), crawl(tmp_path / "in")
    extract, score = main_text.main_text, classifiers.Classifier.probabilities
    monkeypatch.setattr("pipeline.launch.check_sample", lambda *_: None)
    monkeypatch.setattr(main_text, "main_text", lambda page: calls.update(pages=1) or extract(page))
    monkeypatch.setattr(
        classifiers.Classifier,
        "probabilities",
        lambda self, lines, label: calls.update(scores=len(lines)) or score(self, lines, label),
    )
    text(source, *FLAGS, "--score", f"good={model}:good").dataset()
    assert calls == {"pages": 36, "scores": 27}


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_kept_batches_are_unreadable_and_made_again_if_damaged(text, tmp_path, monkeypatch, damage):
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 5)
    source, real = crawl(tmp_path / "in"), ReadOnce._kept
    whole = digests(text(source, *FLAGS, "--save_dropped", output="whole").dataset())

    def kept(self, unit):
        path = Path(self._path(unit))
        assert b"corpusmill" not in path.read_bytes()
        path.write_bytes(damage(path.read_bytes()))
        return real(self, unit)

    monkeypatch.setattr(ReadOnce, "_kept", kept)
    assert digests(text(source, *FLAGS, "--save_dropped").dataset()) == whole


def test_a_dry_run_takes_every_flag(text, model, tmp_path):
    outcome = text(crawl(tmp_path / "in"), *FLAGS, "--score", f"good={model}:good", "--dry_run")
    assert "36 read, 9 dropped" in outcome.stdout, outcome.stderr


def test_languages_add_up_and_an_unknown_code_is_refused(text):
    source = [ENGLISH, story(0)[0], "배는 여섯 시에 출발합니다."]
    flags = "--language", "ZH", "--language", "en", "--keep_fields", "language,language_score"
    outcome = text(source, *flags, "--keep_if", "Language_Score > 0.5")
    assert [(row["language"], row["language_score"] > 0.9) for row in rows(outcome)] == [
        ("en", True),
        ("zh", True),
    ]
    assert "dropped 1 ko" in outcome.stdout
    assert "Pass zh" in text(source, "--language", "zh-CN").refusal()


@pytest.mark.parametrize(
    ("name", "cut", "settings", "words"),
    [
        ("a.bin", import_jieba().lcut, {"wordNgrams": 2, "bucket": 1000}, "jieba"),
        ("a.ftz", import_jieba().lcut, {"loss": "hs"}, "jieba"),
        ("a.bin", list, {}, "char"),
        ("a.bin", str.split, {"minn": 1, "maxn": 3, "bucket": 1000}, "whitespace"),
    ],
)
def test_a_score_is_the_librarys_for_text_cut_as_in_training(
    text, tmp_path, name, cut, settings, words
):
    path, source = (
        classifier(tmp_path / name, cut, **settings),
        ["\n".join(story(n)) for n in range(5)],
    )
    outcome = text(source, "--score", f"good={path}:good", "--keep_fields", "good")
    lines = [" ".join(cut(each)).replace("\n", " ") for each in source]
    labels, scores = fasttext.load_model(str(path)).predict(lines, k=-1)
    expected = [
        dict(zip(*each, strict=True)).get("__label__good", 0)
        for each in zip(labels, scores, strict=True)
    ]
    assert [row["good"] for row in rows(outcome)] == pytest.approx(expected, abs=1e-4)
    assert f"--score_words {words}" in outcome.stdout


def test_conditions_on_a_rows_fields_come_first_and_those_on_scores_later(text, model, tmp_path):
    good, bad = "".join(CLAUSES[:9]), "".join(random.Random(1).sample("".join(CLAUSES[:9]), 60))
    found = [{"text": each, "year": year, "good": 0} for each in (good, bad) for year in (1, 2)]
    source = write(tmp_path / "a.jsonl", as_json_lines(found))
    flags = "--score", f"good={model}:__label__good", f"bad={model}:bad", "--save_dropped"
    outcome = text(
        source, *flags, "--keep_if", "good > 0.5", "year == 2", "--keep_fields", "good,bad"
    )
    (row,) = rows(outcome)
    assert (row["text"], row["good"] + row["bad"]) == (good, pytest.approx(1, abs=1e-3))
    assert [each["condition"] for each in dropped_of(outcome.output)] == ["year == 2"] * 2 + [
        "good > 0.5"
    ]


def test_a_model_may_come_from_a_hub(text, model, monkeypatch):
    files = {("owner/quality", "model.bin"): model}
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda _: ["README.md", "model.bin"])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *names: files[names])
    for name in "owner/quality", "owner/quality/model.bin":
        assert rows(text(story(0), "--score", f"a={name}:good", "--keep_fields", "a"))[0]["a"] > 0.5
    assert "gave no model" in text(story(0), "--score", "a=owner/other:good").refusal()


def test_a_wrong_model_or_label_is_named(text, model, tmp_path):
    data = model.read_bytes()
    for content in b"", b"version https://git-lfs", data[:200], data[:-1], data[: len(data) // 2]:
        path = write(tmp_path / "cut.bin", content)
        assert "not a whole fastText model" in text(["甲"], "--score", f"a={path}:good").refusal()
    assert "has no label 'fine' (found: " in text(["甲"], "--score", f"a={model}:fine").refusal()
    assert "FIELD=MODEL:LABEL" in text(["甲"], "--score", model).refusal()


@pytest.mark.parametrize("seed", range(3))
def test_common_lines_stay_only_in_their_first_article(text, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 4)
    monkeypatch.setattr(line_search, "_BLOCK_LINES", 30)
    monkeypatch.setattr(line_search, "_TASK_ROWS", 40)
    rng = random.Random(seed)
    lines = [f"第{n}行" for n in range(80)]
    articles = [rng.choices(lines, [*range(80)], k=rng.randint(1, 6)) for _ in range(60)]
    for file in range(3):
        write(tmp_path / f"in/{file}", json_lines(map("\n".join, articles[20 * file :][:20])))
    having = {line: [n for n, each in enumerate(articles) if line in each] for line in lines}
    left = [
        [line for line in each if len(having[line]) < 3 or having[line][0] == n]
        for n, each in enumerate(articles)
    ]
    outcome = text(tmp_path / "in", "--dedup_lines", 3, "--num_shards", 3, on_beam=not seed)
    assert texts(outcome) == ["\n".join(each) for each in left if each]
    manifest = manifest_of(outcome.output)
    assert manifest["counts"]["lines_removed"] == sum(map(len, articles)) - sum(map(len, left))
    assert manifest["dropped"]["only_repeated_lines"]["articles"] == left.count([])


def test_code_tables_and_blank_lines_are_no_boilerplate(text):
    spared = "\r\n\n| 站 | 时间 |\n|---|---|\n-----\n```\n随便什么\n```\n"
    spared += "import os\n}\n    foo bar\nx = 1\n"
    source = [
        f"第{n}篇{spared}\u3000{' ' * n}{PROMOTION}\r\nShare this:\n结尾{n}" for n in range(3)
    ]
    assert texts(text(source, "--dedup_lines", 2)) == [
        source[0],
        *(f"第{n}篇{spared}结尾{n}" for n in (1, 2)),
    ]


def test_lines_are_counted_only_in_the_articles_that_dedup_leaves(text):
    source = [f"甲\n{PROMOTION}"] * 3 + [f"乙\n{PROMOTION}"]
    assert texts(text(source, "--dedup", "exact", "--dedup_lines", 3)) == source[2:]


def test_masked_data_is_in_no_file_and_no_message(text, command, tmp_path):
    secret = "13812345678"
    found = [{"text": f"第{n}篇。\n电话{secret}", "url": f"/?phone={secret}"} for n in range(3)]
    found += [{"text": "赌场" + "字" * padding + secret} for padding in (0, 190)]
    found += [{"text": int(secret)}, {secret: "甲"}]
    source = write(tmp_path / "a.jsonl", as_json_lines(found) + f'{{"text": "{secret}\n')
    flags = ["--mask_pii", "--save_dropped", "--dedup_lines", 2, "--keep_fields", "url"]
    flags += ["--blocklist", write(tmp_path / "words", "赌场")]
    failed = text(source, *flags, output="failed")
    outcome = text(source, *flags, "--max_rejected", 1)
    assert rows(outcome)[0] == {"text": "第0篇。\n电话[PHONE]", "url": "/?phone=[PHONE]"}
    assert command("report", outcome.output).status == 0
    wrong_flag = text(write(tmp_path / "a.csv", f"张三,{secret}\n李四,1\n"), "--mask_pii")
    said = [failed.refusal(), wrong_flag.refusal(), outcome.stdout, outcome.stderr]
    files = [
        path for each in (failed, outcome) for path in each.output.rglob("*") if path.is_file()
    ]
    assert not any(secret[:7] in each for each in said)
    assert [path.name for path in files if secret[:7].encode() in path.read_bytes()] == []
