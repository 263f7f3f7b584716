import gzip
import json
import random

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating import exclusion
from corpusmill.curating.exclusion import RUN, EvaluationSet, Excluder, read_evaluation_sets
from corpusmill.errors import CorpusmillWarning, InputError
from tests.corpora import as_json_lines, wet_record, write
from tests.similarity import random_text

CHINESE = "渡船每天六点从码头开出，到对岸要二十分钟，若中途停靠两次，几点到达？"
ENGLISH = "Is it a cat or a dog, or is it a bit of an ox? Hm."
QUESTIONS = [CHINESE, ENGLISH, "一加一等于几？"]
PASSAGES = sorted("".join(filter(str.isalnum, each.lower())) for each in (CHINESE, ENGLISH))
URL = "https://example.org/a/long/address/that/is/no/part/of/the/question"
ROWS = [{"id": n, "url": URL, "q": {"text": q}, "choices": ["甲"]} for n, q in enumerate(QUESTIONS)]


def table(delimiter, quote='"'):
    return "".join(f"{n}{delimiter}{quote}{q}{quote}\r\n" for n, q in enumerate(QUESTIONS))


def kept(sets, texts):
    batch = Excluder(sets)(Batch(Articles.from_texts(texts)))
    return batch.data.texts(), batch.ledger.dropped.get("excluded", {}).get("by", {})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", as_json_lines(ROWS)),
        ("a.jsonl.gz", gzip.compress(as_json_lines(ROWS).encode())),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("strings.json", json.dumps(QUESTIONS, indent=1)),
        ("strings on a line.json", json.dumps(QUESTIONS)),
        ("wrapped.json", json.dumps({"version": "1.0", "data": ROWS})),
        ("a.txt", "\ufeff" + "\r\n\r\n".join(QUESTIONS)),
        ("a.csv", "id,question\n" + table(",")),
        ("no header.csv", table(",")),
        ("title.csv", "Test set;\n;\nID;Question\n" + table(";")),
        ("one column.csv", "question\n" + "\n".join(QUESTIONS)),
        ("a.tsv", "id\tquestion\n" + table("\t", "")),
        ("a.wet", b"".join(map(wet_record, QUESTIONS))),
        ("a.parquet", pyarrow.parquet.write_table),
        ("a.arrow", pyarrow.feather.write_feather),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) and "\n" not in each else "",
)
def test_every_format_gives_the_same_questions(tmp_path, name, content):
    if callable(content):
        content(pyarrow.Table.from_pylist(ROWS), tmp_path / name)
    else:
        write(tmp_path / name, content)
    write(
        tmp_path / "README.md",
        "# 这个测试集的说明，它很长，但是不是测试集的一部分，所以不应该被读进来",
    )
    assert read_evaluation_sets([str(tmp_path)]) == [EvaluationSet(name, 3, 1, PASSAGES)]


def test_a_question_of_fifty_characters_is_found_however_it_is_typed():
    assert len(ENGLISH) == 50
    wide = "".join(chr(ord(each) + 0xFEE0) if each.isalpha() else "\n" for each in ENGLISH.upper())
    texts = [
        f"前文{wide}后文",
        "见：" + CHINESE.replace("，", " , ") + "答",
        CHINESE[:25],
        ENGLISH[9:],
    ]
    assert kept([EvaluationSet("a", 2, 0, PASSAGES)], texts) == (texts[2:], {"a": 2})


@given(st.data())
def test_it_drops_what_comparing_all_runs_drops(data):
    """All texts are cut from one, so that their overlaps have every length around RUN."""
    whole = random_text(120, random.Random(0))
    cuts = st.builds(lambda at, size: whole[at : at + size], st.integers(0, 90), st.integers(1, 45))
    files = data.draw(st.lists(st.lists(cuts, max_size=3), min_size=1, max_size=3))
    texts = data.draw(st.lists(cuts, max_size=8))

    def is_hit(text, passages):
        runs = (text[n : n + RUN] for n in range(len(text) - RUN + 1))
        return any(run in passage for run in runs for passage in passages)

    hits = {str(n): sum(is_hit(text, each) for text in texts) for n, each in enumerate(files)}
    assert kept([EvaluationSet(str(n), 0, 0, each) for n, each in enumerate(files)], texts) == (
        [text for text in texts if not any(is_hit(text, each) for each in files)],
        {name: count for name, count in hits.items() if count},
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", as_json_lines(ROWS) + "{oops\n", r"a.jsonl:4: not JSON .* must be whole"),
        ("a.txt", CHINESE.encode("gbk") * 3, r"a.txt:1: not utf-8 .* in UTF-8"),
        ("a.zip", "PK", "a.zip: an archive. Unpack it, and pass the folder to --exclude"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_an_error(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"^--exclude: .*{message}"):
        read_evaluation_sets([str(write(tmp_path / name, content))])


def test_too_much_text_is_refused_and_too_little_is_warned_of(tmp_path, monkeypatch):
    path = str(write(tmp_path / "a.txt", "短\n" * 100))
    with pytest.warns(CorpusmillWarning, match="will drop nothing"):
        read_evaluation_sets([path])
    monkeypatch.setattr(exclusion, "MAX_CHARACTERS", 99)
    with pytest.raises(InputError, match="over 99 characters"):
        read_evaluation_sets([path])
