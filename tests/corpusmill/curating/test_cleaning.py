import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.filters import repeated_shares
from corpusmill.curating.normalizing import Normalizer, carries_meaning
from corpusmill.steps.fold import FoldCharacters
from corpusmill.tokens.loading import tokenizer_from_tokens
from tests.corpora import mixed_texts
from tests.corpusmill.stages import processed
from transforms import CleanPolicy

NORMALIZE = Normalizer()
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def cleaned(texts, tokenizer=None, **policy):
    batch = Batch(Articles.from_texts(texts))
    for step in CleanPolicy(**policy).steps():
        batch = processed(step, batch)
    fold = FoldCharacters(policy.get("script"))
    return processed(fold, batch, None, tokenizer) if tokenizer else batch


@given(mixed_texts)
def test_normalizing_is_nfkc_away_from_punctuation_entities_and_invisible_characters(texts):
    def is_plain(each):
        is_spared = each in "&！（），．：；？［］｛｝～…\u2065" or carries_meaning(each)
        return not is_spared and unicodedata.category(each) != "Cf"

    texts = ["".join(filter(is_plain, text)) for text in texts]
    expected = [unicodedata.normalize("NFKC", text) for text in texts]
    assert NORMALIZE(Articles.from_texts(texts)).texts() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("（ＡＢ１２％），好！……", "（AB12%），好！……"),
        ("渡\u200b船\ufeff\u3000㈱", "渡船 (株)"),
        ("天\u200d气\u200c好 Auf\u200clage f\u2061(x) 😀\u200d好", "天气好 Auflage f(x) 😀好"),
        ("&lt;b&gt;&#x8336;&#33590;&nbsp;&hellip;", "<b>茶茶 …"),
        ("?a=1&copy=2&notit; AT&T &#xD800;", "?a=1&copy=2&notit; AT&T \ufffd"),
    ],
)
def test_what_normalizing_changes_and_spares(text, expected):
    assert cleaned([text], normalize=True).data.texts() == [expected]


@pytest.mark.parametrize(
    "text",
    [
        *["6.02×10²³", "H₂O", "2¾", "③1998年", "⒉5", "80㎡", "xⁿ⁻¹", "x∈ℝ", "2020㋀", "2\u20623"],
        *["👨\u200d👩\u200d👧", "🏳\ufe0f\u200d🌈", "🏃🏽\u200d♀\ufe0f"],
        *["کتاب\u200cها", "क्\u200dष", "ശ്\u200d", "ᠬᠠᠷ\u180eᠠ"],
    ],
)
def test_normalizing_spares_numbers_formulas_and_joiners_that_spell(text):
    assert cleaned([text], normalize=True).data.texts() == [text]


def test_no_character_but_a_digit_is_normalized_to_one():
    texts = [
        chr(code) for code in range(0xA0, sys.maxunicode) if unicodedata.decomposition(chr(code))
    ]
    for text, result in zip(texts, NORMALIZE(Articles.from_texts(texts)).texts(), strict=True):
        if re.search("[0-9]", result):
            assert result == str(unicodedata.decimal(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("涨３．５％，１４：３０：０５见。", "涨3.5%，14:30:05见。"),
        ("ｈｔｔｐ：／／ａ．ｃｎ／？ｑ＝１，ｍｅ＠ａ．ｃｎ．", "http://a.cn/?q=1，me@a.cn．"),
        ("１，２００，０００元，２０１９，２０２０年", "1,200,000元，2019，2020年"),
        ("答案：Ａ．他说：3．", "答案：A．他说：3．"),
    ],
)
def test_the_marks_inside_a_full_width_number_or_address_become_narrow_with_it(text, expected):
    assert NORMALIZE(Articles.from_texts([text])).texts() == [expected]


def test_folding_changes_no_number_or_formula_either():
    tokenizer = tokenizer_from_tokens([*SPECIAL, *"0128=,.x"], "test", False)
    batch = cleaned(["10⁸ ①2 x≠1 1、200 1。2 x、x。", "1、", "2"], tokenizer, normalize=True)
    assert batch.data.texts() == ["10⁸ ①2 x≠1 1、200 1。2 x,x.", "1,", "2"]


def test_only_characters_that_the_vocabulary_lacks_are_folded():
    tokenizer = tokenizer_from_tokens([*SPECIAL, *'".-‘后e(好'], "test", False)
    batch = cleaned(["“後”—‘é（…龘", "好"], tokenizer, normalize=True)
    assert batch.data.texts() == ['"后"-‘e(...龘', "好"]
    assert batch.ledger.counts == {"articles_folded": 1}
    assert cleaned(["后来"], tokenizer, normalize=True, script="traditional").data.texts() == [
        "後來"
    ]


@given(st.lists(st.text("ab好 ", max_size=60), max_size=5))
def test_the_repeated_share_follows_the_plain_rule(texts):
    def plainly(text):
        text = text.replace(" ", "")
        repeats = [n for n in range(len(text) - 9) if text.find(text[n : n + 10]) < n]
        return len({n + step for n in repeats for step in range(10)}) / max(len(text), 1)

    texts += [text * 2 for text in texts]
    assert repeated_shares(Articles.from_texts(texts)).tolist() == [*map(plainly, texts)]


def test_each_dropped_article_is_counted_under_its_first_reason_and_quoted():
    texts = ["渡船六点开出", "短 文", "\u200b", "only English", "买一送一" * 100, "ab", "一半 ab"]
    batch = cleaned(texts, normalize=True, min_chars=3, min_chinese_share=0.5, max_repetition=0.5)
    assert batch.data.texts() == ["渡船六点开出", "一半 ab"]
    assert batch.ledger.dropped == {
        "invisible": {"articles": 1, "samples": ["\u200b"]},
        "too_short": {"articles": 2, "samples": ["短 文", "ab"]},
        "not_chinese": {"articles": 1, "samples": ["only English"]},
        "repetitive": {"articles": 1, "samples": ["买一送一" * 50]},
    }
