"""datatrove's own filters judge --rules. ./run_framework_tests.sh gives it an environment."""

import json
import random
import sys
from pydoc_data.topics import topics

import pytest

from benchmarks.web import datatroves_verdicts
from corpusmill.articles import Articles
from corpusmill.curating.rule_sets import BUILT_IN
from corpusmill.curating.rules import Rules
from tests.corpora import CLAUSES, FRAGMENTS, SHARED


def chinese(rng):
    pieces = CLAUSES + FRAGMENTS + ["\n- ", "…\n", "#", "12 "] * rng.choice([0, 10, 60])
    return (
        "".join(rng.choices(rng.sample(pieces, rng.randint(5, 150)), k=rng.randint(3, 60))) + "。"
    )


def english(rng):
    text = rng.choice([each for each in topics.values() if len(each) > 3000])
    if rng.random() < 0.7:  # as plain prose, since the rules drop most texts with this much markup
        text = text.translate(dict.fromkeys(map(ord, '"*()_')))
    paragraphs = [" ".join(each.split()) for each in text.split("\n\n")]
    return "\n".join(paragraphs[rng.randrange(len(paragraphs) - 3) :][: rng.randint(2, 8)])


@pytest.mark.parametrize(("language", "make"), [("zh", chinese), ("en", english)])
def test_the_verdicts_are_datatroves(language, make):
    rng = random.Random(0)
    texts = [make(rng) for _ in range(500)]
    if language == "zh" and (real := SHARED / "data/corpus/wiki_zh/AA/wiki_00").exists():
        texts += [json.loads(line)["text"] for line in real.read_bytes().splitlines()]
    texts = [text for text in texts if text.strip()]
    theirs = datatroves_verdicts(sys.executable, language, texts)["kept"]
    ours = [not each for each in Rules(BUILT_IN[language]).first_broken(Articles.from_texts(texts))]
    assert 0.1 < sum(theirs) / len(texts) < 0.9
    assert sum(map(bool.__eq__, ours, theirs)) >= 0.99 * len(texts)
