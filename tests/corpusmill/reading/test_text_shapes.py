"""A .txt file that is markup, a table or a book is not read as lines without a word."""

import json
import re
import shlex
import textwrap

import pytest

from tests.corpora import CLAUSES, write

TEXTS = ["".join(f"{clause}。".split()).replace(",", "，") for clause in CLAUSES[:24]]
SOGOU = "".join(
    f"<doc>\n<url>http://a.example/?a=1&b={n}</url>\n<docno>{n}</docno>\n"
    f"<contenttitle>题{n}</contenttitle>\n<content>{text}\ue40c1<2</content>\n</doc>\n"
    for n, text in enumerate(TEXTS)
)


@pytest.fixture
def follow(build, tmp_path):
    """Does what the refusal says, and gives the articles that are then read."""

    def run(name, content, *flags):
        source = write(tmp_path / name, content)
        refusal = build("text", *flags, input=source, vocab=None).refusal()
        advice = re.search(r"[Pp]ass (--.*?)(\. To|\.$|, or|, which)", refusal)[1]
        folder = build("text", *flags, *shlex.split(advice), input=source, vocab=None).dataset()
        return [json.loads(line)["text"] for line in next(folder.glob("corpus*")).open("rb")]

    return run


@pytest.mark.parametrize(
    "layout",
    ["{t}\t{n}", "类{n}\t{t}", "{n}_!_体育_!_{t}_!_a,b", "{n},{t}", "{t}|{n}", "__label__{n} {t}"],
)
def test_the_remedy_for_a_table_reads_its_texts_alone(follow, layout):
    lines = [layout.format(t=text, n=n % 3) for n, text in enumerate(TEXTS)]
    assert follow("a.txt", "\ufeff" + "\r\n".join(lines)) == TEXTS


def test_so_does_that_for_a_table_with_a_header(follow):
    assert follow("a.txt", "label\ttext\n" + "".join(f"1\t{text}\n" for text in TEXTS)) == TEXTS


@pytest.mark.parametrize(
    ("name", "flags"), [("a.txt", []), ("a.dat", []), ("a.txt", ["--format", "wikiextractor"])]
)
def test_the_remedy_for_sogous_records_reads_their_titles_and_contents(follow, name, flags):
    texts = follow(name, SOGOU.encode("gb18030"), "--encoding", "gbk", *flags)
    assert texts == [f"题{n}\n{text}\n1<2" for n, text in enumerate(TEXTS)]


@pytest.mark.parametrize("start", ["<!DOCTYPE html>", '<?xml version="1.0"?>', "<DOC>\n<TEXT>"])
def test_other_markup_is_refused(build, tmp_path, start):
    source = write(tmp_path / "a.txt", f"{start}\n<p>{TEXTS[0]}</p>\n")
    assert "looks like HTML or XML" in build(input=source).refusal()


@pytest.mark.parametrize(
    "lines",
    [
        TEXTS,
        [f"{text}\t" for text in TEXTS],
        [*TEXTS, "甲\t乙"],
        [f"{text} {2000 + n}" for n, text in enumerate(TEXTS)],
        [f"Rain again today, number {n}, and more to come" for n in range(30)],
    ],
)
def test_ordinary_lines_are_read_without_a_word(build, tmp_path, lines):
    outcome = build("text", input=write(tmp_path / "a.txt", "\n".join(lines)), vocab=None)
    assert (outcome.status, outcome.stderr) == (0, "")


@pytest.mark.parametrize(
    "book",
    [
        "\n".join(["第一回 渡口", *TEXTS, "第二回 茶园", *TEXTS]),
        "\n\n".join(f"\u3000\u3000{text}" for text in TEXTS),
        "\n\n".join([textwrap.fill("The ferry leaves at six, and so we wait for it. " * 9)] * 5),
    ],
    ids=["chapters", "indented", "wrapped"],
)
def test_a_book_is_not_read_as_lines_without_a_word(build, tmp_path, book):
    paths = {"input": write(tmp_path / "a.txt", book), "vocab": None}
    assert "Pass --text_unit file" in build("text", **paths).stderr
    assert build("text", "--text_unit", "file", "--overwrite", **paths).stderr == ""
