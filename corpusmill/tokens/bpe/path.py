"""Tokenizing with a byte-level BPE in kernels, step for step as the `tokenizers` library does.

The library's own regex engine says which characters each class of the split rule holds. `fastokens`
is not used: it is no faster than our whole job, and gives no positions for sentences and words.
"""

import sys
from collections.abc import Mapping, Sequence

import numpy as np
from tokenizers import Regex, normalizers, pre_tokenizers

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, codes_of, ranges
from corpusmill.kernel import kernel
from corpusmill.tokens.bpe import TEXT, Pieces
from corpusmill.tokens.bpe.automaton import SplitRule
from corpusmill.tokens.bpe.merging import Merger
from corpusmill.tokens.bpe.nfc import Composer
from corpusmill.tokens.bpe.support import DIGIT, Document, split_rules, steps_of
from corpusmill.tokens.unseen import UNSEEN, unseen_codes

PASSED_OVER = -2  # in place of an id: a match that stays part of the text around it

_DEAD, _START = 0, 1
_NOTHING = 0  # the kind of character that no part of a rule matches, and of a text's end


class BpePath:
    """For a tokenizer in which `support.obstacle` finds none. Its memory is fixed."""

    def __init__(self, document: Document) -> None:
        is_nfc = any(steps_of(document["normalizer"]))
        self._raw_words = _added_words(document, normalized=False, is_nfc=False)
        self._composer = Composer() if is_nfc else None
        self._normalized_words = _added_words(document, normalized=True, is_nfc=is_nfc)
        self._splitter = Splitter(split_rules(document) or [])
        self._merger = Merger(document["model"])
        self.bytes_dropped = 0  # in the last call, for want of a token

    def __call__(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray]:
        """The ids and their positions, which are those that `LibraryCall` gives."""
        offsets, origins = np.unique(offsets), None
        pieces = Pieces(offsets, np.full(len(offsets) - 1, TEXT, np.int32))
        if self._raw_words:
            pieces = self._raw_words.split(codes, pieces)
        if self._composer:
            codes, pieces, origins = self._composer.compose(codes, pieces)
        if self._normalized_words:
            pieces = self._normalized_words.split(codes, pieces)
        pieces = self._splitter.split(codes, pieces)
        return self._merged(codes, pieces, origins)

    def _merged(
        self, codes: CodeArray, pieces: Pieces, origins: IntArray | None
    ) -> tuple[IdArray, IntArray]:
        """Added tokens are taken out of the text, and put back among its tokens."""
        added, offsets = np.flatnonzero(pieces.ids != TEXT), pieces.offsets
        starts, sizes = offsets[added], offsets[added + 1] - offsets[added]
        if len(added):
            origins = np.arange(len(codes)) if origins is None else origins
            inside = ranges(starts, sizes)
            starts = origins[starts]
            offsets = np.delete(offsets - inside.searchsorted(offsets), added)
            codes, origins = np.delete(codes, inside), np.delete(origins, inside)
        ids, positions, self.bytes_dropped = self._merger.merge(codes, offsets)
        if origins is not None:  # NFC may have made two characters of one, which are not cut apart
            is_inside = np.append(False, origins[1:] == origins[:-1])
            positions = np.maximum.accumulate(np.where(is_inside, 0, origins)[positions])
        if not len(added):
            return ids, positions
        places = positions.searchsorted(starts)
        return np.insert(ids, places, pieces.ids[added]), np.insert(positions, places, starts)


class Splitter:
    """Cuts by some split rules, each working on the last one's pieces."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._rules = [*map(SplitRule, patterns)]
        self._atoms = sorted({atom for rule in self._rules for atom in rule.atoms})
        self._kinds = np.full(sys.maxunicode + 1, UNSEEN, np.int32)  # by code point
        self._columns: dict[frozenset[str], int] = {frozenset(): _NOTHING}
        self._tables = [rule.table([*self._columns]) for rule in self._rules]

    def split(self, codes: CodeArray, pieces: Pieces) -> Pieces:
        if self._rules and len(unseen := unseen_codes(self._kinds, codes)):
            self._learn(unseen)
        for table in self._tables:
            outcomes = np.full(len(table), TEXT, np.int32)
            pieces = Pieces(*_cut(codes, *pieces, self._kinds, table, outcomes))
        return pieces

    def _learn(self, codes: CodeArray) -> None:
        characters, known = "".join(map(chr, codes.tolist())), len(self._columns)
        matches = np.column_stack([_matching(atom, characters) for atom in self._atoms])
        rows, which = np.unique(matches, axis=0, return_inverse=True)
        kinds = [frozenset(np.compress(row, self._atoms).tolist()) for row in rows]
        columns = [self._columns.setdefault(kind, len(self._columns)) for kind in kinds]
        self._kinds[codes] = np.take(columns, which.ravel())
        if len(self._columns) > known:
            self._tables = [rule.table([*self._columns]) for rule in self._rules]


def _matching(atom: str, characters: str) -> BoolArray:
    """Which of the characters the library matches with it."""
    if atom == DIGIT:  # between two letters, only a digit becomes a piece of its own
        parts = pre_tokenizers.Digits().pre_tokenize_str("a".join(["", *characters, ""]))
        digits = "".join(text for text, _ in parts[1::2])
        return np.isin(codes_of(characters), codes_of(digits))
    left = pre_tokenizers.Split(Regex(atom), "removed").pre_tokenize_str(characters)
    return ~np.isin(codes_of(characters), codes_of("".join(text for text, _ in left)))


class AddedTokens:
    """Finds added tokens as the library does: the leftmost, and of those the longest.

    >>> finder = AddedTokens({"<a>": 7, "<a>b": PASSED_OVER})
    >>> whole = Pieces(np.array([0, 9]), np.array([TEXT], np.int32))
    >>> finder.split(codes_of("x<a>y<a>b"), whole)
    Pieces(offsets=array([0, 1, 4, 9]), ids=array([-1,  7, -1], dtype=int32))
    """

    def __init__(self, outcomes: Mapping[str, int]) -> None:
        prefixes = {token[:end] for token in outcomes for end in range(len(token) + 1)}
        states = {prefix: state for state, prefix in enumerate(sorted(prefixes), _START)}
        alphabet = np.unique(codes_of("".join(outcomes)))
        self._kinds = np.full(sys.maxunicode + 1, _NOTHING, np.int32)
        self._kinds[alphabet] = np.arange(len(alphabet)) + 1
        self._table = np.zeros((len(states) + 1, len(alphabet) + 1), np.int32)
        self._outcomes = np.full(len(states) + 1, TEXT, np.int32)
        for prefix, state in states.items():
            if prefix:
                self._table[states[prefix[:-1]], self._kinds[ord(prefix[-1])]] = 2 * state
        for token, outcome in outcomes.items():
            self._table[states[token]] |= 1
            self._outcomes[states[token]] = outcome

    def split(self, codes: CodeArray, pieces: Pieces) -> Pieces:
        return Pieces(*_cut(codes, *pieces, self._kinds, self._table, self._outcomes))


def _added_words(document: Document, *, normalized: bool, is_nfc: bool) -> AddedTokens | None:
    """A special token in the text stays text, but it hides any added word that overlaps it."""
    tokens = [each for each in document["added_tokens"] if each["normalized"] == normalized]
    if all(each["special"] for each in tokens):
        return None
    spell = normalizers.NFC().normalize_str if is_nfc else str
    return AddedTokens(
        {spell(each["content"]): PASSED_OVER if each["special"] else each["id"] for each in tokens}
    )


@kernel
def _cut(
    codes: CodeArray,
    offsets: IntArray,
    ids: IdArray,
    kinds: IdArray,
    table: IdArray,
    outcomes: IdArray,
) -> tuple[IntArray, IdArray]:
    """Make each match in a TEXT piece a piece, with the outcome of the state in which it ended.

    `table` is laid out as `SplitRule` describes. The text between two matches is a piece too.
    """
    new_offsets, new_ids = np.empty(len(codes) + 1, np.int64), np.empty(len(codes), np.int32)
    new_offsets[0] = count = 0
    for piece in range(len(ids)):
        start, end = offsets[piece], offsets[piece + 1]
        while start < end and ids[piece] == TEXT:
            entry = table[_START, np.uint32(kinds[codes[np.uint64(start)]])]
            index, stop, final = start + 1, start, _DEAD
            while entry >> 1 != _DEAD:
                state = entry >> 1
                kind = kinds[codes[np.uint64(index)]] if index < end else _NOTHING
                entry = table[np.uint64(state), np.uint64(kind)]
                if entry & 1:
                    stop, final = index, state
                index += 1
            if stop > start and outcomes[final] != PASSED_OVER:
                if new_offsets[count] < start:
                    new_offsets[count + 1], new_ids[count] = start, TEXT
                    count += 1
                new_offsets[count + 1], new_ids[count] = stop, outcomes[final]
                count += 1
            start = max(stop, start + 1)
        if new_offsets[count] < end:
            new_offsets[count + 1], new_ids[count] = end, ids[piece]
            count += 1
    return new_offsets[: count + 1], new_ids[:count]
