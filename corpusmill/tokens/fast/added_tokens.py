"""Finding tokens that are matched in the text before the model sees it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, codes_of, offsets_of
from corpusmill.hash_tables import EMPTY, ROOT, build_trie, child_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.characters import CODE_POINTS
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage

PASSED_OVER = -2  # in place of an id: a match that stays part of the text around it


class AddedTokens(Stage[Pieces]):
    """Finds them as the library does: the leftmost, and of those the longest.

    >>> finder = AddedTokens({"<a>": 7, "<a>b": PASSED_OVER})
    >>> found = finder(Pieces.of(codes_of("x<a>y<a>b"), np.array([0, 9])))
    >>> found.offsets, found.ids
    (array([0, 1, 4, 9]), array([-1,  7, -1], dtype=int32))
    """

    def __init__(self, outcomes: Mapping[str, int]) -> None:
        codes, offsets = codes_of("".join(outcomes)), offsets_of([*map(len, outcomes)])
        trie, nodes = build_trie(codes, offsets)
        by_node, begins = np.full(len(trie), TEXT, np.int32), np.zeros(CODE_POINTS, bool)
        by_node[nodes], begins[codes[offsets[:-1]]] = [*outcomes.values()], True
        self._tables = begins, trie, by_node

    def __call__(self, text: Pieces) -> Pieces:
        return self._split(text)[0]

    def settled(self, text: Pieces) -> int:
        return self._split(text)[1]

    def _split(self, text: Pieces) -> tuple[Pieces, int]:
        most = len(text) + len(text.ids)
        offsets, ids = np.empty(most + 1, np.int64), np.empty(most, np.int32)
        firsts = np.empty(len(text.ids), np.int64)
        count, unsure = _find(
            *self._tables, text.codes, text.offsets, text.ids, offsets, ids, firsts
        )
        found = text.cut_into(offsets[: count + 1], ids[:count], firsts)
        return replace(found, opens=text.opens or bool(ids[0] != TEXT)), unsure


@kernel
def _find(
    begins: BoolArray,
    trie: IntArray,
    outcomes: IdArray,
    codes: CodeArray,
    offsets: IntArray,
    ids: IdArray,
    new_offsets: IntArray,
    new_ids: IdArray,
    firsts: IntArray,
) -> tuple[int, int]:
    """Gives the number of pieces, and the first place from which a token may run past the end."""
    new_offsets[0] = count = 0
    unsure = len(codes)
    for piece in range(len(ids)):
        start, end, firsts[piece] = offsets[piece], offsets[piece + 1], count
        start = start if ids[piece] == TEXT else end
        while start < end:
            if not begins[codes[np.uint64(start)]]:
                start += 1
                continue
            node, stop, outcome = ROOT, start + 1, PASSED_OVER
            for index in range(start, end):
                node = child_of(trie, node, codes[index])
                if trie[node] == EMPTY:
                    break
                if outcomes[node] != TEXT:
                    stop, outcome = index + 1, outcomes[node]
                if index + 1 == len(codes):
                    unsure = min(unsure, start)
            if outcome != PASSED_OVER:
                new_offsets[count + 1], new_ids[count] = start, TEXT
                count += new_offsets[count] < start
                new_offsets[count + 1], new_ids[count] = stop, outcome
                count += 1
            start = stop
        new_offsets[count + 1], new_ids[count] = end, ids[piece]
        count += new_offsets[count] < end or count == firsts[piece]
    return count, unsure
