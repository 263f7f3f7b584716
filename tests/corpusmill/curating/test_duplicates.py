import hashlib
import random
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill import spill
from corpusmill.articles import Articles, Origins
from corpusmill.curating import candidates, duplicates
from corpusmill.curating.duplicates import Search, Signed
from corpusmill.curating.signatures import BINS, DedupPolicy, similarities
from corpusmill.errors import CorpusmillError
from tests.similarity import edited, jaccard, ngrams, random_text, template_pages


def signed(texts, *policy):
    origins = Origins(np.zeros(len(texts), np.int64), np.arange(len(texts)))
    articles = Articles.from_texts(texts)
    return DedupPolicy(*policy).sign(Articles(articles.codes, articles.offsets, origins))


def copies(units, *policy):
    """From the (unit, index) of each copy to that of its original."""
    with tempfile.TemporaryDirectory() as folder:
        search = Search(Path(folder), DedupPolicy(*policy), own=0)
        blocks = [
            search.add(Signed(n, 0, signed(texts, *policy), 0))
            for n, texts in enumerate(units)
            if texts
        ]
        run_rounds(search, blocks[::-1])
        return {
            (unit, index): (original[1], original[3])
            for unit in range(len(units))
            for found in search.findings(unit)
            for index, original in zip(
                found.indexes.tolist(), found.originals.tolist(), strict=True
            )
        }


def similarity(one, other):
    return jaccard(ngrams(one), ngrams(other))


@pytest.fixture(scope="module")
def pairs():
    """Random texts, and copies with ever more edits."""
    rng = random.Random(0)
    originals = [random_text(400, rng) for _ in range(2000)]
    others = [edited(text, n % 50, rng) for n, text in enumerate(originals)]
    return originals, others, np.array([*map(similarity, originals, others)])


@pytest.mark.parametrize("mode", ["exact", "near"])
@settings(max_examples=60)
@given(units=st.lists(st.lists(st.sampled_from(["a", "b", "渡船六点开出", "夜市开了吗"]))))
def test_the_first_of_equal_articles_stays_and_is_named_as_the_original(mode, units):
    texts = {(unit, n): text for unit, each in enumerate(units) for n, text in enumerate(each)}
    firsts = {text: place for place, text in reversed(texts.items())}
    assert copies(units, mode) == {
        p: firsts[text] for p, text in texts.items() if firsts[text] != p
    }


@pytest.mark.parametrize(("length", "deviation"), [(40, 0.015), (400, 0.02), (4000, 0.025)])
def test_the_bins_estimate_the_jaccard_similarity_without_bias(length, deviation):
    rng = random.Random(0)
    originals = [random_text(length, rng) for _ in range(300)]
    others = [edited(text, rng.randrange(length // 12), rng) for text in originals]
    bins = (signed(texts, "near")[:, BINS].copy() for texts in (originals, others))
    errors = similarities(*bins) - [*map(similarity, originals, others)]
    assert abs(errors.mean()) < 0.004
    assert errors.std() < deviation


@pytest.mark.parametrize("threshold", [0.5, 0.6, 0.8, 0.9])
def test_near_copies_above_the_threshold_go_and_those_below_stay(pairs, threshold):
    *sides, true = pairs
    found = copies(sides, "near", threshold)
    assert all(place == (1, original[1]) and not original[0] for place, original in found.items())
    is_found = np.isin(np.arange(len(true)), [index for _, index in found])
    assert is_found[true >= threshold + (1 - threshold) / 2].mean() >= 0.99
    assert not is_found[true <= threshold - 0.08].any()


@pytest.mark.parametrize(("count", "shared", "own"), [(10_000, 500, 112), (1000, 5000, 1120)])
def test_pages_of_one_template_stay_and_the_copies_among_them_go(count, shared, own):
    """The edits are all in a page's own text, which is what tells it from the others."""
    rng = random.Random(1)
    pages = template_pages(count, shared, own, rng)
    assert {round(similarity(*rng.sample(pages, 2)), 2) for _ in range(200)} == {0.69}
    originals = rng.sample(range(count), 1000)
    planted = [pages[n][:shared] + edited(pages[n][shared:], own // 18, rng) for n in originals]
    assert min(similarity(pages[n], c) for n, c in zip(originals, planted, strict=True)) >= 0.9
    found = copies([pages, planted], "near")
    assert not [place for place in found if place[0] == 0]
    assert sum(found.get((1, index)) == (0, n) for index, n in enumerate(originals)) >= 990


def test_copies_are_found_among_stubs_that_have_no_text_of_their_own():
    rng = random.Random(2)
    slots = [[random_text(40, rng) for _ in range(3)] for _ in range(12)]
    stubs = ["".join(map(rng.choice, slots)) for _ in range(5000)]
    planted = [edited(stub, 4, rng) for stub in stubs[:500]]
    assert min(map(similarity, stubs, planted)) >= 0.9
    assert sum(unit for unit, _ in copies([stubs, planted], "near")) >= 495


def test_an_exact_copy_goes_even_at_a_threshold_of_one_and_in_a_crowd():
    rng = random.Random(3)
    text = random_text(3000, rng)
    crowd = [edited(text, 1, rng) for _ in range(600)]
    assert {(1, n) for n in range(600)} <= copies([crowd, crowd], "near", 1).keys()


def test_what_is_found_depends_on_no_block_partition_or_file_size(monkeypatch):
    rng = random.Random(4)
    pages = template_pages(1500, 200, 26, rng)  # right at the threshold, where any change shows
    whole = {later: first for (_, later), (_, first) in copies([pages], "near").items()}
    assert 100 < len(whole) < 1499
    monkeypatch.setattr(candidates, "PARTITION_ROWS", 50)
    monkeypatch.setattr(duplicates, "PARTITION_ROWS", 2000)
    monkeypatch.setattr(duplicates, "_PAIRS_AT_ONCE", 100)
    monkeypatch.setattr(spill, "_FILE_BYTES", 20_000)
    cut = copies([pages[n : n + 100] for n in range(0, 1500, 100)], "near")
    assert {100 * a + b: 100 * c + d for (a, b), (c, d) in cut.items()} == whole


def test_a_key_that_every_article_has_is_not_held_whole(monkeypatch):
    monkeypatch.setattr(candidates, "PARTITION_ROWS", 500)
    sizes, nearest = [], candidates._nearest
    rng = np.random.default_rng(0)
    blocks = [np.c_[np.arange(500), rng.integers(1 << 62, size=(500, 2))] for _ in range(40)]
    nearest(blocks[0], np.ones(500, bool), 0, False)  # which hands the module's kernels to Numba
    monkeypatch.setattr(
        candidates, "_nearest", lambda r, *a: sizes.append(len(r)) or nearest(r, *a)
    )
    pairs = candidates.likeliest_pairs(enumerate(map(np.ndarray.tobytes, blocks)), 128)
    assert len([*chain.from_iterable(pairs)]) == 19_999
    assert max(sizes) < 2000


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(bytes(99))])
@pytest.mark.parametrize("folder", ["keys", "signatures"])
def test_a_lost_or_damaged_spill_is_an_error_and_not_a_missed_copy(tmp_path, folder, damage):
    search = Search(tmp_path, DedupPolicy("near"), own=0)
    block = search.add(Signed(0, 0, signed(["渡船六点开出"] * 2, "near"), 0))
    damage(*(tmp_path / folder).iterdir())
    with pytest.raises(CorpusmillError, match="cannot be read back"):
        run_rounds(search, [block])


@pytest.mark.parametrize(
    ("mode", "digest"), [("exact", "a31a7515215bfbe7"), ("near", "2dbb8646b80c3acb")]
)
def test_signatures_are_those_that_stored_datasets_have(mode, digest):
    """If this has to change, so does signatures.VERSION."""
    texts = ["短", " 渡船六点开出 ", "".join(map(chr, range(0x4E00, 0x5A00)))]
    assert hashlib.sha256(signed(texts, mode)).hexdigest()[:16] == digest


def run_rounds(search, blocks):
    results = [*blocks]
    for each in search.rounds:
        results = each.run_here(results)
    search.finish(results)
