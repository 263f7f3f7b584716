"""The last stage of a tokenizer, which turns pieces into ids."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, Ragged, offsets_of, ranges, text_of


class Ids(NamedTuple):
    """What a model makes of some pieces."""

    ids: IdArray
    bounds: IntArray  # the pieces' offsets into the ids
    # Works out where each token begins. One that begins inside a character has the place of the
    # token before it, so that the two are never cut apart.
    places: Callable[[], IntArray]
    bytes_dropped: int = 0  # for want of a token


class Spelled(NamedTuple):
    """The tokens of some stretches of text."""

    ids: IdArray
    places: IdArray  # of each token, in its stretch
    bounds: IntArray


class Unknowns(NamedTuple):
    """What becomes of a character that a model has no token for."""

    first: int  # the ids from this one on stand for such characters, and are not the tokenizer's
    id: int
    byte_ids: IdArray  # empty, unless it is spelled in bytes
    are_fused: bool  # whether several in a row make one token

    def resolved(self, found: Spelled, codes: CodeArray, starts: IntArray) -> Spelled:
        """`starts` says where in `codes` the stretches begin."""
        ids, places, bounds = found
        is_unknown = ids >= self.first
        if not is_unknown.any():
            return found
        repeats = np.zeros(len(ids) + 1, bool)
        if self.are_fused:
            repeats[1:-1] = is_unknown[1:] & is_unknown[:-1]
            repeats[bounds] = False
        if not len(self.byte_ids):
            ids[is_unknown], kept = self.id, ~repeats[:-1]
            gone = np.flatnonzero(repeats).searchsorted(bounds)
            return Spelled(ids[kept], places[kept], bounds - gone)

        unknown = np.flatnonzero(is_unknown)
        characters = codes[starts[bounds.searchsorted(unknown, "right") - 1] + places[unknown]]
        data = np.frombuffer(text_of(characters).encode(), np.uint8)
        sizes = np.ones(len(ids), np.int64)
        sizes[unknown] = 1 + np.digitize(characters, [0x80, 0x800, 0x10000])
        places = places[np.maximum.accumulate(np.where(repeats[:-1], 0, np.arange(len(ids))))]
        spelled = Ragged(ids.repeat(sizes), offsets_of(sizes))
        spelled.values[ranges(spelled.offsets[unknown], sizes[unknown])] = self.byte_ids[data]
        return Spelled(spelled.values, places.repeat(sizes), spelled.offsets[bounds])
