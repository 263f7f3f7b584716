"""Finding the lines that many articles have, in flat memory.

The first reading gathers each unit's lines into blocks, and spills a row for each different line
of a block, sorted into buckets by its hash. Each counting task adds up some buckets, and tells
every block which of its lines are common, and whether it holds the first article that has one.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corpusmill import storage
from corpusmill.arrays import BoolArray, IntArray
from corpusmill.spill import Spill
from corpusmill.storage import Location

_BUCKETS = 1 << 12
_BLOCK_LINES = 1 << 20
_TASK_ROWS = 1 << 21
_HASH, _ARTICLES, _FIRST = range(3)  # of a spilled row
_NOBODY = -1


class Block(NamedTuple):
    """Whole batches of one unit."""

    unit: int
    first: int  # article, among the unit's
    rows: int

    @property
    def name(self) -> str:
        return f"{self.unit:05}.{self.first}"


class _Task(NamedTuple):
    low: int  # bucket
    high: int
    blocks: int


@dataclass(frozen=True)
class LineSearch:
    folder: Location
    least: int  # articles, for a line to be common

    @property
    def _lines(self) -> Spill:
        return Spill(self.folder / "lines")

    @property
    def _common(self) -> Spill:
        return Spill(self.folder / "common")

    def add(self, unit: int, first: int, hashes: IntArray, articles: IntArray) -> Block:
        """The lines come in the order of their articles."""
        order = hashes.view(np.uint64).argsort(kind="stable")
        hashes, articles = hashes[order], articles[order]
        firsts = np.flatnonzero(is_new := _is_first_of_run(hashes))
        counts = np.bincount(is_new.cumsum() - 1, is_new | _is_first_of_run(articles))
        rows = np.column_stack([hashes[firsts], counts.astype(np.int64), articles[firsts]])
        rows = rows.astype("<i8")
        buckets = rows[:, _HASH] >> 64 - _BUCKETS.bit_length() + 1 & _BUCKETS - 1
        block, sizes = Block(unit, first, len(rows)), np.bincount(buckets, minlength=_BUCKETS)
        self._lines.write(block.name, sizes * 3 * rows.itemsize, [rows.tobytes()])
        return block

    def tasks(self, blocks: Sequence[Block]) -> list[_Task]:
        self._lines.seal([each.name for each in sorted(blocks)])
        count = min(sum(each.rows for each in blocks) // _TASK_ROWS + 1, _BUCKETS)
        bounds = [_BUCKETS * number // count for number in range(count + 1)]
        return [_Task(low, high, len(blocks)) for low, high in pairwise(bounds)]

    def count(self, task: _Task) -> list[str]:
        parcels = [
            (block, np.frombuffer(data, "<i8").reshape(-1, 3))
            for block, data in self._lines.read(task.low, task.high)
        ]
        if not parcels:
            return []
        rows = np.concatenate([rows for _, rows in parcels])
        blocks = np.repeat([block for block, _ in parcels], [len(rows) for _, rows in parcels])
        order = rows[:, _HASH].argsort(kind="stable")  # so each line's first block stays first
        rows, blocks = rows[order], blocks[order]
        lines = (is_first := _is_first_of_run(rows[:, _HASH])).cumsum() - 1
        is_common = np.bincount(lines, rows[:, _ARTICLES])[lines] >= self.least
        told = np.column_stack([rows[:, _HASH], np.where(is_first, rows[:, _FIRST], _NOBODY)])
        return self._common.write_rows(
            task.low, [(blocks[is_common], told[is_common])], task.blocks
        )

    def finish(self, names: Sequence[str]) -> None:
        self._common.seal(sorted(names))

    def tidy_up(self) -> None:
        storage.delete_files(self._lines.folder, self._lines.names())

    def blocks(self) -> list[tuple[int, ...]]:
        """Each one's unit and first article."""
        return [(*map(int, name.split(".")),) for name in self._lines.names()]

    def common_lines(self, block: int) -> IntArray:
        """Rows of a hash, and of the article that keeps the line if that is in this block."""
        rows = np.concatenate([np.empty((0, 2), np.int64), *self._common.read_rows(block, 2)])
        return rows[rows[:, 0].argsort()]


class Gatherer:
    """The first reading of each unit."""

    def __init__(self, search: LineSearch) -> None:
        self._search, self._first, self._lines = search, 0, 0
        self._held: list[tuple[IntArray, IntArray]] = []

    def add(
        self, unit: int, hashes: IntArray, articles: IntArray, following: int, *, last: bool
    ) -> Iterator[Block]:
        """`following` is the number of the next batch's first article."""
        self._held.append((hashes, articles))
        self._lines += len(hashes)
        if last or self._lines >= _BLOCK_LINES:
            if self._lines:
                yield self._search.add(
                    unit, self._first, *map(np.concatenate, zip(*self._held, strict=True))
                )
            self._first, self._lines, self._held = following, 0, []


class Findings:
    """The second reading, which holds those of one block at a time."""

    def __init__(self, search: LineSearch) -> None:
        self._search, self._blocks = search, search.blocks()
        self._block, self._common = -1, np.empty((0, 2), np.int64)

    def are_repeats(self, unit: int, hashes: IntArray, articles: IntArray) -> BoolArray:
        """For the lines of one batch."""
        if len(hashes):
            block = bisect_right(self._blocks, (unit, articles[0])) - 1
            if block != self._block:
                self._block, self._common = block, self._search.common_lines(block)
        if not len(self._common):
            return np.zeros(len(hashes), bool)
        found = self._common.take(self._common[:, 0].searchsorted(hashes), axis=0, mode="clip")
        is_repeat: BoolArray = (found[:, 0] == hashes) & (found[:, 1] != articles)
        return is_repeat


def _is_first_of_run(values: IntArray) -> BoolArray:
    return np.append(True, values[1:] != values[:-1])
