"""The kernels for byte-level BPE, judged by the `tokenizers` library."""

import json
import random
import sys
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from corpusmill.arrays import text_of
from corpusmill.articles import Articles
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.fast import rare_parts
from corpusmill.tokens.fast.parts import NO_JOINTS, Cutter
from corpusmill.tokens.fast.pieces import Pieces
from corpusmill.tokens.fast.spelling import byte_tokens
from corpusmill.tokens.fast.splitting import Split
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.tokens.split_rules import DIGIT, SPLIT_RULES
from tests.corpora import SAMPLE_TEXTS
from tests.corpusmill.stages import paragraphs_of
from tests.corpusmill.tokens.paths import assert_same, encoded, paths_of
from tests.decoders import END, awkward_texts, ids_of_each, saved, small_bpe, splitting_by

DEEPSEEK = [rule for name, rule in SPLIT_RULES.items() if name.startswith("DeepSeek")]


def assert_split_alike(rule, library, texts):
    """By the stage, and by the pass that also cuts for the cache."""
    articles = Articles.from_texts(texts)
    text, cutter = (
        Pieces.of(articles.codes, articles.offsets),
        Cutter(rule, np.zeros(1, np.uint8), NO_JOINTS),
    )
    cutter.learn(np.union1d(text.codes, np.arange(128, dtype=np.uint32)), 0)
    starts = cutter.cut(text).starts.astype(np.int64)
    words, _, _ = cutter.words_in(
        text.codes, starts[:-1], starts[1:], np.ones(len(starts) - 1, bool)
    )
    expected = [piece for text in texts for piece, _ in library.pre_tokenize_str(text)]
    for offsets in Split(rule)(text).offsets, np.append(words, len(text)):
        assert Articles(text.codes, offsets).texts() == expected


@pytest.mark.parametrize("rule", SPLIT_RULES.values(), ids=SPLIT_RULES)
def test_a_split_rule_cuts_all_short_strings_and_many_long_ones_as_the_library_does(rule):
    kinds = "'slA的1/ \t\n\u0301\0"  # a character of each kind that some rule tells apart
    texts = ["".join(each) for size in range(1, 5) for each in product(kinds, repeat=size)]
    rng = random.Random(0)
    texts += ["".join(rng.choices(kinds + "\rSrevmdtǅʰ😀あ", k=30)) for _ in range(1000)]
    words = [
        "it",
        "It's",
        "HTTP",
        " ",
        "  ",
        "\n",
        "\r\n",
        "\t",
        "12",
        "(",
        "'",
        "/",
        "x" * 14,
        "\x7f",
    ]
    texts += ["".join(rng.choices(words, k=rng.randint(1, 80))) for _ in range(1000)]
    texts += [f"'{chr(code)}" for code in range(0x2200) if chr(code).isalpha()]  # case folding
    assert_split_alike(rule, pre_tokenizers.Split(Regex(rule), "isolated"), texts)


@pytest.mark.parametrize(
    ("rule", "library"),
    [
        (DIGIT, pre_tokenizers.Digits(individual_digits=True)),
        (DIGIT + "+", pre_tokenizers.Digits()),
        (SPLIT_RULES["qwen"], pre_tokenizers.Split(Regex(SPLIT_RULES["qwen"]), "isolated")),
    ],
)
def test_characters_are_classed_as_the_library_classes_them(rule, library):
    codes = [*range(0xD800), *range(0xE000, 0x20000), sys.maxunicode]
    assert_split_alike(rule, library, ["".join(map(chr, codes))])


@cache
def both_paths(kind):
    library = small_bpe(END, "<s>")
    if kind == "qwen":
        library.normalizer = normalizers.NFC()
        library.pre_tokenizer = splitting_by(SPLIT_RULES["qwen"])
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
        library.pre_tokenizer = splitting_by(SPLIT_RULES["llama3"])
        document = json.loads(library.to_str())
        del document["model"]["merges"][::3]
        document["model"]["ignore_merges"] = True
        library = Tokenizer.from_str(json.dumps(document))
    if kind == "removed":  # as the tokenizers that were converted from tiktoken's have it
        split = pre_tokenizers.Split(Regex(SPLIT_RULES["o200k"]), "removed", invert=True)
        library.pre_tokenizer = pre_tokenizers.Sequence([split, splitting_by()])
        library.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    if kind == "unsplit":
        library.pre_tokenizer = splitting_by()
    return paths_of(library)


@pytest.mark.parametrize(
    "kind", ["gpt2", "qwen", "deepseek", "neox", "starcoder", "llama", "removed", "unsplit"]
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
    paths = paths_of(library)
    assert_same(paths, texts)
    assert_same(paths, texts[::-1])  # from the cache


@cache
def lacking_bytes():
    library = small_bpe(END, alphabet=False)
    return paths_of(library)[:2], library


@settings(max_examples=80)
@given(awkward_texts)
def test_bytes_that_have_no_token_are_dropped_as_the_library_drops_them_and_counted(texts):
    (paths, library), articles = lacking_bytes(), Articles.from_texts(texts)
    expected = ids_of_each(library, articles.texts())
    kept = sum(len(library.id_to_token(each)) for own in expected for each in own)
    for path in paths:
        ids, positions = encoded(path, texts)
        assert ids == expected
        assert np.diff(np.searchsorted(positions, articles.offsets)).tolist() == [*map(len, ids)]
        parts = path(articles.codes, articles.offsets, placed=False)
        assert (
            sum(each.bytes_dropped for each in parts)
            == len(text_of(articles.codes).encode()) - kept
        )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"pre_tokenizer": splitting_by(r"\p{L}{1,4}|\d+(?=\d)|\s")}, "split rule"),
        ({"pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=True)}, "split rule"),
        ({"pre_tokenizer": pre_tokenizers.Metaspace()}, "unknown character"),
        ({"normalizer": normalizers.Replace(Regex(r"\s+"), " ")}, "normalizer"),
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


@pytest.mark.parametrize("kind", ["qwen", "llama"])
def test_what_the_caches_forget_changes_no_id(kind, monkeypatch):
    monkeypatch.setattr(rare_parts, "_MOST_NUMBERS", 50)
    rng, pieces = (
        random.Random(0),
        ["a", "the", " ", "  ", "\n", "0", "'s", "哈", "=" * 9, "Linux", "\0"],
    )
    for _ in range(20):
        assert_same(
            both_paths(kind), ["".join(rng.choices(pieces, k=n)) for n in (300, 1, 40, 300)]
        )
