"""The kernels for byte-level BPE, judged by the `tokenizers` library."""

import json
import random
import sys
import unicodedata
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from corpusmill.arrays import text_of
from corpusmill.articles import Articles
from corpusmill.tokens.bpe import TEXT, Pieces
from corpusmill.tokens.bpe.nfc import Composer
from corpusmill.tokens.bpe.path import BpePath, Splitter
from corpusmill.tokens.bpe.spelling import byte_tokens
from corpusmill.tokens.bpe.support import DIGIT, SPLIT_RULES, obstacle
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.library_call import LibraryCall
from corpusmill.tokens.loading import load_tokenizer
from tests.corpora import SAMPLE_TEXTS
from tests.corpusmill.stages import paragraphs_of
from tests.decoders import END, awkward_texts, ids_of_each, saved, small_bpe, splitting_by

DEEPSEEK = [rule for name, rule in SPLIT_RULES.items() if name.startswith("DeepSeek")]


def whole(texts):
    articles = Articles.from_texts(texts)
    return articles.codes, Pieces(articles.offsets, np.full(len(texts), TEXT, np.int32))


def assert_split_alike(rule, library, texts):
    codes, pieces = whole(texts)
    ours = Articles(codes, Splitter([rule]).split(codes, pieces).offsets).texts()
    assert ours == [piece for text in texts for piece, _ in library.pre_tokenize_str(text)]


@pytest.mark.parametrize("rule", SPLIT_RULES.values(), ids=SPLIT_RULES)
def test_a_split_rule_cuts_all_short_strings_and_many_long_ones_as_the_library_does(rule):
    kinds = "'slA的1/ \t\n\u0301\0"  # a character of each kind that some rule tells apart
    texts = ["".join(each) for size in range(1, 5) for each in product(kinds, repeat=size)]
    rng = random.Random(0)
    texts += ["".join(rng.choices(kinds + "\rSrevmdtǅʰ😀あ", k=30)) for _ in range(1000)]
    texts += [f"'{chr(code)}" for code in range(0x2200) if chr(code).isalpha()]  # case folding
    assert_split_alike(rule, pre_tokenizers.Split(Regex(rule), "isolated"), texts)


@pytest.mark.parametrize(
    ("rule", "library"),
    [
        (DIGIT, pre_tokenizers.Digits(individual_digits=True)),
        (DIGIT + "+", pre_tokenizers.Digits()),
        (SPLIT_RULES["Qwen2"], pre_tokenizers.Split(Regex(SPLIT_RULES["Qwen2"]), "isolated")),
    ],
)
def test_characters_are_classed_as_the_library_classes_them(rule, library):
    codes = [*range(0xD800), *range(0xE000, 0x20000), sys.maxunicode]
    assert_split_alike(rule, library, ["".join(map(chr, codes))])


def test_every_character_is_composed_as_the_library_composes_it():
    characters = [chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    texts = [unicodedata.normalize("NFD", each) for each in characters]
    texts = [a for a, b in zip(texts, characters, strict=True) if a != b]
    marks = [each for each in characters if unicodedata.category(each)[0] == "M"]
    texts += ["".join(characters), *(f"é{mark}a{mark}\u0323" for mark in marks)]
    codes, pieces, _ = Composer().compose(*whole(texts))
    assert Articles(codes, pieces.offsets).texts() == [*map(normalizers.NFC().normalize_str, texts)]


@cache
def both_paths(kind):
    library = small_bpe(END, "<s>")
    if kind == "qwen":
        library.normalizer = normalizers.NFC()
        library.pre_tokenizer = splitting_by(SPLIT_RULES["Qwen2"])
    if kind == "deepseek":
        library.pre_tokenizer = splitting_by(*DEEPSEEK)
        library.add_tokens([AddedToken(t, normalized=False) for t in ("<think>", "s>", "哈哈")])
    if kind == "neox":
        library.normalizer = normalizers.NFC()
        library.add_tokens([" " * 4, " " * 6, "e\u0301", AddedToken("\u0323a", normalized=False)])
    if kind == "starcoder":
        steps = [pre_tokenizers.Digits(individual_digits=True), library.pre_tokenizer]
        library.pre_tokenizer = pre_tokenizers.Sequence(steps)
    if kind == "llama":  # some tokens can then be reached only as whole pieces
        library.pre_tokenizer = splitting_by(SPLIT_RULES["Llama 3"])
        document = json.loads(library.to_str())
        del document["model"]["merges"][::3]
        document["model"]["ignore_merges"] = True
        library = Tokenizer.from_str(json.dumps(document))
    if kind == "unsplit":
        library.pre_tokenizer = splitting_by()
    return paths_of(library)


def paths_of(library):
    document = json.loads(library.to_str())
    assert obstacle(document) is None
    library.encode_special_tokens = True
    return BpePath(document), LibraryCall(library)


def assert_same(paths, texts):
    articles = Articles.from_texts(texts)
    ours, theirs = (path(articles.codes, articles.offsets) for path in paths)
    assert ours[0].tolist() == theirs[0].tolist()
    assert ours[1].tolist() == theirs[1].tolist()


@pytest.mark.parametrize(
    "kind", ["gpt2", "qwen", "deepseek", "neox", "starcoder", "llama", "unsplit"]
)
@settings(max_examples=80)
@given(texts=awkward_texts)
def test_ids_and_positions_are_the_librarys(kind, texts):
    assert_same(both_paths(kind), [*texts, SAMPLE_TEXTS[len(texts)]])


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_merges_in_any_order_and_across_torn_characters_give_the_librarys_ids(seed):
    rng, spelling = random.Random(seed), byte_tokens()
    texts = ["".join(rng.choices("aab的哈é😀", k=rng.randint(1, 40))) for _ in range(20)]
    vocab, merges = {token: n for n, token in enumerate(spelling)}, []
    parts = [spelling[byte] for byte in "".join(texts).encode()]
    for _ in range(60):
        at = rng.randrange(len(parts) - 1)
        merges.append((parts[at], parts[at + 1]))
        parts[at : at + 2] = ["".join(merges[-1])]
        vocab.setdefault(parts[at], len(vocab))
    merges += [pair for pair in pairwise(parts) if "".join(pair) in vocab]
    if seed % 2:
        rng.shuffle(merges)
    library = Tokenizer(models.BPE(vocab, [*dict.fromkeys(merges)]))
    library.pre_tokenizer = splitting_by()
    assert_same(paths_of(library), texts * 2)


@cache
def lacking_bytes():
    library = small_bpe(END, alphabet=False)
    return paths_of(library)[0], library


@settings(max_examples=80)
@given(awkward_texts)
def test_bytes_that_have_no_token_are_dropped_as_the_library_drops_them_and_counted(texts):
    (path, library), articles = lacking_bytes(), Articles.from_texts(texts)
    ids, positions = path(articles.codes, articles.offsets)
    expected = ids_of_each(library, articles.texts())
    assert ids.tolist() == [each for own in expected for each in own]
    assert np.diff(positions.searchsorted(articles.offsets)).tolist() == [*map(len, expected)]
    kept = sum(len(library.id_to_token(each)) for each in ids.tolist())
    assert path.bytes_dropped == len(text_of(articles.codes).encode()) - kept


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"pre_tokenizer": splitting_by(r"\p{L}{1,4}|\d+(?=\d)|\s")}, "split rule"),
        ({"pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=True)}, "split rule"),
        ({"pre_tokenizer": pre_tokenizers.Metaspace()}, "not a plain byte-level"),
        ({"normalizer": normalizers.NFKC()}, "normalizer"),
    ],
)
def test_any_other_tokenizer_gets_the_librarys_ids_from_the_library(tmp_path, change, reason):
    library = small_bpe(END)
    for name, value in change.items():
        setattr(library, name, value)
    tokenizer = load_tokenizer(saved(tmp_path, library))
    assert reason in tokenizer.slow_because
    ids = Encoder(tokenizer).encode(paragraphs_of(SAMPLE_TEXTS)).ids
    assert ids.tolist() == [each for own in ids_of_each(library, SAMPLE_TEXTS) for each in own]
