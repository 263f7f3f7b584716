"""A BPE, whose symbols are bytes, as in GPT-2, or characters, as in SentencePiece."""

import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray
from corpusmill.articles import Articles
from corpusmill.hash_tables import build_trie, insert, new_table
from corpusmill.tokens.fast.cache import Cache
from corpusmill.tokens.fast.characters import CODE_POINTS, Marks
from corpusmill.tokens.fast.joints import Joints, joints_of_bytes, joints_of_characters, last_gap
from corpusmill.tokens.fast.merging import NO_ID, NO_RANK, Merges, merged
from corpusmill.tokens.fast.model import Ids, Spelled, Unknowns
from corpusmill.tokens.fast.parts import Cutter
from corpusmill.tokens.fast.pieces import Pieces, Stage
from corpusmill.tokens.fast.spelling import byte_tokens, fallback_ids, token_bytes
from corpusmill.tokens.fast.splitting import Split


class BpeTables(NamedTuple):
    """All that is needed of the vocabulary. `symbols` is empty if those are bytes."""

    merges: Merges
    joints: Joints
    symbols: CodeArray  # the characters that have an id
    symbol_ids: IdArray
    unknowns: Unknowns


def bpe_tables(
    model: Mapping[str, Any], *, in_bytes: bool, ranks: Sequence[int] | None = None
) -> BpeTables:
    """From a tokenizer.json's model. With `ranks`, merges may tie, and join characters that have no
    token of their own, as SentencePiece's do.
    """
    ids: dict[str, int] = model["vocab"]
    first_unknown = max(ids.values()) + 1
    if ranks is not None:
        lacking = sorted({*chain.from_iterable(model["merges"])} - ids.keys())
        ids = ids | dict(zip(lacking, range(first_unknown + 1, sys.maxsize), strict=False))
    halves = np.fromiter(map(ids.__getitem__, chain.from_iterable(model["merges"])), np.int64)
    results = np.fromiter(map(ids.__getitem__, map("".join, model["merges"])), np.int64)
    pairs = new_table(len(results))
    slots, outcomes = (
        insert(pairs, halves[::2] << 32 | halves[1::2]),
        np.full(len(pairs), NO_RANK << 32),
    )
    outcomes[slots] = np.array(ranks or range(len(results)), np.int64) << 32 | results

    tokens = [""] * (max(first_unknown, *ids.values()) + 1)
    for token, token_id in ids.items():
        tokens[token_id] = token
    if in_bytes:
        data, offsets = token_bytes(tokens)
        joints, symbols = joints_of_bytes(data, offsets), np.empty(0, np.uint32)
        symbol_ids = np.array([ids.get(token, NO_ID) for token in byte_tokens()], np.int32)
    else:
        spelled = Articles.from_texts(tokens)
        offsets, joints = spelled.offsets, joints_of_characters(spelled.codes, spelled.offsets)
        symbol_ids = np.flatnonzero(spelled.lengths == 1).astype(np.int32)
        symbols = spelled.codes[offsets[symbol_ids]]
    sizes = np.maximum(np.diff(offsets), 1).astype(np.int32)
    byte_ids = fallback_ids(ids if model["byte_fallback"] else {})
    are_fused = model["fuse_unk"] and not model["byte_fallback"]
    unknowns = Unknowns(first_unknown, ids.get(model["unk_token"], NO_ID), byte_ids, are_fused)

    merges = Merges(
        np.column_stack([pairs, outcomes]), sizes, new_table(0), np.full(2, NO_ID, np.int32)
    )
    tables = BpeTables(merges, joints, symbols, symbol_ids, unknowns)
    if not model["ignore_merges"]:
        return tables
    if in_bytes:  # a token that is not whole characters is no word
        raw = data.tobytes()
        bounds = zip(offsets.tolist(), offsets[1:].tolist(), strict=False)
        tokens = [_whole_characters(raw[start:end]) for start, end in bounds]
    return _with_words(tables, Articles.from_texts(tokens[:first_unknown]))


def _whole_characters(data: bytes) -> str:
    text = data.decode(errors="ignore")
    return text if len(text.encode()) == len(data) else ""


def _with_words(tables: BpeTables, tokens: Articles) -> BpeTables:
    """A word that is a token gets its id at once. For most, merging would give the same."""
    stretches = tokens.codes, tokens.offsets[:-1], tokens.offsets[1:], np.zeros(len(tokens), bool)
    found = merged(tables.merges, _by_symbol(tables), *stretches)
    firsts = np.append(found.ids, NO_ID)[found.bounds[:-1]]
    is_unreached = (firsts != np.arange(len(tokens))) & (tokens.lengths > 0)
    words = tokens.where(is_unreached)
    trie, nodes = build_trie(words.codes, words.offsets)
    word_ids = np.full(len(trie), NO_ID, np.int32)
    word_ids[nodes] = np.flatnonzero(is_unreached)
    return tables._replace(merges=tables.merges._replace(words=trie, word_ids=word_ids))


def _by_symbol(tables: BpeTables) -> IdArray:
    if not len(tables.symbols):
        return tables.symbol_ids
    ids = np.full(CODE_POINTS, tables.unknowns.first, np.int32)
    ids[tables.symbols] = tables.symbol_ids
    return ids


class Bpe(Stage[Ids]):
    """It also follows `pattern`, the tokenizer's last split rule, which saves a pass."""

    def __init__(self, tables: BpeTables, pattern: str | None) -> None:
        self._tables, self._pattern, self._symbol_ids = tables, pattern, _by_symbol(tables)
        self.in_bytes = not len(tables.symbols)
        # A byte-level BPE has a split rule for English, and seldom needs more than that.
        floor = 0x80 if self.in_bytes and pattern else 0
        self._cutter = Cutter(pattern, tables.joints.pairs, floor)
        self._cache, self._is_lossy = Cache(self._spell), False
        self._losses = Marks(self._learn)  # how many of each character's bytes have no token
        self._looks_first = True

    def __call__(self, text: Pieces) -> Ids:
        """A pass to look for new characters is spared while the text has none."""
        dropped, learned = 0, self._losses.learned
        if self._looks_first or not (parts := self._cutter.cut(text)):
            dropped = self._losses.table[text.codes[self._losses.find(text.codes)]].sum()
            parts = self._cutter.cut(text)
        self._looks_first = self._is_lossy or self._losses.learned > learned
        assert parts
        return self._cache(text.codes, parts)._replace(bytes_dropped=int(dropped))

    def apart_from_its_rule(self) -> "tuple[Split, Bpe] | None":
        """For a long article's windows, of which each of the two may settle another share."""
        return (Split(self._pattern), Bpe(self._tables, None)) if self._pattern else None

    def settled(self, text: Pieces) -> int:
        self._losses.find(text.codes)
        return last_gap(self._tables.joints.pairs, self._cutter.masks, text.codes, text.offsets[-2])

    def _spell(
        self, codes: CodeArray, starts: IntArray, ends: IntArray, is_whole: BoolArray
    ) -> Spelled:
        lows, highs, firsts = self._cutter.words_in(codes, starts, ends, is_whole)
        parts = np.arange(len(starts)).repeat(firsts[1:] - firsts[:-1])
        found = merged(self._tables.merges, self._symbol_ids, codes, lows, highs, is_whole[parts])
        ids, places, bounds = self._tables.unknowns.resolved(found, codes, lows)
        if len(lows) > len(starts):
            places += (lows - starts[parts]).astype(np.int32).repeat(bounds[1:] - bounds[:-1])
        return Spelled(ids, places, bounds[firsts])

    def _learn(self, codes: CodeArray) -> IntArray:
        unknowns, losses = self._tables.unknowns, np.zeros(len(codes), np.int64)
        is_fused = np.zeros(len(codes), bool)
        if not self.in_bytes:
            is_fused = (self._symbol_ids[codes] >= unknowns.first) & unknowns.are_fused
        elif lacking := bytes(np.flatnonzero(self._symbol_ids == NO_ID).tolist()):
            spellings = (chr(code).encode() for code in codes.tolist())
            losses[:] = [len(each) - len(each.translate(None, lacking)) for each in spellings]
        self._is_lossy |= bool(losses.any())
        self._cutter.learn(codes, self._tables.joints.masks(codes, losses > 0, is_fused))
        return losses
