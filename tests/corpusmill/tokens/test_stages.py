"""Normalizers, spacing and the models that came from SentencePiece, as a tokenizer.json has them.

The `tokenizers` library is the judge.
"""

import json
import random
import unicodedata
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers
from tokenizers.normalizers import NFKD, Lowercase, Prepend, Replace, Strip, StripAccents
from tokenizers.pre_tokenizers import Metaspace, WhitespaceSplit

from corpusmill.arrays import text_of
from corpusmill.articles import Articles
from corpusmill.tokens.fast import normalizing
from corpusmill.tokens.fast.normalizing import NORMALIZERS, Normalize
from corpusmill.tokens.fast.pieces import Pieces
from corpusmill.tokens.formats.sentencepiece import SentencePieceModel
from corpusmill.tokens.options import TokenizerOptions
from tests.corpora import SAMPLE_TEXTS
from tests.corpusmill.tokens.paths import assert_same, paths_of
from tests.decoders import awkward_texts
from tests.sentencepieces import trained


def converted(kind):
    document = SentencePieceModel(trained(kind)).document("test", {}, TokenizerOptions())
    return Tokenizer.from_str(json.dumps(document))


def normalizer_of(kind):
    if kind == "Precompiled":
        return converted("unigram").normalizer[0]
    return getattr(normalizers, kind)()


def stage_of(library):
    return Normalize(json.loads(library.__getstate__()))


def whole(texts):
    articles = Articles.from_texts(texts)
    return Pieces.of(articles.codes, articles.offsets)


@pytest.mark.parametrize("kind", NORMALIZERS)
def test_every_character_is_normalized_as_the_library_does(kind):
    characters = [chr(code) for code in range(0x3400) if code] + [*map(chr, range(0xF900, 0x11000))]
    characters += [chr(code) for code in range(0x11000, 0x30000, 1 if kind == "NFC" else 23)]
    texts = [unicodedata.normalize("NFD", each) for each in characters]
    texts = [a for a, b in zip(texts, characters, strict=True) if a != b]
    marks = [each for each in characters if unicodedata.category(each) in ("Mn", "Mc", "Cf", "Lm")]
    texts += ["".join(characters), *(f"é{m}a{m}\u0323 ｶ{m} {m}e\u0301" for m in marks)]
    library = normalizer_of(kind)
    new = stage_of(library)(whole(texts))
    assert Articles(new.codes, new.offsets).texts() == [*map(library.normalize_str, texts)]


@pytest.mark.parametrize("kind", ["NFC", "NFKD", "BertNormalizer", "Precompiled"])
def test_endless_marks_are_sorted_and_composed_as_the_library_does(kind, monkeypatch):
    monkeypatch.setattr(normalizing, "_LONGEST_TRACED", 40)
    monkeypatch.setattr(normalizing, "_LONGEST_MARKED", 150)
    library, rng = normalizer_of(kind), random.Random(0)
    stage, marks = stage_of(library), "\u0316\u0301\u0323\u0302\u0344\u0f73\U0001d165\u1161\u200b"
    for _ in range(60):
        runs = ("".join(rng.choices(rng.sample(marks, 2), k=rng.randrange(200))) for _ in range(4))
        text = "".join(rng.choice(["a", "\u1100", "ê", ""]) + run for run in runs)
        windows = stage.in_windows(whole([text]).windows(50))
        assert "".join(text_of(each.codes) for each in windows) == library.normalize_str(text)


@cache
def paths(kind):
    library, by_map = converted("unigram"), normalizer_of("Precompiled")
    by_words = pre_tokenizers.Sequence([WhitespaceSplit(), Metaspace()])
    quotes = [Replace("``", '"'), Replace("aa", "b")]
    model, steps, splitter = {
        "xlm-r": ("unigram", [by_map], by_words),
        "t5": ("unigram", [by_map, Strip(left=False), Replace(Regex(" {2,}"), "▁")], Metaspace()),
        "albert": ("unigram", [*quotes, NFKD(), StripAccents(), Lowercase(), Strip()], by_words),
        "unigram with bytes": ("unigram with bytes", [], Metaspace(prepend_scheme="never")),
        "llama": ("llama", [Prepend("▁"), Replace(" ", "▁")], None),
        "mistral": ("llama", [], Metaspace(prepend_scheme="first", split=False)),
        "gemma": ("llama", [Replace(" ", "▁")], pre_tokenizers.Split(" ", "merged_with_previous")),
        "bpe with no bytes": ("bpe", [normalizers.NFKC()], Metaspace()),
    }[kind]
    library = converted(model)
    library.normalizer, library.pre_tokenizer = normalizers.Sequence(steps), splitter
    library.add_tokens(
        [AddedToken("<think>", normalized=False), AddedToken("0 7", normalized=False)]
    )
    library.add_tokens(["it's"])
    return paths_of(library)


@pytest.mark.parametrize(
    "kind",
    [
        "xlm-r",
        "t5",
        "albert",
        "unigram with bytes",
        "llama",
        "mistral",
        "gemma",
        "bpe with no bytes",
    ],
)
@settings(max_examples=50)
@given(texts=awkward_texts)
def test_ids_and_positions_are_the_librarys(kind, texts):
    texts = [*texts, SAMPLE_TEXTS[len(texts)]]
    # If its map removes a text's first character, the library puts all that follows one too early.
    is_shifted = kind in ("xlm-r", "t5") and any(map(_has_removed, texts))
    assert_same(paths(kind), texts, same_positions=not is_shifted)


def _has_removed(text):
    normalize = _character_map().normalize_str
    return any(not normalize(each) for each in {*text})


@cache
def _character_map():
    return normalizer_of("Precompiled")


def test_a_removed_first_character_moves_no_word():
    text = whole(["\x01the Linux"])
    (found,) = paths("xlm-r")[0](text.codes, text.offsets, placed=True)
    assert np.unique(found.positions).tolist() == [1, 5]
