"""Which articles each record has text from. A place is a row of an article's file and line."""

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of, ranges
from corpusmill.kernel import kernel


def places_by_record(records: IntArray, places: IntArray, count: int) -> Ragged:
    """From each piece of text's record and place, in order, to the places of `count` records.

    >>> places = np.array([[0, 7], [0, 7], [0, 8], [0, 8]])
    >>> found = places_by_record(np.array([0, 0, 0, 2]), places, 3)
    >>> found.values[:, 1], found.offsets
    (array([7, 8, 8]), array([0, 2, 2, 3]))
    """
    return Ragged(*_without_repeats(records, places, count))


@kernel
def _without_repeats(records: IntArray, places: IntArray, count: int) -> tuple[IntArray, IntArray]:
    kept, sizes, size = np.empty((len(places), 2), np.int64), np.zeros(count + 1, np.int64), 0
    for piece in range(len(records)):
        file, line, record = places[piece, 0], places[piece, 1], records[piece]
        if not sizes[record + 1] or kept[size - 1, 0] != file or kept[size - 1, 1] != line:
            kept[size, 0], kept[size, 1] = file, line
            sizes[record + 1] += 1
            size += 1
    return kept[:size], sizes.cumsum()


def one_place_each(places: IntArray) -> Ragged:
    return Ragged(places, np.arange(len(places) + 1))


class Trail:
    """The places along a stream of tokens, from whose front records are cut.

    >>> trail = Trail()
    >>> trail.extend(np.array([3, 0, 4]), np.array([[0, 1], [0, 2], [0, 3]]))
    >>> trail.take(np.array([2, 2])).values[:, 1], trail.take(np.array([3])).values[:, 1]
    (array([1, 1, 3]), array([3]))
    """

    def __init__(self) -> None:
        self._ends, self._places = np.empty(0, np.int64), np.empty((0, 2), np.int64)

    def extend(self, sizes: IntArray, places: IntArray) -> None:
        has_tokens = sizes > 0
        self._ends = np.append(self._ends, self._ends[-1:].sum() + sizes[has_tokens].cumsum())
        self._places = np.concatenate([self._places, places[has_tokens]])

    def take(self, record_sizes: IntArray) -> Ragged:
        bounds = offsets_of(record_sizes)
        firsts = self._ends.searchsorted(bounds[:-1], "right")
        counts = self._ends.searchsorted(bounds[1:]) - firsts + 1
        places, records = (
            self._places[ranges(firsts, counts)],
            np.arange(len(counts)).repeat(counts),
        )
        done = self._ends.searchsorted(bounds[-1], "right")
        self._ends, self._places = self._ends[done:] - bounds[-1], self._places[done:]
        return places_by_record(records, places, len(counts))
