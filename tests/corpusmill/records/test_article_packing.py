from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.arrays import offsets_of
from corpusmill.records.features import LENGTH, SEGMENT_IDS, TOKEN_IDS
from corpusmill.records.packers import ArticlePacker
from corpusmill.tokens.encoder import Tokens
from tests.corpora import CLS, SEP

FIRST_ID = 1000  # the text counts up from here, so that each token is unique

_articles = st.lists(st.lists(st.integers(0, 30), max_size=5), max_size=12)  # of sentence lengths


def packed(tokenizer, batches, length, packing):
    """The framed articles, and each record's ids and segments, without padding."""
    packer, articles, records, first = ArticlePacker(tokenizer, length, packing), [], [], FIRST_ID
    for number, batch in enumerate(batches, 1):
        sentences = offsets_of([size for article in batch for size in article])
        ids = np.arange(first, first + sentences[-1], dtype=np.int32)
        for size in filter(None, map(sum, batch)):
            articles.append([*tokenizer.start_ids, *range(first, first + size), SEP])
            first += size
        paragraphs = np.append(np.arange(0, len(batch), 10), len(batch))
        offsets = sentences, offsets_of([*map(len, batch)]), paragraphs
        packer.add(Tokens(tokenizer, ids, np.ones(len(ids), bool), *offsets))
        for part in packer.take(last=number == len(batches)):
            features = part.features
            assert part.counts()["special_tokens"] == np.isin(features[TOKEN_IDS], [CLS, SEP]).sum()
            for row, (size,) in enumerate(features[LENGTH]):
                segments = features.get(SEGMENT_IDS, features[TOKEN_IDS] * 0)[row]
                assert size
                assert (features[TOKEN_IDS][row, size:] == tokenizer.special_ids.pad).all()
                assert not segments[size:].any()
                records.append((features[TOKEN_IDS][row, :size].tolist(), segments[:size].tolist()))
    return articles, records


@settings(max_examples=100)
@given(
    st.lists(_articles, min_size=1, max_size=4), st.integers(4, 40), st.sampled_from([[], [CLS]])
)
def test_every_packer_keeps_each_framed_article_and_adds_nothing(tokenizer, batches, length, start):
    tokenizer = replace(tokenizer, start_ids=start)
    articles, stream = packed(tokenizer, batches, length, "stream")
    expected = [each for article in articles for each in article]
    assert [each for ids, _ in stream for each in ids] == expected
    assert {len(ids) for ids, _ in stream[:-1]} <= {length}

    _, greedy = packed(tokenizer, batches, length, "greedy")
    assert [each for ids, _ in greedy for each in ids] == expected
    assert not any(ids[0] == SEP or ids[-1] == CLS for ids, _ in greedy)

    _, singly = packed(tokenizer, batches, length, "none")
    parts = [each[at : at + length] for each in articles for at in range(0, len(each), length)]
    assert [ids for ids, _ in singly] == parts

    _, dense = packed(tokenizer, batches, length, "dense")
    segments = [
        [token for token, _ in run]
        for ids, numbers in dense
        for _, run in groupby(zip(ids, numbers, strict=True), lambda pair: pair[1])
    ]
    assert not any(SEP in each[:-1] or CLS in each[1:] for each in segments)
    segments.sort(key=max)  # one of special tokens alone would be out of place
    assert [each for segment in segments for each in segment] == expected


@pytest.mark.parametrize("length", [512, 4096, 32768])
@pytest.mark.parametrize(
    "shape",
    [
        lambda rng, _: rng.integers(5, 60, int(rng.lognormal(1.5, 1.2)) + 1).tolist(),
        lambda _, length: [length * 6 // 10],  # one sentence, of which no two fit a record
        lambda _, length: [length // 200] * 66,
    ],
    ids=["varied", "unbroken", "alike"],
)
def test_dense_records_pad_under_a_hundredth_however_the_batches_fall(tokenizer, length, shape):
    rng = np.random.default_rng(0)
    batches, tokens = [], 0
    while tokens < 6 * length:
        batches.append([shape(rng, length) for _ in range(7)])
        tokens += sum(map(sum, batches[-1]))
    _, records = packed(tokenizer, batches, length, "dense")
    assert min(len(ids) for ids, _ in records[:-1]) > 0.99 * length
