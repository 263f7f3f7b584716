"""Naming the characters that a vocabulary lacks."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, Ragged, offsets_of, ranges
from corpusmill.articles import Articles

_SEARCHED = 100  # characters of a word; a longer one is [UNK] for its length


class Culprits:
    """`ids_of` gives the ids of each of some texts."""

    def __init__(self, unknown_id: int | None, ids_of: Callable[[Articles], Ragged]) -> None:
        self._unknown_id, self._ids_of = unknown_id, ids_of
        self._lacks: dict[int, bool] = {}  # by code point

    def among(
        self, ids: IdArray, codes: CodeArray, places: Callable[[], IntArray]
    ) -> tuple[int, Counter[str]]:
        """Counts the unknown tokens, and blames each on its first character that is lacking."""
        if self._unknown_id is None or not len(unknown := np.flatnonzero(ids == self._unknown_id)):
            return 0, Counter()
        positions = places()
        starts, following = positions[unknown], unknown + 1
        shared = positions.take(following, mode="clip") == starts  # rare, and searching is slow
        following[shared] = np.searchsorted(positions, starts[shared], side="right")
        ends = np.where(
            following < len(positions), positions.take(following, mode="clip"), len(codes)
        )
        lengths = np.minimum(ends - starts, _SEARCHED)
        tokens = np.repeat(np.arange(len(starts)), lengths)
        characters = codes[ranges(starts, lengths)]
        lacking = np.flatnonzero(self._are_lacking(characters))
        _, firsts = np.unique(tokens[lacking], return_index=True)
        culprits, counts = np.unique(characters[lacking[firsts]], return_counts=True)
        return len(unknown), Counter(
            dict(zip(map(chr, culprits.tolist()), counts.tolist(), strict=True))
        )

    def _are_lacking(self, codes: CodeArray) -> BoolArray:
        distinct, which = np.unique(codes, return_inverse=True)
        if new := [*{*distinct.tolist()} - self._lacks.keys()]:
            # Each twice, since a letter also needs its ## form.
            found = self._ids_of(Articles.from_texts([chr(code) * 2 for code in new]))
            counts = np.diff(offsets_of(found.values == self._unknown_id)[found.offsets])
            self._lacks.update(zip(new, (counts > 0).tolist(), strict=True))
        return np.array([*map(self._lacks.get, distinct.tolist())], bool)[which]
