"""Packing whole samples into records. None is ever cut."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IdArray, Ragged, lengths_of, offsets_of
from corpusmill.records.features import LENGTH, LOSS_MASK, SEGMENT_IDS, TOKEN_IDS, Table
from corpusmill.records.packing import places_by_record
from corpusmill.tokens.tokenizer import Tokenizer

_MOST_OPEN = 16  # records that wait for a later batch to fill them


class Sample(NamedTuple):
    size: int
    parts: Sequence[IdArray]  # without labels and with them, in turn
    place: tuple[int, int]  # its conversation's file and line


class SamplePacker:
    """For one split of a unit. From the longest down, each goes to the record that it fits best.

    >>> samples = [Sample(size, [], (0, 0)) for size in (2, 5, 4, 3)]
    >>> [[each.size for each in record] for record in SamplePacker(7).pack(samples, last=True)]
    [[5, 2], [4, 3]]
    """

    def __init__(self, length: int) -> None:
        self._length = length
        self._open: list[list[Sample]] = []

    def pack(self, samples: Sequence[Sample], *, last: bool) -> list[list[Sample]]:
        records = self._open
        rooms = sorted(
            (self._length - sum(s.size for s in each), n) for n, each in enumerate(records)
        )
        for sample in sorted(samples, key=lambda each: -each.size):
            if (best := bisect_left(rooms, (sample.size, 0))) < len(rooms):
                room, number = rooms.pop(best)
            else:
                room, number = self._length, len(records)
                records.append([])
            records[number].append(sample)
            insort(rooms, (room - sample.size, number))
        waiting = set() if last else {number for room, number in rooms[-_MOST_OPEN:] if room}
        self._open = [records[number] for number in sorted(waiting)]
        return [each for number, each in enumerate(records) if number not in waiting]


def table_of(records: Sequence[Sequence[Sample]], length: int, tokenizer: Tokenizer) -> Table:
    samples, counts = [*chain.from_iterable(records)], lengths_of(records)
    parts = [*chain.from_iterable(each.parts for each in samples)]
    sizes = np.array([each.size for each in samples], np.int64)
    bounds = offsets_of(sizes)[firsts := offsets_of(counts)]
    numbers = np.arange(len(samples)) - firsts[:-1].repeat(counts) + 1
    ids = np.concatenate([np.empty(0, np.int32), *parts])
    has_label = (np.arange(len(parts), dtype=np.int32) % 2).repeat(lengths_of(parts))
    features = {
        TOKEN_IDS: Ragged(ids, bounds).padded(length, tokenizer.special_ids.pad),
        LOSS_MASK: Ragged(has_label, bounds).padded(length, 0),
        SEGMENT_IDS: Ragged(numbers.astype(np.int32).repeat(sizes), bounds).padded(length, 0),
        LENGTH: np.diff(bounds).astype(np.int32)[:, None],
    }
    places = np.array([each.place for each in samples], np.int64).reshape(-1, 2)
    origins = places_by_record(np.arange(len(records)).repeat(counts), places, len(records))
    return Table(features, tokenizer.files, origins)
