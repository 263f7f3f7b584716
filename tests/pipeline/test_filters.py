"""--keep_if, --function, --blocklist, --exclude and --save_dropped, through the command."""

import random
import sys

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import transforms as t
from corpusmill.reading import input_plan, screening, units
from tests.corpora import HOSTILE, SAMPLE_TEXTS, as_json_lines, json_lines, write
from tests.judges import library_ids, read_with_tensorflow, text_ids
from tests.outputs import digests, dropped_of, manifest_of
from tests.similarity import random_text

QUESTION = "渡船每天六点从码头开出，到对岸要二十分钟，若中途停靠两次，几点到达？"
CODE = """
def clean(text):
    return None if "广告" in text else text.removeprefix("转载：")
"""
ROWS = [
    {"text": "转载：" + SAMPLE_TEXTS[0], "meta": {"score": 4}},
    {"text": "低分", "meta": {"score": 2}},
    {"text": "没有分"},
    {"text": "", "meta": {"score": 2}},
    {"text": "高分", "meta": {"score": "high"}},
    {"text": "一条广告", "meta": {"score": 3}},
    {"text": "网上赌场" + HOSTILE, "meta": {"score": 3}},
    {"text": f"练习：{QUESTION}答案略。", "meta": {"score": 3}},
    {"text": SAMPLE_TEXTS[0], "meta": {"score": 5}},
    {"text": SAMPLE_TEXTS[1], "meta": {"score": 5}},
]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 3)
    write(tmp_path / "in/a.jsonl", as_json_lines(ROWS[:6]))
    write(tmp_path / "in/b.jsonl", "\n" + as_json_lines(ROWS[6:]))
    write(tmp_path / "eval/hit.jsonl", as_json_lines([{"question": QUESTION}, {"question": "短"}]))
    write(tmp_path / "eval/<b>.txt", random_text(50, random.Random(0)))
    write(tmp_path / "words.txt", "赌场\n")
    write(tmp_path / "mine.py", CODE)
    return tmp_path


@pytest.fixture
def flags(files):
    return [
        *("--keep_if", "meta.score >= 3", "--function", f"{files}/mine.py:clean"),
        *("--blocklist", files / "words.txt", "--exclude", files / "eval"),
        *("--dedup", "exact", "--save_dropped", "--num_shards", 2),
    ]


@pytest.mark.parametrize("task", ["gpt", "unilm", "roberta"])
def test_every_drop_is_counted_and_saved_with_its_cause(build, command, files, flags, task):
    outcome = build(task, *flags, input=files / "in")
    folder, (a, b) = (
        outcome.dataset(),
        (str(files / "in" / name) for name in ("a.jsonl", "b.jsonl")),
    )
    if task == "gpt":
        assert text_ids(read_with_tensorflow(folder.glob("*.tfrecord"))) == library_ids(
            SAMPLE_TEXTS[:2]
        )
    condition = {"condition": "meta.score >= 3"}
    expected = [
        (1, "keep_if", a, 2, condition),
        (2, "missing_field", a, 3, condition),
        (4, "incomparable_field", a, 5, condition),
        (5, "function", a, 6, {}),
        (6, "blocklist", b, 2, {"word": "赌场"}),
        (7, "excluded", b, 3, {"evaluation_sets": ["hit.jsonl"]}),
        (8, "exact_duplicate", b, 4, {"copy_of": {"file": a, "line": 1}}),
    ]
    assert dropped_of(folder) == [
        {"reason": reason, "file": file, "line": line, "text": ROWS[row]["text"], **more}
        for row, reason, file, line, more in expected
    ]
    counts = {reason: each["articles"] for reason, each in manifest_of(folder)["dropped"].items()}
    assert counts == {reason: 1 for _, reason, *_ in expected}
    assert "of another kind than the condition's value" in outcome.stderr
    assert str(files) not in (folder / "manifest.json").read_text("utf-8")
    assert command("verify", folder).status == command("report", folder).status == 0
    page = (folder / "report.html").read_text("utf-8")
    assert ("<script" in page, "<b>.txt" in page) == (False, False)
    for text in (
        "3: 1 failed, 1 lacked the field, 1 had another kind of value",
        "1 article in all; 1 of 3 items too short to look for",
        "hit.jsonl: 1 (100.0%); 1 of 2 items too short to look for",
        ".txt: 0 (0.0%); 0 of 1 item too short to look for",
        "1 blocklist",
        "1 edited",
    ):
        assert (text in outcome.stdout, text in page) == (True, True)


@pytest.mark.slow
def test_the_public_transforms_write_the_commands_dataset(build, files, flags, tokenizer):
    keep = t.KeepIf("meta.score >= 3")
    source = t.ReadArticles(files / "in", num_shards=2, fields=keep.fields)
    clean = keep | t.ApplyFunction(f"{files}/mine.py:clean") | t.DropBlocked(files / "words.txt")
    with beam.Pipeline(FnApiRunner()) as p:
        (
            p
            | t.Deduplicate(source, clean=clean | t.Exclude(files / "eval"))
            | t.SaveDropped()
            | t.CutSentences()
            | t.GroupArticles()
            | t.Tokenize(tokenizer)
            | t.Pack()
            | t.WriteExamples(files / "own")
        )
    folder = build("gpt", *flags, input=files / "in").dataset()
    assert digests(files / "own", "[cdo]*") == digests(folder, "[cdo]*")
    assert manifest_of(files / "own")["dropped"] == manifest_of(folder)["dropped"]


def test_a_callable_works_on_texts_that_have_no_file(tmp_path, tokenizer):
    with beam.Pipeline(FnApiRunner()) as p:
        texts = p | beam.Create(["渡船", "广告"]) | t.BatchTexts(1)
        kept = texts | t.ApplyFunction(lambda text: text.strip("广告")) | t.SaveDropped()
        paragraphs = kept | t.CutSentences() | t.GroupArticles()
        paragraphs | t.Tokenize(tokenizer) | t.Pack() | t.WriteExamples(tmp_path)
    assert dropped_of(tmp_path) == [
        {"reason": "function", "file": None, "line": None, "text": "广告"}
    ]


def test_keep_if_says_which_field_to_read():
    with pytest.raises(Exception, match=r"fields=\['a'\]"), beam.Pipeline(FnApiRunner()) as p:
        p | beam.Create(["渡船"]) | t.BatchTexts(1) | t.KeepIf("a > 1")


@pytest.mark.slow
def test_nothing_dropped_leaves_an_empty_log_and_an_overwrite_removes_it(build):
    assert dropped_of(build("gpt", "--save_dropped", "--dedup", "near").dataset()) == []
    assert not [*build("gpt", "--overwrite").dataset().glob("d*")]


@pytest.mark.slow
def test_empty_articles_that_compat_keeps_are_no_drops(build, files, flags):
    outcome = build("gpt", *flags[:-2], "--compat", "bert4keras", input=files / "in")
    assert "10 read = 2 used + 1 empty + 0 rejected + 7 dropped" in outcome.stdout


def test_words_and_questions_are_found_in_text_that_was_rewritten(build, files):
    question = "".join(each * 2 for each in "渡船每天六點從碼頭開出到對岸幾點達")
    source = write(files / "c.jsonl", json_lines(["網上賭場", question, "渡船"]))
    flags = [
        "--blocklist",
        write(files / "w", "賭場"),
        "--exclude",
        write(files / "q.txt", question),
    ]
    outcome = build("gpt", *flags, "--script", "simplified", input=source)
    assert "1 blocklist, 1 excluded" in outcome.stdout


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("a.jsonl", as_json_lines(ROWS), "text, meta.score"),
        ("a.csv", "text,score\n渡船,3\n", "text, score"),
        ("a.txt", "渡船", "nothing"),
    ],
    ids=["jsonl", "csv", "text"],
)
def test_a_field_that_no_row_has_is_an_error_before_the_work(build, tmp_path, name, content, found):
    outcome = build("gpt", "--keep_if", "scor > 1", input=write(tmp_path / name, content))
    assert f'no row has the field "scor" (found: {found})' in outcome.refusal()
    assert not outcome.output.exists()


def test_a_field_that_only_the_last_row_has_is_no_error(build, tmp_path, monkeypatch):
    monkeypatch.setattr(screening, "_QUICKLY_READ_BYTES", 1000)
    rows = [{"text": "夜市"}] * 1500 + [{"text": "渡船", "score": 1}]
    outcome = build(
        "gpt", "--keep_if", "score > 0", input=write(tmp_path / "a", as_json_lines(rows))
    )
    assert "1,500 missing_field" in outcome.stdout
    assert "Looking through all the input" in outcome.stderr


@pytest.fixture
def large(tmp_path, monkeypatch):
    """One file in three units. Line 2,900 copies line 1,500."""
    monkeypatch.setattr(input_plan, "SMALL_FILE_BYTES", 1)
    texts = [f"第{1500 if n == 2900 else n}班渡船六点开出。" for n in range(1, 3001)]
    return write(tmp_path / "large.jsonl", json_lines(texts))


@pytest.mark.slow
def test_the_log_counts_lines_from_the_top_of_a_file_that_is_cut(build, large):
    folder = build("gpt", "--dedup", "exact", "--save_dropped", "--num_shards", 3, input=large)
    (row,) = dropped_of(folder.dataset())
    assert (row["line"], row["copy_of"]) == (2900, {"file": str(large), "line": 1500})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero at {code}:3."),
        ("sys.exit()", "raised SystemExit at {code}:3."),
        ("True", "returned bool, and must return a string or None."),
    ],
)
def test_the_functions_failure_names_the_article(build, large, body, message):
    code = f"import sys\ndef f(text):\n    return {body} if '2800' in text else text\n"
    code = write(large.with_name("f.py"), code)
    outcome = build("gpt", "--function", f"{code}:f", "--num_shards", 3, input=large)
    assert f"{large}:2800: f.py:f {message.format(code=code)}" in outcome.refusal()


@pytest.mark.parametrize(
    ("code", "argument", "message"),
    [
        ("", "f.py", "must be FILE.py:NAME"),
        ("", "g.py:f", "No such file"),
        ("f = 1", "f.py:f", "has no function 'f'"),
        ("\ndef f(:", "f.py:f", "f.py:2: invalid syntax"),
        ("import not_installed", "f.py:f", "Only this file is sent to the workers"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_refused(build, tmp_path, code, argument, message):
    write(tmp_path / "f.py", code)
    assert message in build("gpt", "--function", f"{tmp_path}/{argument}").refusal()


@pytest.mark.slow
@pytest.mark.parametrize("result", ["text + str(next(calls))", "text if next(calls) else None"])
def test_a_function_that_changes_its_mind_cannot_make_dedup_drop_others(build, tmp_path, result):
    code = "import itertools, sys\ncalls = vars(sys).setdefault('calls', itertools.count())\n"
    code = write(tmp_path / "f.py", f"{code}def f(text):\n    return {result}\n")
    outcome = build("gpt", "--function", f"{code}:f", "--dedup", "exact")
    del sys.calls
    assert "the second reading gave other articles" in outcome.refusal()


@pytest.mark.slow
@pytest.mark.parametrize("changed", [None, "mine.py", "words.txt", "eval/<b>.txt"])
def test_a_run_resumes_only_if_what_the_flags_name_is_unchanged(build, files, flags, changed):
    write(files / "in/c", "{")
    assert "were rejected" in build("gpt", *flags, input=files / "in").refusal()
    assert not any(
        b"removeprefix" in p.read_bytes() for p in files.glob("out/.*/*/*") if p.is_file()
    )
    if changed:
        write(files / changed, (files / changed).read_text("utf-8") + "\n#" + "夜市" * 20)
    again = build("gpt", *flags, "--max_rejected", 0.1, input=files / "in")
    fresh = build("gpt", *flags, "--max_rejected", 0.1, input=files / "in", output="fresh")
    assert ("Resuming: 2 of 2" in again.stderr) == (changed is None)
    assert digests(again.dataset()) == digests(fresh.dataset())
