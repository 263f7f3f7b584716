from itertools import groupby

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from corpusmill.arrays import offsets_of
from corpusmill.records.dense import pack_densely
from corpusmill.records.features import NEXT_SENTENCE_LABELS, TOKEN_IDS
from corpusmill.records.packers import Filler
from corpusmill.steps.pairs import Pairer
from corpusmill.tokens.encoder import Tokens
from tests.corpora import CLS, PAD, SEP

FIRST = 1000
# Each article's sentences' lengths.
shapes = st.lists(st.lists(st.integers(0, 14), max_size=6), max_size=12)


def numbered(tokenizer, articles):
    """Tokens whose ids count up from FIRST, in words of two."""
    sentences = offsets_of([size for article in articles for size in article])
    places, bounds = np.arange(sentences[-1]), offsets_of([*map(len, articles)])
    ids = (places + FIRST).astype(np.int32)
    return Tokens(tokenizer, ids, places % 2 == 0, sentences, bounds, np.array([0, len(articles)]))


def pieces_of(row):
    return [[*(n - FIRST for n in run)] for is_text, run in groupby(row, FIRST.__le__) if is_text]


@given(shapes, st.integers(4, 40))
@example([[3, 3], [4]], 6)  # a record fills to the last place while the first article waits
def test_dense_records_keep_every_token_and_cut_only_between_sentences(tokenizer, articles, length):
    tokens = numbered(tokenizer, articles)
    (records,) = pack_densely(tokens, length)
    ends, seen = tokens.sentence_offsets[tokens.article_offsets], []
    for ids, segments in zip(*(each.tolist() for each in records.features.values()), strict=True):
        pieces = pieces_of(ids)
        expected = [(CLS, 1)] + [
            (each, number)
            for number, piece in enumerate(pieces, 1)
            for each in [*(n + FIRST for n in piece), SEP]
        ]
        assert [*zip(ids, segments, strict=True)] == expected + [(PAD, 0)] * (
            length - len(expected)
        )
        for piece in pieces:
            assert piece == [*range(piece[0], piece[-1] + 1)]
            assert len(set(ends.searchsorted(piece, "right"))) == 1
            after = tokens.sentence_offsets.searchsorted(piece[0])
            sentence = np.diff(tokens.sentence_offsets)[after - 1]
            assert tokens.sentence_offsets[after] == piece[0] or sentence > length - 2
            seen += piece
    assert sorted(seen) == [*range(len(tokens.ids))]


@pytest.mark.parametrize("sentences", [range(1, 40), range(9, 12), range(30, 60)])
def test_dense_records_are_nearly_full_whatever_the_articles_length(tokenizer, sentences):
    rng = np.random.default_rng(0)
    articles = [rng.integers(5, 55, rng.choice(sentences)).tolist() for _ in range(600)]
    (records,) = pack_densely(numbered(tokenizer, articles), 512)
    assert records.counts()["padding"] < 0.01 * records.roles.size


@given(st.lists(shapes, min_size=1, max_size=3), st.integers(4, 12))
def test_a_stream_fills_every_record_but_the_last(tokenizer, batches, length):
    filler, rows, stream, padding = Filler(tokenizer, length), [], [], 0
    for index, articles in enumerate(batches):
        filler.add(numbered(tokenizer, articles))
        (records,) = filler.take(last=index == len(batches) - 1)
        rows += records.features[TOKEN_IDS].tolist()
        padding += records.counts()["padding"]
        for start, size in zip(offsets_of([*map(sum, articles)]), map(sum, articles), strict=False):
            stream += [*range(FIRST + start, FIRST + start + size), SEP] * bool(size)
    stream, size = stream[:-1], length - 2
    expected = [[CLS, *stream[n : n + size], SEP] for n in range(0, len(stream), size)]
    assert rows == [row + [PAD] * (length - len(row)) for row in expected]
    assert padding == -len(stream) % size


@pytest.mark.parametrize("kind", ["nsp", "sop"])
@given(articles=shapes, length=st.integers(5, 30))
def test_pairs_keep_every_token_and_their_labels_are_true(tokenizer, kind, articles, length):
    tokens = numbered(tokenizer, articles)
    (records,) = Pairer(tokens, length).records(kind, "key")
    ends, seen = tokens.sentence_offsets[tokens.article_offsets], []
    for ids, types, (label,) in zip(
        *(each.tolist() for each in records.features.values()), strict=True
    ):
        first, second = [*pieces_of(ids), []][:2]
        ones = [1] * (len(second) + 1) * bool(second)
        assert types == ([0] * (len(first) + 2) + ones + [0] * length)[:length]
        seen += first + second
        if kind == "sop" and label:
            first, second, label = second, first, 0
        follows = first + second == [*range(first[0], first[0] + len(first + second))]
        in_one_article = len(set(ends.searchsorted(first + second, "right"))) == 1
        assert (follows and in_one_article) == (not label)
    assert sorted(seen) == [*range(len(tokens.ids))]


@pytest.mark.parametrize("kind", ["nsp", "sop"])
@pytest.mark.parametrize("shape", [(3000, 6), (1, 18_000)])
def test_half_of_the_pairs_are_negative_and_each_key_has_its_own(tokenizer, kind, shape):
    articles = np.random.default_rng(0).integers(5, 40, shape).tolist()
    pairer = Pairer(numbered(tokenizer, articles), 128)
    one, other = (next(pairer.records(kind, key)).features[NEXT_SENTENCE_LABELS] for key in "ab")
    assert one.mean() == pytest.approx(0.5, abs=0.03)
    assert (one != other).mean() == pytest.approx(0.5, abs=0.06)
