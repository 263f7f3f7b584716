"""datatrove judges the verdicts, in tests/frameworks. Here each count meets its plain statement."""

import re
from collections import Counter
from itertools import pairwise

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.curating.measures import Ruler
from corpusmill.curating.rule_sets import BUILT_IN, read_rules
from corpusmill.curating.rules import Rules
from corpusmill.errors import InputError
from corpusmill.words.hmm import import_jieba
from corpusmill.words.segmenter import Segmenter
from tests.corpora import write
from tests.crawls import story

PIECES = [
    "的",
    "渡船",
    "在",
    "a",
    "ab",
    "1",
    " ",
    "\n",
    "\r\n",
    "\u2028",
    ".",
    "…",
    "#",
    "-",
    "•",
    "。",
]


def repeats(items):
    return [item for number, item in enumerate(items) if item in items[:number]]


def in_repeats(words, n):
    seen, at, size = set(), 0, 0
    while at + n <= len(words):
        run = "".join(words[at : at + n])
        size, at = (size + len(run), at + n) if run in seen else (size, at + 1)
        seen.add(run)
    return size


@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=40).map("".join), max_size=4)
)
def test_each_measure_is_what_its_name_says(texts):
    articles = Articles.from_texts(texts)
    measures, n_grams = Ruler(["的", "在", "ab"], [2], [3])(
        articles, Segmenter().word_starts(articles)
    )
    for text, found, (top, repeated) in zip(
        texts, zip(*measures, strict=True), n_grams, strict=True
    ):
        words = [each for each in import_jieba().lcut(text) if each.strip()]
        real = [word for word in words if word.strip(".…#-。")]
        pieces, lines = re.split("\n+", text), [n for n in text.split("\n") if n.strip()]
        stripped = [line.strip() for line in text.splitlines()]
        assert found == (
            *(len(pieces), len(repeats(pieces)), len(lines)),
            sum(line.endswith((".", "。")) for line in lines),
            *(len("".join(repeats(lines))), len(stripped)),
            sum(line.startswith(("-", "•")) for line in stripped),
            sum(line.endswith(("...", "…")) for line in stripped),
            *(text.count("\n"), text.count("#"), text.count("...") + text.count("…")),
            *(len(words), len(real), len("".join(real))),
            sum(any(map(str.isalpha, word)) for word in words),
            min(len({*words} & {"的", "在", "ab"}), 2),
        )
        pairs = Counter(map(" ".join, pairwise(words)))
        assert top == sum(len(pair) * count for pair, count in pairs.most_common(1))
        assert repeated == in_repeats(words, 3)


def test_a_text_is_dropped_by_the_first_rule_that_it_breaks():
    good = "\n".join(story(0))
    texts = {
        good: "",
        good + "\n好。" * 5: "repeated_lines",
        good.replace("\n", "") * 2: "repeated_5_grams",
        good.replace("。\n", "\n")[:-1]: "few_line_stops",
        good[:60] + "。": "few_words",
        "的" * 3_000_001: "many_words",
    }
    assert Rules(BUILT_IN["zh"]).first_broken(Articles.from_texts([*texts])) == [*texts.values()]


def test_a_file_of_rules_is_read_as_people_save_it(tmp_path):
    text = yaml.safe_dump(BUILT_IN["zh"] | {"language_score": 0.7}, allow_unicode=True)
    saved = "\ufeff# 中文\n\n" + text.replace("dup_line_frac", "Dup_Line_Frac")
    assert read_rules(str(write(tmp_path / "a.yml", saved.replace("\n", "\r\n")))) == BUILT_IN["zh"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.287", "0,287", "a.yml:1: dup_line_frac must be a number"),
        ("dup_line_frac", "dup_lines", "a.yml:1: dup_lines is unknown"),
        ("dup_line_frac: 0.287", "", "lacks dup_line_frac"),
        ("- - 5", "- - 500", "dup_n_grams must be a list of pairs"),
        ("0.287", "[", "not YAML"),
        ("- 的", "- の", "only Chinese, and languages with spaces"),
    ],
)
def test_a_mistake_in_a_file_of_rules_is_named(tmp_path, old, new, message):
    text = yaml.safe_dump(BUILT_IN["zh"], allow_unicode=True).replace(old, new)
    with pytest.raises(InputError, match=message):
        read_rules(str(write(tmp_path / "a.yml", text)))
