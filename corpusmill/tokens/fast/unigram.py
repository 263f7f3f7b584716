"""A Unigram model: of all the ways to cut a word into tokens, it takes the likeliest.

Sums are made in the library's order and precision, so that even ties fall the same way.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, FloatArray, IdArray, IntArray, as_int
from corpusmill.articles import Articles
from corpusmill.hash_tables import EMPTY, ROOT, build_trie, child_of, likely_child_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.cache import Cache
from corpusmill.tokens.fast.characters import CODE_POINTS, Marks
from corpusmill.tokens.fast.joints import Joints, is_pair, joints_of_characters, last_gap
from corpusmill.tokens.fast.model import Ids, Spelled, Unknowns
from corpusmill.tokens.fast.parts import NO_JOINTS, Cutter
from corpusmill.tokens.fast.pieces import Pieces, Stage
from corpusmill.tokens.fast.spelling import fallback_ids
from corpusmill.vectors import LANES, lowest_bit, prefetch

_UNKNOWN_PENALTY = 10.0  # below the lowest score
_LARGEST_SUM = 100_000.0  # past which SentencePiece counts from zero again
_NO_CODE = 0x1FFFFF
_LONG = 0xFF  # in place of a token's size, if a byte cannot hold that
_LONGEST_REPEATING = 12  # the mean size of words that are worth caching, unlike Chinese sentences
_LONGEST_UNKNOWN_WORD = 1 << 17


class Lattice(NamedTuple):
    trie: IntArray
    scores: FloatArray  # by node, and minus infinity where no token ends
    ids: IdArray  # by node
    sizes: IdArray  # by id, in characters
    unknown_score: float
    is_single: bool  # whether sums have single precision, as SentencePiece's have


class UnigramTables(NamedTuple):
    lattice: Lattice
    joints: Joints
    unknowns: Unknowns


def unigram_tables(
    model: Mapping[str, Any], *, is_single: bool = False, is_silent: BoolArray | None = None
) -> UnigramTables:
    """From a tokenizer.json's model. No text gives a token that `is_silent`."""
    texts, its_scores = zip(*model["vocab"], strict=True)
    tokens = Articles.from_texts(texts)
    by_id = np.array(its_scores, np.float32 if is_single else np.float64)
    trie, nodes = build_trie(tokens.codes, tokens.offsets)
    scores, ids = np.full(len(trie), -np.inf), np.zeros(len(trie), np.int32)
    spoken = np.flatnonzero(tokens.lengths * (True if is_silent is None else ~is_silent))
    scores[nodes[spoken]], ids[nodes[spoken]] = by_id[spoken], spoken
    unknown_score = float(by_id[spoken].min() - _UNKNOWN_PENALTY)
    sizes = np.append(tokens.lengths, 1).astype(np.int32)
    by_text = {text: n for n, text in enumerate(texts)} if model["byte_fallback"] else {}
    return UnigramTables(
        Lattice(trie, scores, ids, sizes, unknown_score, is_single),
        joints_of_characters(tokens.codes, tokens.offsets),
        Unknowns(len(tokens), model["unk_id"] or 0, fallback_ids(by_text), are_fused=True),
    )


class Unigram(Stage[Ids]):
    """A sum's rounding depends on all of its word, so only whole words are cached."""

    def __init__(self, tables: UnigramTables) -> None:
        self._lattice, self._joints, self._unknowns = tables
        self._first_nodes = np.zeros(CODE_POINTS, np.int32)
        self._cutter, self._cache = Cutter(None, tables.joints.pairs, NO_JOINTS), Cache(self._spell)
        self._seen = Marks(self._learn)
        self._ring_size = 1 << int(self._lattice.sizes.max()).bit_length()
        self._sum = 0.0  # at the end of the last window, in which a word may go on

    def __call__(self, text: Pieces) -> Ids:
        self._seen.find(text.codes)
        repeats = len(text.codes) < _LONGEST_REPEATING * len(text.offsets)
        if repeats and text.opens and text.closes and not self._lattice.is_single:
            parts = self._cutter.cut(text)
            assert parts
            return self._cache(text.codes, parts)
        starts = text.offsets[:-1]
        found, total = self._cut(
            text.codes, starts, text.offsets[1:], 0.0 if text.opens else self._sum
        )
        self._sum = self._sum if text.closes else total
        return Ids(
            found.ids, found.bounds, lambda: starts.repeat(np.diff(found.bounds)) + found.places
        )

    def settled(self, text: Pieces) -> int:
        self._seen.find(text.codes)
        start, pairs = int(text.offsets[-2]), self._joints.pairs
        place = last_gap(pairs, self._cutter.masks, text.codes, start)
        # Unknown characters in a row are one word, which may be cut if they are spelled in bytes.
        if len(self._unknowns.byte_ids) and len(text) - place > _LONGEST_UNKNOWN_WORD:
            return last_gap(pairs, np.zeros_like(self._cutter.masks), text.codes, start)
        return place

    def _spell(self, codes: CodeArray, starts: IntArray, ends: IntArray, _: BoolArray) -> Spelled:
        return self._cut(codes, starts, ends, 0.0)[0]

    def _cut(
        self, codes: CodeArray, starts: IntArray, ends: IntArray, so_far: float
    ) -> tuple[Spelled, float]:
        ids, places = (np.empty((ends - starts).sum(), np.int32) for _ in range(2))
        sums, bounds = np.full(self._ring_size, -np.inf), np.empty(len(starts) + 1, np.int64)
        tables = *self._lattice, self._first_nodes, self._joints.pairs
        total = _likeliest(
            *tables,
            codes,
            starts,
            ends,
            so_far,
            sums,
            np.empty((3, LANES), np.int32),
            np.empty(len(ids), np.uint8),
            ids,
            places,
            bounds,
        )
        found = Spelled(ids[: bounds[-1]], places[: bounds[-1]], bounds)
        return self._unknowns.resolved(found, codes, starts), total

    def _learn(self, codes: CodeArray) -> int:
        _find_first_nodes(self._lattice.trie, codes, self._first_nodes)
        is_unknown = np.isinf(self._lattice.scores[self._first_nodes[codes]])
        self._cutter.learn(codes, self._joints.masks(codes, np.zeros_like(is_unknown), is_unknown))
        return 0


@kernel
def _find_first_nodes(trie: IntArray, codes: CodeArray, first_nodes: IdArray) -> None:
    for code in codes:
        first_nodes[code] = child_of(trie, ROOT, code)


@kernel
def _find_short_tokens(
    trie: IntArray,
    scores: FloatArray,
    first_nodes: IdArray,
    pairs: ByteArray,
    codes: CodeArray,
    start: int,
    end: int,
    nodes: IdArray,
) -> int:
    """Fills a row of `nodes` for one, two and three characters, from each of the next 64 places.

    Gives a bit for each place that has a node of three. Doing many at once overlaps the waits for
    memory, and leaves few branches to mispredict.
    """
    nowhere, going_on = child_of(trie, ROOT, _NO_CODE), 0
    for lane in range(min(LANES, end - start)):
        at = start + lane
        code, following = as_int(codes[np.uint64(at)]), as_int(codes[min(at + 1, end - 1)])
        nodes[0, np.uint64(lane)], nodes[1, np.uint64(lane)] = first_nodes[np.uint64(code)], nowhere
        going_on |= (is_pair(pairs, code, following) & (at + 1 < end)) << lane
    for depth in range(1, 3):
        lanes = going_on
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & lanes - 1
            code = as_int(codes[np.uint64(start + lane + depth)])
            node = likely_child_of(trie, as_int(nodes[depth - 1, np.uint64(lane)]), code)
            prefetch(trie, node)
            prefetch(scores, node)
        lanes, going_on = going_on, 0
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & lanes - 1
            at = start + lane + depth
            code, following = as_int(codes[np.uint64(at)]), as_int(codes[min(at + 1, end - 1)])
            node = child_of(trie, as_int(nodes[depth - 1, np.uint64(lane)]), code)
            nodes[depth, np.uint64(lane)] = node
            may_go_on = (depth == 2) | (is_pair(pairs, code, following) & (at + 1 < end))
            going_on |= (may_go_on & (trie[np.uint64(node)] != EMPTY)) << lane
    return going_on


@kernel
def _sum(best: float, score: float, is_single: bool) -> float:
    return np.float64(np.float32(best + score)) if is_single else best + score


@kernel
def _likeliest(
    trie: IntArray,
    scores: FloatArray,
    node_ids: IdArray,
    sizes: IdArray,
    unknown_score: float,
    is_single: bool,
    first_nodes: IdArray,
    pairs: ByteArray,
    codes: CodeArray,
    starts: IntArray,
    ends: IntArray,
    so_far: float,
    sums: FloatArray,
    nodes: IdArray,
    steps: ByteArray,
    ids: IdArray,
    places: IdArray,
    bounds: IntArray,
) -> float:
    """Gives the last stretch's sum. The first one's begins at `so_far`.

    `sums` is a ring, with the best sum up to each place ahead that ends in a token of three or more
    characters. Until a stretch is finished, `places` has the node of the best token that ends with
    each character, and `steps` its size. Of two that tie, the longer wins.
    """
    bounds[0] = count = longer = 0
    ring, best = len(sums) - 1, 0.0
    for stretch in range(len(starts)):
        first, end, best = starts[stretch], ends[stretch], 0.0 if stretch else so_far
        pair, pair_sum = ROOT, -np.inf  # the token of two characters that ends with this one
        for start in range(first, end):
            if is_single and abs(best) > _LARGEST_SUM:
                for each in range(len(sums)):
                    sums[each] = np.float32(sums[each] - best)
                pair_sum, best = _sum(pair_sum, -best, is_single), 0.0
            lane, at = np.uint64(start - first & LANES - 1), count + start - first
            if not lane:
                longer = _find_short_tokens(
                    trie, scores, first_nodes, pairs, codes, start, end, nodes
                )
            node, size = as_int(nodes[2, lane]), 3
            while longer >> as_int(lane) & 1 and trie[np.uint64(node)] != EMPTY:
                total = _sum(best, scores[np.uint64(node)], is_single)
                if total > sums[np.uint64(start + size & ring)]:
                    sums[np.uint64(start + size & ring)] = total
                    places[at + size - 1], steps[at + size - 1] = node, min(size, _LONG)
                if start + size == end:
                    break
                code = as_int(codes[np.uint64(start + size)])
                if not is_pair(pairs, as_int(codes[np.uint64(start + size - 1)]), code):
                    break
                node, size = child_of(trie, node, code), size + 1

            single, here = as_int(nodes[0, lane]), np.uint64(at)
            score = scores[np.uint64(single)]
            single, score = (single, score) if score > -np.inf else (ROOT, unknown_score)
            single_sum, long_sum = _sum(best, score, is_single), sums[np.uint64(start + 1 & ring)]
            sums[np.uint64(start + 1 & ring)], rival = -np.inf, max(pair_sum, long_sum)
            # As masks, since they are hard to predict.
            is_pair_best, is_single_best = -as_int(pair_sum > long_sum), -as_int(single_sum > rival)
            node, size = as_int(places[here]), as_int(steps[here])
            node, size = node ^ (node ^ pair) & is_pair_best, size ^ (size ^ 2) & is_pair_best
            places[here] = node = node ^ (node ^ single) & is_single_best
            prefetch(node_ids, node)
            steps[here] = size ^ (size ^ 1) & is_single_best
            pair = as_int(nodes[1, lane])
            pair_sum, best = _sum(best, scores[np.uint64(pair)], is_single), max(single_sum, rival)

        place = taken = end - first  # from the last token back, and then they are moved forward
        while place:
            node, size = (
                as_int(places[np.uint64(count + place - 1)]),
                as_int(steps[np.uint64(count + place - 1)]),
            )
            token = len(sizes) - 1 if node == ROOT else node_ids[np.uint32(node)]
            place, taken = place - (sizes[token] if size == _LONG else as_int(size)), taken - 1
            ids[count + taken], places[count + taken] = token, place
        for index in range(count + taken, count + end - first):
            ids[count], places[count], count = ids[index], places[index], count + 1
        bounds[stretch + 1] = count
    return best
