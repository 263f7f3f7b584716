"""How many records each source of a mixture gives to a rank's epoch, and at which positions.

It is arithmetic, so any position is a seek.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import GOLDEN, IntArray

_POSITIONS_AT_ONCE = 1 << 14


def dealt(first: int, stop: int, rank: int, ranks: int) -> range:
    """Deal the items from `first` up to `stop` to the ranks in turn, and make each one's a run.

    >>> [dealt(1, 6, rank, ranks=3) for rank in range(3)]
    [range(0, 1), range(1, 3), range(3, 5)]
    """

    def to_ranks_below(limit: int) -> int:
        low, high = (end // ranks * limit + min(end % ranks, limit) for end in (first, stop))
        return high - low

    return range(to_ranks_below(rank), to_ranks_below(rank + 1))


class Quotas:
    """`draws` are what each source, of these `sizes`, gives to an epoch on all ranks together.

    Each rank has its own part of every source, and repeats that part as often as the weights ask.

    >>> quotas = Quotas(sizes=[8, 2, 5], draws=[8, 6, 0], rank=1, ranks=2)
    >>> quotas.in_epoch(0), quotas.parts[:2]
    ([4, 3, 0], [range(4, 8), range(1, 2)])
    """

    def __init__(
        self, sizes: Sequence[int], draws: Sequence[float], rank: int = 0, ranks: int = 1
    ) -> None:
        self._rank, self._ranks = rank, ranks
        sizes = [size if drawn else 0 for size, drawn in zip(sizes, draws, strict=True)]
        self.total = max(round(sum(draws)), sum(sizes))
        self.records = len(dealt(0, self.total, rank, ranks))
        # Each source is dealt on from where the last ended, so the ranks' sums stay even.
        parts = [dealt(*ends, rank, ranks) for ends in pairwise([0, *accumulate(sizes)])]
        self._once = [*map(len, parts)]
        self._repeated = [*accumulate(max(d - s, 0) for d, s in zip(draws, sizes, strict=True))]
        # A source with fewer records than there are ranks leaves some ranks no part to repeat.
        self.parts = [part or range(size) for part, size in zip(parts, sizes, strict=True)]

    def in_epoch(self, epoch: int) -> list[int]:
        """The repeats are rounded anew for each epoch and rank, so that no source is favoured."""
        spare, whole = self.records - sum(self._once), self._repeated[-1] or 1
        shift = (epoch * self._ranks + self._rank) * GOLDEN % 1
        ends = [min(int(each / whole * spare + shift), spare) for each in self._repeated]
        repeats = (high - low for low, high in pairwise([0, *ends]))
        return [once + more for once, more in zip(self._once, repeats, strict=True)]


class _Node(NamedTuple):
    size: int  # its positions
    source: int  # the first below it, which settles ties
    halves: "tuple[_Node, ...]" = ()


class Schedule:
    """Which source comes at each position.

    Two sources share positions as the pixels of a straight line do: in any stretch, each is within
    one of its due. More are split in two again and again, by Huffman's tree. A source is then
    within one of its due at each level, and the levels above it count for less and less, so it is
    within four in all.

    >>> schedule = Schedule([6, 3, 1])
    >>> [*schedule.sources_from(0)], schedule.taken_before(5)
    ([0, 1, 0, 2, 0, 0, 1, 0, 1, 0], [3, 1, 1])
    """

    def __init__(self, quotas: Sequence[int]) -> None:
        """Source n gets exactly `quotas[n]` of the positions."""
        nodes = sorted(_Node(quota, source) for source, quota in enumerate(quotas) if quota)
        while len(nodes) > 1:
            one, other = heapq.heappop(nodes), heapq.heappop(nodes)
            heapq.heappush(nodes, _Node(one.size + other.size, one.source, (one, other)))
        self._root, self._sources = nodes[0], len(quotas)

    def taken_before(self, position: int) -> list[int]:
        """How many of the earlier positions each source has."""
        taken, waiting = [0] * self._sources, [(self._root, position)]
        while waiting:
            node, count = waiting.pop()
            if node.halves:
                first = _split(node, count)[0]
                waiting += zip(node.halves, (first, count - first), strict=True)
            else:
                taken[node.source] = count
        return taken

    def sources_from(self, position: int) -> Iterator[int]:
        for start in range(position, self._root.size, _POSITIONS_AT_ONCE):
            count = min(_POSITIONS_AT_ONCE, self._root.size - start)
            yield from _sources(self._root, start, count).tolist()


def _split(node: _Node, position: int) -> tuple[int, int]:
    """The first half's share of the node's positions before this one, and the remainder."""
    return divmod(position * node.halves[0].size + node.size // 2, node.size)


def _sources(node: _Node, start: int, count: int) -> IntArray:
    sources = np.full(count, node.source)
    if node.halves and count:
        before, remainder = _split(node, start)
        shares = (remainder + np.arange(count + 1) * node.halves[0].size) // node.size
        is_first, firsts = np.diff(shares) > 0, int(shares[-1])
        sources[is_first] = _sources(node.halves[0], before, firsts)
        sources[~is_first] = _sources(node.halves[1], start - before, count - firsts)
    return sources
