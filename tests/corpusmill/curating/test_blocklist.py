import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.curating.blocklist import Blocker, read_blocklist
from corpusmill.errors import InputError
from tests.corpora import write

ALPHABET = "abB12 赌场😀"


def has_word(text, word):
    runs = "[a-z]{2}|[0-9]{2}"
    text, word = text.lower(), word.lower()
    return any(
        text.startswith(word, at)
        and not any(re.fullmatch(runs, text[max(n - 1, 0) : n + 1]) for n in (at, at + len(word)))
        for at in range(len(text))
    )


@given(
    st.lists(st.text(ALPHABET, min_size=1, max_size=3), min_size=1, max_size=5),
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
    words = read_blocklist(str(write(tmp_path / "a", content)))
    assert words == ["free money", "yes, please", "赌场"]


def test_quotes_tell_a_phrase_from_a_list(tmp_path):
    assert read_blocklist(str(write(tmp_path / "a", '"扫码，领奖"'))) == ["扫码，领奖"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "no words"),
        ("赌场，彩票，私服", "a:1: this looks like a table or a list"),
        ("\n赌场\t3\n彩票\t2\n", "a:2: this looks like a table or a list"),
        ('[\n"赌场",\n"彩票"\n]', "a:1: this looks like a table or a list"),
        ("赌场\n" + "长" * 501, "a:2: over 500 characters"),
        ("赌场".encode("gbk"), "a:1: not UTF-8"),
    ],
)
def test_a_file_that_would_match_nothing_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_blocklist(str(write(tmp_path / "a", content)))
