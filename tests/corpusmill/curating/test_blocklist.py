import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.curating.blocklist import Blocker
from corpusmill.errors import InputError
from corpusmill.steps.blocklist import DropBlocked
from tests.corpora import write

ALPHABET = "abB12 赌场😀"


def has_word(text, word):
    runs = "[a-z]{2}|[0-9]{2}"
    text, word = (
        re.sub(" ?([赌场]) ?", r"\1", " ".join(each.lower().split())) for each in (text, word)
    )
    return any(
        text.startswith(word, at)
        and not any(re.fullmatch(runs, text[max(n - 1, 0) : n + 1]) for n in (at, at + len(word)))
        for at in range(len(text))
    )


@given(
    st.lists(st.text(ALPHABET, min_size=1, max_size=3).filter(str.strip), min_size=1, max_size=5),
    st.lists(st.text(ALPHABET, max_size=8), max_size=6),
)
def test_it_finds_what_looking_for_each_word_finds(words, texts):
    found = Blocker(words).first_words(Articles.from_texts(texts)).tolist()
    for text, number in zip(texts, found, strict=True):
        assert (number >= 0) == any(has_word(text, word) for word in words)
        assert number < 0 or has_word(text, words[number])


def test_width_case_and_the_kind_of_space_do_not_matter():
    texts = ["加ｑＱ12345", "FREE\u3000money", "STRASSE", "aqq", "freemoney"]
    found = Blocker(["QQ", "free money", "straße"]).first_words(Articles.from_texts(texts))
    assert found.tolist() == [0, 1, 2, -1, -1]


@pytest.mark.parametrize(
    "content",
    [
        "赌场\nfree money\nyes, please",
        "\ufeff赌场\r\n\r\n  free money \r\nyes, please\r\n赌场\r\n",
        '赌场,\rfree money,\r"yes, please",\r,\r',
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, content):
    words = DropBlocked([str(write(tmp_path / "a", content))]).load()
    assert words == ["free money", "yes, please", "赌场"]


def test_phrases_with_numbers_are_words_like_any_other(tmp_path):
    words = ["3d彩票", "catch 22", "六合 彩", "在线 赌场", "6合彩"]
    assert DropBlocked([str(write(tmp_path / "a", "\n".join(words)))]).load() == sorted(words)


def test_a_word_is_found_in_text_that_is_cut_into_words():
    texts = Articles.from_texts(["去 在线 赌场 玩", "在线\n赌场", "加 QQ 群", "在线，赌场"])
    assert Blocker(["在线赌场", "加QQ"]).first_words(texts).tolist() == [0, 0, 1, -1]


def test_quotes_tell_a_phrase_from_a_list(tmp_path):
    assert DropBlocked([str(write(tmp_path / "a", '"扫码，领奖"'))]).load() == ["扫码，领奖"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "no words"),
        ("赌场，彩票，私服", "a:1: this looks like a table or a list"),
        ("\n赌场\t3\n彩票\t2\n", "a:2: this looks like a table or a list"),
        ('[\n"赌场",\n"彩票"\n]', "a:1: this looks like a table or a list"),
        ("\n1 码头\n6 图书室\n渡口", "a:2: '1 码头' has a level"),
        ("casino 3\nlottery 12", "a:1: .* has a level"),
        ("码头 120 n\n渡口:3\n茶园（2）", "a:1: .* has a level"),
        ("1. 码头\n2.渡口", "a:1: .* has a level"),
        ("码头 广告\n渡口 广告\n茶园 广告", "a:1: .* has a level"),
        ("赌场\n" + "长" * 501, "a:2: over 500 characters"),
        ("赌场".encode("gbk"), "a:1: not UTF-8"),
    ],
)
def test_a_file_that_would_match_nothing_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        DropBlocked([str(write(tmp_path / "a", content))]).load()
