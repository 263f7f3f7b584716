from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.records.features import TOKEN_IDS
from corpusmill.records.packing import NOT_TEXT, pack
from corpusmill.tokens.encoder import Encoder
from corpusmill.words.segmenter import Segmenter
from tests.corpora import CLS, PAD, SEP, VOCABULARY, mixed_texts
from tests.corpusmill.stages import paragraphs_of


@pytest.fixture(scope="module")
def encode(tokenizer):
    encoder = Encoder(tokenizer, Segmenter())
    return lambda texts, size=10: encoder.encode(paragraphs_of(texts, size))


def rows(tokens, length, truncates=False):
    batches = pack(tokens, length, length - 2, truncates=truncates)
    return [row for batch in batches for row in batch.features[TOKEN_IDS].tolist()]


def spelled(tokens, length, truncates=False):
    names = {CLS: "<", SEP: "|", PAD: "_"}
    return [
        "".join(names.get(each, VOCABULARY[each]) for each in row)
        for row in rows(tokens, length, truncates)
    ]


def test_articles_in_one_record_have_one_sep_between_them(encode):
    assert spelled(encode(["一。二。", "\u200b", "三", "四五。"]), 9) == [
        "<一。二。|三|_",
        "<四五。|____",
    ]


def test_a_record_never_spans_two_paragraphs(encode):
    assert spelled(encode(["一", "二", "三"], size=2), 8) == ["<一|二|___", "<三|_____"]


def test_a_sentence_longer_than_a_record_continues_in_the_next_between_words(encode):
    tokens = encode(["一。太阳和月球的引力。二。"])
    assert spelled(tokens, 6) == ["<一。|__", "<太阳和|_", "<月球的|_", "<引力。|_", "<二。|__"]


def test_compat_truncates_joins_articles_and_keeps_an_empty_paragraph(encode):
    tokens = encode(["太阳和月球的引力。", "", "一。", "二。", "", ""], size=2)
    assert spelled(tokens, 6, truncates=True) == ["<太阳和月|", "<一。二。|", "<|____"]


def plain_rule(tokens, length):
    capacity, records = length - 2, []
    for first, stop in pairwise(tokens.paragraph_offsets):
        record = []
        for low, high in pairwise(tokens.article_offsets[first : stop + 1]):
            gap = [SEP] if record else []
            for start, end in pairwise(tokens.sentence_offsets[low : high + 1]):
                if start < end and record and len(record + gap) + end - start > capacity:
                    records, record, gap = [*records, record], [], []
                while end - start > capacity:
                    limit = start + capacity
                    words = [n for n in range(start + 1, limit + 1) if tokens.word_starts[n]]
                    cut = max(words, default=limit)
                    records, start = [*records, tokens.ids[start:cut].tolist()], cut
                if start < end:
                    record, gap = record + gap + tokens.ids[start:end].tolist(), []
        records += [record] if record else []
    return [[CLS, *record, SEP] + [PAD] * (capacity - len(record)) for record in records]


@given(mixed_texts, st.integers(3, 40), st.integers(1, 4))
def test_the_kernel_follows_the_plain_rule_and_loses_no_token(encode, texts, length, size):
    tokens = encode(texts, size)
    assert rows(tokens, length) == plain_rule(tokens, length)
    (records,) = pack(tokens, length, length - 2, truncates=False)
    assert np.array_equal(records.features[TOKEN_IDS][records.roles != NOT_TEXT], tokens.ids)


def test_many_long_and_nearly_empty_records_come_in_several_batches(encode):
    tokens = encode(list("一二三四五"), size=1)
    batches = list(pack(tokens, 1 << 20, 100, truncates=False))
    assert [len(batch) for batch in batches] == [2, 2, 1]
    assert [row[1] for batch in batches for row in batch.features[TOKEN_IDS]] == [*tokens.ids]
