from itertools import groupby, pairwise

import numpy as np
import pytest

from corpusmill.records.features import MASK_IDS, TOKEN_IDS
from corpusmill.records.masking import mask_whole_words
from corpusmill.records.options import MaskPolicy
from corpusmill.records.packing import IN_WORD, NOT_TEXT, WORD_START, pack
from corpusmill.tokens.encoder import Encoder
from corpusmill.words.segmenter import Segmenter
from tests.corpora import CLS, MASK, PAD, SEP, UNK, made_up_articles
from tests.corpusmill.stages import paragraphs_of


@pytest.fixture(scope="module")
def records(tokenizer):
    tokens = Encoder(tokenizer, Segmenter()).encode(paragraphs_of(made_up_articles(4000)))
    return next(pack(tokens, 256, 254, truncates=False))


def assert_share(hits, expected):
    """Within four standard errors."""
    assert abs(hits.mean() - expected) < 4 * np.sqrt(expected * (1 - expected) / hits.size)


def test_masks_cover_whole_words_and_no_special_token(records):
    result = mask_whole_words(records, MaskPolicy(), 1)
    masked = result.features[MASK_IDS] != 0
    inside = result.roles[:, 1:] == IN_WORD
    assert np.array_equal(masked[:, 1:][inside], masked[:, :-1][inside])
    assert masked[:, 1:][inside].any()
    assert not masked[np.isin(result.features[TOKEN_IDS], [CLS, SEP, PAD])].any()
    assert not masked[result.roles == NOT_TEXT].any()


@pytest.mark.parametrize("rate", [0.15, 0.4])
def test_rates_are_the_policys_and_80_10_10(records, rate):
    result = mask_whole_words(records, MaskPolicy(mask_rate=rate), 2)
    masked = result.features[MASK_IDS] != 0
    shown, original = result.features[MASK_IDS][masked] - 1, result.features[TOKEN_IDS][masked]
    assert_share(masked[result.roles == WORD_START], rate)
    assert_share(shown == MASK, 0.8)
    assert_share(shown == original, 0.1)
    random = shown[(shown != MASK) & (shown != original)]
    assert set(random) == set(records.tokenizer.ordinary_ids)


def test_every_record_has_a_mask_however_low_the_rate(records):
    result = mask_whole_words(records, MaskPolicy(mask_rate=1e-9), 3)
    masked_words = (result.features[MASK_IDS] != 0) & (result.roles == WORD_START)
    assert (masked_words.sum(axis=1) == 1).all()
    assert len(set(masked_words.argmax(axis=1))) > 100


def test_compat_may_mask_nothing_and_may_show_a_special_token(records):
    rare = mask_whole_words(records, MaskPolicy(mask_rate=1e-9, compat="bert4keras"), 4)
    assert not rare.features[MASK_IDS].any()
    usual = mask_whole_words(records, MaskPolicy(compat="bert4keras"), 4)
    assert {CLS + 1, UNK + 1} <= set(usual.features[MASK_IDS].flat)


def test_the_random_state_alone_decides_masks_and_order(records):
    one, again, other = (mask_whole_words(records, MaskPolicy(), n).features for n in (5, 5, 6))
    assert all(np.array_equal(one[name], again[name]) for name in one)
    assert not np.array_equal(one[TOKEN_IDS], other[TOKEN_IDS])
    assert sorted(one[TOKEN_IDS].tolist()) == sorted(records.features[TOKEN_IDS].tolist())


def masked_words(result):
    """For each word in order, whether it is masked, with None between articles."""
    masked, bounds = result.features[MASK_IDS] != 0, result.roles != IN_WORD
    inside = result.roles[:, 1:] == IN_WORD
    assert np.array_equal(masked[:, 1:][inside], masked[:, :-1][inside])
    return np.where(result.roles == NOT_TEXT, None, masked)[bounds].tolist()


def test_ngram_spans_are_one_to_four_words_and_keep_the_rate(records):
    words = masked_words(mask_whole_words(records, MaskPolicy(mask_unit="ngram"), 1))
    runs = [(value, len([*run])) for value, run in groupby(words)]
    spans = np.array(
        [size for (value, size), (after, _) in pairwise(runs) if value and after is False]
    )
    assert np.bincount(spans) / len(spans) == pytest.approx([0, 0.4, 0.3, 0.2, 0.1], abs=0.015)
    assert words.count(True) / (len(words) - words.count(None)) == pytest.approx(0.15, abs=0.004)


def test_with_tokens_as_units_a_words_tokens_are_masked_apart(records):
    result = mask_whole_words(records, MaskPolicy(mask_unit="token"), 1)
    masked, is_text = result.features[MASK_IDS] != 0, result.roles != NOT_TEXT
    assert_share(masked[is_text], 0.15)
    assert_share(masked[:, 1:][masked[:, :-1] & is_text[:, 1:]], 0.15)


def test_mask_split_sets_what_is_shown(records):
    features = mask_whole_words(records, MaskPolicy(mask_split="50, 50, 0"), 1).features
    shown, original = (features[name][features[MASK_IDS] != 0] for name in (MASK_IDS, TOKEN_IDS))
    assert ((shown - 1 == MASK) | (shown - 1 == original)).all()
    assert_share(shown - 1 == MASK, 0.5)


@pytest.mark.parametrize("unit", ["word", "ngram"])
@pytest.mark.parametrize("limit", [1, 20])
def test_max_predictions_keeps_whole_words_from_anywhere_in_the_record(records, unit, limit):
    result = mask_whole_words(records, MaskPolicy(mask_unit=unit, max_predictions=limit), 1)
    assert any(masked_words(result))
    masked = result.features[MASK_IDS] != 0
    assert (masked.sum(axis=1).min(), masked.sum(axis=1).max()) == (1, limit)
    rows, columns = np.nonzero(masked)
    assert (columns / result.used[rows]).mean() == pytest.approx(0.5, abs=0.02)
