import random
import re
from itertools import pairwise

import pytest
from hypothesis import given

import corpusmill
from corpusmill.articles import Articles
from corpusmill.text.sentences import cut_like_bert4keras, cut_like_cut_sent, cut_sentences
from tests.corpora import mixed_texts


def cut(*texts):
    return cut_sentences(Articles.from_texts(texts)).texts()


@pytest.mark.parametrize(
    "marked",
    [
        "甲。|乙！|丙？|丁!|戊?|己．|庚",
        "真的吗？！……|对。",
        "她说：“走吧。”|他没动。",
        "（见下文。）|「好！」|《谁？》|完",
        '他说"走。"|然后走了。|"好"，她说。',
        "标题\n\n|正文。\r\n|）不是结尾",
        "价格是3.5元，或者３．５元。",
        'One.| Two.\n|Three.com e.g.| "Four."| Five.',
        "没有句号的标题",
    ],
)
def test_sentences_end_where_the_bars_are(marked):
    assert cut(marked.replace("|", "")) == marked.split("|")


def test_a_sentence_never_spans_two_articles():
    assert cut("甲", "", "”乙。", "。丙") == ["甲", "”乙。", "。", "丙"]


def plain_rule(text):
    """The rule for text without straight quotes, as a regular expression."""
    closer = r"[”’」』）)】》〉〕〗］\]｝}»']"
    digit = "[0-9０-９]"
    stop = rf"(?:[。！？!?…]|(?<!{digit})．|．(?!{digit})|\.(?={closer}*\s))"
    ends = [match.end() for match in re.finditer(rf"(?:{stop}{closer}*|[\r\n])+", text)]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)]) if start < end]


@given(mixed_texts)
def test_the_kernel_follows_the_plain_rule_and_keeps_all_text(texts):
    assert "".join(cut(*texts)) == "".join(texts)
    texts = [text.replace('"', "") for text in texts]
    assert cut(*texts) == [sentence for text in texts for sentence in plain_rule(text)]


def test_a_text_is_cut_the_same_whether_64_characters_are_taken_at_once_or_one():
    rng = random.Random(0)
    parts = [*".!?\"')]} \n\r\t\x1c。…．”）\u3000\xa01的é", ". ", "word", "a few more words " * 2]
    texts = ["".join(rng.choices(parts, k=60))[:63] for _ in range(3000)]
    alone = [sentence for text in texts for sentence in cut(text)]  # too short for 64 at once
    assert cut(*texts) == alone
    text = "".join(texts).replace('"', "")
    assert cut(text) == plain_rule(text)


def test_a_straight_quote_is_open_however_long_its_line_is():
    long = "word " * 40
    assert cut(f'"{long}."x{long}!"y\n"{long}\n{long}?"z{long}')[:2] == [
        f'"{long}."x{long}!',
        '"y\n',
    ]


@given(mixed_texts)
def test_compat_keeps_only_what_ends_in_a_full_stop_or_newline(texts):
    expected = [each for text in texts for each in re.findall("[^。\n]*[。\n]+", text.strip())]
    assert cut_like_bert4keras(Articles.from_texts(texts)).texts() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 走吧。“好！”他说\r\n\n嗯 ", ["走吧。", "“好！”", "他说", "嗯"]),
        ("“好！”，他说! Yes. No", ["“好！”，他说! Yes. No"]),
        ("等等……再说......”吧", ["等等……", "再说......”吧"]),
        ("什么？！”真的？！", ["什么？", "！”", "真的？", "！"]),
    ],
)
def test_cut_sents_rules(text, expected):
    assert corpusmill.split_sentences(text, "cut_sent") == expected


@given(mixed_texts)
def test_in_a_pipeline_cut_sents_rules_cut_at_the_same_places_and_lose_nothing(texts):
    pieces = cut_like_cut_sent(Articles.from_texts(texts)).texts()
    alone = [each for text in texts for each in corpusmill.split_sentences(text, "cut_sent")]
    assert "".join(pieces) == "".join(texts)
    assert [*filter(None, map(str.strip, pieces))] == [*filter(None, map(str.strip, alone))]
