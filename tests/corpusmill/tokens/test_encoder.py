import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, normalizers

from corpusmill.tokens.bert4keras import bert4keras_encoder
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.loading import load_tokenizer, tokenizer_from_tokens
from corpusmill.words.segmenter import Segmenter
from tests.corpora import MASK, SAMPLE_TEXTS, SEP, UNK, VOCABULARY, mixed_text, mixed_texts
from tests.corpusmill.stages import paragraphs_of
from tests.corpusmill.tokens.paths import encoded, paths_of
from tests.judges import jieba_starts, library_ids, library_tokenizer


@cache
def encoder(lower_case=True, segment=False, compat=None):
    tokenizer = tokenizer_from_tokens(VOCABULARY, "test", lower_case)
    return (bert4keras_encoder if compat else Encoder)(tokenizer, Segmenter() if segment else None)


def tokens(texts, **options):
    return encoder(**options).encode(paragraphs_of(texts))


def spelled(text, **options):
    return " ".join(VOCABULARY[token_id] for token_id in tokens([text], **options).ids)


@pytest.mark.parametrize("lower_case", [True, False])
@settings(max_examples=400)
@given(texts=mixed_texts)
def test_ids_are_the_librarys_with_or_without_a_segmenter(texts, lower_case):
    expected = library_ids(texts, library_tokenizer(lower_case))
    assert tokens(texts, lower_case=lower_case).ids.tolist() == expected
    assert tokens(texts, lower_case=lower_case, segment=True).ids.tolist() == expected


def test_ids_are_the_librarys_for_characters_from_all_over_unicode():
    codes = [*range(0x3400), *range(0x3400, sys.maxunicode, 37), *range(0xF900, 0x10000)]
    texts = [f"a{chr(code)}b {chr(code)}" for code in codes if not 0xD800 <= code < 0xE000]
    assert tokens(texts).ids.tolist() == library_ids(texts)


def test_a_literal_special_token_is_text():
    assert spelled("[MASK]") == "[ mask ]"
    assert not {MASK, SEP} & set(tokens(["甲[SEP]乙[MASK]"]).ids)


@pytest.mark.parametrize("length", [99, 100, 101, 102, 5000])
def test_a_word_around_the_length_limit_is_as_in_the_library(length):
    texts = ["a" * length, "\u200ba" * length + "。b", "é" * length + "≠a"]
    assert tokens(texts).ids.tolist() == library_ids(texts)


@given(mixed_text)
def test_words_are_jiebas_widened_to_whole_wordpiece_words(text):
    starts = set(jieba_starts([text]))
    encoding = library_tokenizer().encode(text)
    expected = [
        start in starts and not token.startswith("##")
        for token, (start, _) in zip(encoding.tokens, encoding.offsets, strict=True)
    ]
    assert tokens([text], segment=True).word_starts.tolist() == expected


@given(mixed_texts)
def test_each_sentence_gets_its_own_tokens(texts):
    sentences = paragraphs_of(texts).sentences.texts()
    lengths = [len(library_ids([sentence])) for sentence in sentences]
    assert np.diff(tokens(texts).sentence_offsets).tolist() == lengths


_LETTERS = "abé1한\u0301\u200b\u1b44\U0001d165\U0001d16d≠ ."  # two marks that decomposing sorts


@pytest.mark.parametrize("lower_case", [True, False])
@given(
    pieces=st.lists(st.text("ab1e한\u1161\u1b44\U0001d165\U0001d16d", min_size=1, max_size=11)),
    texts=st.lists(st.text(_LETTERS + "A", max_size=24), max_size=8),
    longest=st.sampled_from([3, 100]),
)
def test_word_pieces_are_the_librarys_for_any_vocabulary(lower_case, pieces, texts, longest):
    pieces = [*pieces, *"ab\u1b44\U0001d165\U0001d16d"]
    tokens = dict.fromkeys(["[UNK]", *pieces, *(f"##{each}" for each in pieces[::2] + pieces[-3:])])
    library = library_tokenizer.__wrapped__(lower_case, tuple(tokens))
    library.model.max_input_chars_per_word = longest
    *ours, theirs = (encoded(path, texts + pieces)[0] for path in paths_of(library))
    assert ours == [theirs] * 2


@cache
def with_added_words(lower_case):
    library = Tokenizer.from_str(library_tokenizer(lower_case).to_str())
    library.add_tokens(["茶园", "Linux内核", "é b", "。。", AddedToken("AB", normalized=False)])
    return paths_of(library)


@pytest.mark.parametrize("lower_case", [True, False])
@given(st.lists(mixed_text | st.sampled_from(["茶园", "茶 园", "LINUX内核", "é b", "AB", "。。"])))
def test_added_words_are_found_by_the_fast_path_as_the_library_finds_them(lower_case, parts):
    texts = ["".join(parts), *parts]
    *ours, (ids, positions) = (encoded(path, texts) for path in with_added_words(lower_case))
    begins = np.array(
        [n >= len(VOCABULARY) or VOCABULARY[n][:2] != "##" for e in ids for n in e], bool
    )
    for its_ids, its_positions in ours:
        assert its_ids == ids
        assert np.array_equal(np.compress(begins, its_positions), np.compress(begins, positions))


def test_an_unusual_tokenizer_json_is_left_to_the_library(tmp_path):
    library = Tokenizer.from_str(library_tokenizer().to_str())
    library.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.BertNormalizer()])
    library.add_tokens(["茶园"])
    library.save(str(tmp_path / "tokenizer.json"))
    texts = [*SAMPLE_TEXTS, "", "ＬＩＮＵＸ"]
    result = Encoder(load_tokenizer(tmp_path), Segmenter()).encode(paragraphs_of(texts))
    assert result.ids.tolist() == library_ids(texts, library)
    assert len(VOCABULARY) in result.ids
    article_lengths = np.diff(result.sentence_offsets[result.article_offsets])
    assert article_lengths.tolist() == [len(library_ids([text], library)) for text in texts]


def test_compat_tokenizes_each_jieba_word_apart():
    assert spelled("ａｂ", segment=True) == "ａ ##ｂ"
    assert spelled("ａｂ", segment=True, compat="bert4keras") == "ａ ｂ"


def test_compat_follows_bert4keras_where_it_differs_from_the_library():
    assert spelled("ΟΣ", compat="bert4keras") == "ο ##ς"
    assert spelled("a\ue000b", compat="bert4keras") == "[UNK]"
    assert UNK not in tokens(["a" * 200], compat="bert4keras").ids
