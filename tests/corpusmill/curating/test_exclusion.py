import gzip
import json
import random
from collections import Counter
from itertools import product
from operator import add

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating import exclusion
from corpusmill.curating.exclusion import EvaluationSet
from corpusmill.errors import CorpusmillWarning, InputError
from corpusmill.listing import read_evaluation_sets
from corpusmill.steps.exclude import Exclude
from tests.corpora import as_json_lines, wet_record, write
from tests.corpusmill.stages import processed
from tests.similarity import random_text

CHINESE = "渡船每天六点从码头开出，到对岸要二十分钟，若中途停靠两次，几点到达？"
ENGLISH = "Is it a cat or a dog, or is it a bit of an ox? Hm."
QUESTIONS = [CHINESE, ENGLISH, "一加一等于几？"]
PASSAGE, WHOLE = ("".join(filter(str.isalnum, each.lower())) for each in (CHINESE, ENGLISH))
SOUGHT = [PASSAGE], [[WHOLE]]
URL = "https://example.org/a/long/address/that/is/no/part/of/the/question"
ROWS = [{"id": n, "url": URL, "q": {"text": q}, "choices": ["甲"]} for n, q in enumerate(QUESTIONS)]


def table(delimiter, quote='"'):
    return "".join(f"{n}{delimiter}{quote}{q}{quote}\r\n" for n, q in enumerate(QUESTIONS))


def kept(sets, texts):
    batch = processed(Exclude(), Batch(Articles.from_texts(texts)), [*map(vars, sets)])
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
    assert read_evaluation_sets([str(tmp_path)]) == [EvaluationSet(name, 3, 1, *SOUGHT)]


def test_a_question_of_fifty_characters_is_found_however_it_is_typed():
    assert len(ENGLISH) == 50
    wide = "".join(chr(ord(each) + 0xFEE0) if each.isalpha() else "\n" for each in ENGLISH.upper())
    texts = [
        f"前文{wide}后文",
        "见：" + CHINESE.replace("，", " , ") + "答",
        CHINESE[:25],
        ENGLISH[9:],
    ]
    assert kept([EvaluationSet("a", 2, 0, *SOUGHT)], texts) == (texts[2:], {"a": 2})


@given(st.data(), st.sampled_from([0.0, 0.5, 1.0]))
def test_it_drops_what_comparing_all_runs_drops(data, share_of_letters):
    """All texts are cut from one, so that their overlaps have every length around a run's."""
    rng = random.Random(0)
    whole = "".join(
        rng.choice("abcdefghijk") if rng.random() < share_of_letters else each
        for each in "".join(filter(str.isalpha, random_text(300, rng)))[:200]
    )
    cuts = st.builds(
        lambda at, size: whole[at : at + size], st.integers(0, 60), st.integers(1, 110)
    )

    def is_long(text):
        return sum(2 if each.isascii() else 5 for each in text) >= 150

    files = data.draw(st.lists(st.lists(cuts.filter(is_long), max_size=3), min_size=1, max_size=3))
    texts = data.draw(st.lists(cuts, max_size=6))

    def is_hit(text, passages):
        ends = ((a, b) for a in range(len(text)) for b in range(a + 30, min(a + 75, len(text)) + 1))
        return any(text[a:b] in each and is_long(text[a:b]) for a, b in ends for each in passages)

    firsts = [next((str(n) for n, f in enumerate(files) if is_hit(t, f)), None) for t in texts]
    sets = [EvaluationSet(str(n), 0, 0, each, []) for n, each in enumerate(files)]
    assert kept(sets, texts) == (
        [text for text, first in zip(texts, firsts, strict=True) if not first],
        Counter(filter(None, firsts)),
    )


ITEMS = [
    ("渡船几点开", ["六点", "七点", "八点半", "不开"]),
    ("12 + 30 等于", ["32", "42", "52", "420"]),
    ("Which school is oldest?", ["Massachusetts Institute of Technology", "Yale", "Rice", "Duke"]),
]


def lettered(options, gap="\n"):
    return "".join(f"{gap}{letter}. {text}" for letter, text in zip("ABCD", options, strict=True))


def as_rows(row):
    return as_json_lines(row(question, options) for question, options in ITEMS)


EXAMS = {
    "named.csv": ",Question,A,B,C,D,Answer\n"
    + "".join(f"{n},{q},{','.join(o)},B\n" for n, (q, o) in enumerate(ITEMS)),
    "bare.csv": "".join(f"{q},{','.join(o)},B\n" for q, o in ITEMS),
    "bare.txt": "".join("\t".join(["7", q, *o, "B\n"]) for q, o in ITEMS),
    "lines.txt": "".join(f"{n}、{q}{lettered(o)}\n\n" for n, (q, o) in enumerate(ITEMS)),
    "list.jsonl": as_rows(lambda q, o: {"subject": "a", "choices": o, "question": q, "answer": 1}),
    "odd.jsonl": as_rows(lambda q, o: {"甲": q, "乙": o}),
    "labelled.jsonl": as_rows(lambda q, o: {"query": q, "options": lettered(o).split("\n")[1:]}),
    "inline.jsonl": as_rows(lambda q, o: {"input": f"Q: {q}{lettered(o, ' ')} 答案：B"}),
    "nested.jsonl": as_rows(
        lambda q, o: {"q": {"stem": q}, "choices": {"text": o, "label": [*"ABCD"]}}
    ),
}


@pytest.mark.parametrize("name", EXAMS)
def test_a_short_item_is_found_in_any_layout_and_its_parts_alone_are_not(tmp_path, name):
    sets = read_evaluation_sets([str(write(tmp_path / name, EXAMS[name]))])
    labels = [
        "A. B. C. D.",
        "(a) (b) (c) (d)",
        "1、 2、 3、 4、",
        "① ② ③ ④",
        "选项甲 选项乙 选项丙 选项丁",
    ]
    quoting = [
        f"练习 17. {question}（单选题）{gap}" + gap.join(map(add, each.split(), options[::order]))
        for question, options in ITEMS
        for each, gap, order in product(labels, " \n", (1, -1))
    ]
    innocent = [question + "，谁也说不清。" for question, _ in ITEMS]
    innocent += [" ".join(options) for _, options in ITEMS]
    innocent += ["渡船几点开？六点。", "She taught at the Massachusetts Institute of Technology."]
    assert kept(sets, quoting + innocent) == (innocent, {name: len(quoting)})


def test_an_instruction_that_every_row_repeats_drops_nothing(tmp_path):
    rng, instruction = random.Random(0), CHINESE * 2
    rows = [{"instruction": instruction, "input": random_text(50, rng)} for _ in range(12)]
    sets = read_evaluation_sets([str(write(tmp_path / "a.jsonl", as_json_lines(rows)))])
    assert kept(sets, [instruction, rows[3]["input"]])[0] == [instruction]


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
