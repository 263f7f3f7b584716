"""Cutting text by a split rule, each of whose matches is a piece.

The library's own regex engine says which characters each class of the rule holds.
"""

from dataclasses import replace

import numpy as np
from tokenizers import Regex, pre_tokenizers

from corpusmill.arrays import (
    BoolArray,
    ByteArray,
    CodeArray,
    IdArray,
    IntArray,
    as_int,
    codes_of,
    text_of,
)
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.automaton import DEAD, NOTHING, START, Automaton
from corpusmill.tokens.fast.characters import CODE_POINTS, Marks
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage
from corpusmill.tokens.split_rules import DIGIT

MATCH = -2  # in place of an id: a piece that the rule has matched


class Rule:
    """A regex as a table of states, which gains a column for each new kind of character."""

    def __init__(self, pattern: str) -> None:
        self._automaton = Automaton(pattern)
        self._atoms = sorted(self._automaton.atoms)
        self._columns: dict[frozenset[str], int] = {frozenset(): NOTHING}
        self.kinds = np.zeros(CODE_POINTS, np.uint8)
        self.table = self._automaton.table([*self._columns])

    def learn(self, codes: CodeArray) -> None:
        known = len(self._columns)
        matches = np.column_stack([_matching(atom, codes) for atom in self._atoms])
        numbers = matches @ (1 << np.arange(len(self._atoms)))
        _, examples, which = np.unique(numbers, return_index=True, return_inverse=True)
        kinds = [frozenset(np.compress(row, self._atoms).tolist()) for row in matches[examples]]
        columns = [self._columns.setdefault(kind, len(self._columns)) for kind in kinds]
        self.kinds[codes] = np.take(columns, which)
        if len(self._columns) > known:
            self.table = self._automaton.table([*self._columns])

    def surely_cuts(self, before: bytes, *after: bytes) -> bool:
        """Whether a word ends between any of the characters `before` and a text of one from each of
        those `after`, and the text up to there is split as if it were all.
        """
        kinds = np.unique(self.kinds[[*before]])
        states, alone = np.unique(self.table[:, kinds] >> 1), self.table[START, kinds] >> 1
        entries = self.table[states][:, np.unique(self.kinds[[*after[0]]])]
        is_same = (entries & 1 == self.table[states][:, [NOTHING]]).all()
        for characters in after[1:]:
            entries = self.table[np.unique(entries >> 1)][:, np.unique(self.kinds[[*characters]])]
            is_same &= not (entries & 1).any()
        return bool(is_same and (entries >> 1 == DEAD).all() and (self.table[alone] & 1).all())


class Split(Stage[Pieces]):
    """The text between two matches is a piece too.

    >>> Split(r"[0-9]{1,2}")(Pieces.of(codes_of("ab123c"), np.array([0, 6]))).offsets
    array([0, 2, 4, 5, 6])
    """

    def __init__(self, pattern: str) -> None:
        self._rule = Rule(pattern)
        self._seen = Marks(self._learn)

    def __call__(self, text: Pieces) -> Pieces:
        return _as_text(self.matches(text)[0])

    def matches(self, text: Pieces) -> tuple[Pieces, int]:
        """The pieces, marked MATCH where they are one, and where the first begins that more text
        could change.
        """
        self._seen.find(text.codes)
        most = len(text) + len(text.ids)
        offsets, ids = np.empty(most + 1, np.int64), np.empty(most, np.int32)
        firsts = np.empty(len(text.ids), np.int64)
        tables = self._rule.kinds, self._rule.table
        count, unsure = _split(*tables, text.codes, text.offsets, text.ids, offsets, ids, firsts)
        found = text.cut_into(offsets[: count + 1], ids[:count], firsts)
        return replace(found, opens=text.opens or bool(ids[0] == MATCH)), unsure

    def partly(self, text: Pieces) -> tuple[Pieces, Pieces | None] | None:
        """What a rule sees ahead may decide a match, so the text is cut only after it is split."""
        found, place = self.matches(text)
        # A match may yet begin there, so the text before it must not seem to run on into it.
        if place and found.ids[found.offsets.searchsorted(place) - 1] == TEXT:
            place -= 1
        if place == len(text):
            return replace(_as_text(found), closes=True), None
        if not place:
            return None
        before, after = found.cut_at(place)
        return _as_text(before), replace(text.cut_at(place)[1], opens=after.opens)

    def _learn(self, codes: CodeArray) -> int:
        self._rule.learn(codes)
        return 0


def _as_text(found: Pieces) -> Pieces:
    return replace(found, ids=np.maximum(found.ids, TEXT))


def _matching(atom: str, codes: CodeArray) -> BoolArray:
    """Which of the characters the library matches with it."""
    if atom == DIGIT:  # between two letters, only a digit becomes a piece of its own
        parts = pre_tokenizers.Digits().pre_tokenize_str("a".join(["", *text_of(codes), ""]))
        return np.isin(codes, codes_of("".join(text for text, _ in parts[1::2])))
    left = pre_tokenizers.Split(Regex(f"(?:{atom})"), "removed").pre_tokenize_str(text_of(codes))
    return ~np.isin(codes, codes_of("".join(text for text, _ in left)))


@kernel
def match_at(
    kinds: ByteArray, table: IdArray, codes: CodeArray, start: int, end: int
) -> tuple[int, int]:
    """Where the match ends, which is `start` if there is none, and how far the rule looked."""
    index, stop, state = start, start, as_int(START)
    while state != DEAD:
        kind = kinds[codes[np.uint64(index)]] if index < end else np.uint8(NOTHING)
        entry = table[np.uint64(state), kind]
        stop = index if entry & 1 else stop
        index, state = index + 1, entry >> 1
    return stop, index


@kernel
def _split(
    kinds: ByteArray,
    table: IdArray,
    codes: CodeArray,
    offsets: IntArray,
    ids: IdArray,
    new_offsets: IntArray,
    new_ids: IdArray,
    firsts: IntArray,
) -> tuple[int, int]:
    """Gives the number of pieces, and the first place from which the rule looked past the end."""
    new_offsets[0] = count = 0
    unsure = len(codes)
    for piece in range(len(ids)):
        start, end, firsts[piece] = offsets[piece], offsets[piece + 1], count
        while start < end and ids[piece] == TEXT:
            if table[START, kinds[codes[np.uint64(start)]]] == DEAD:
                start += 1
                continue
            stop, seen = match_at(kinds, table, codes, start, end)
            unsure = min(unsure, start) if seen > len(codes) else unsure
            if stop > start:
                if new_offsets[count] < start:
                    new_offsets[count + 1], new_ids[count] = start, TEXT
                    count += 1
                new_offsets[count + 1], new_ids[count] = stop, MATCH
                count += 1
            start = max(stop, start + 1)
        if new_offsets[count] < end or count == firsts[piece]:
            new_offsets[count + 1], new_ids[count] = end, ids[piece]
            count += 1
    return count, unsure
