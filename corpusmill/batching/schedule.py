"""Which source of a mixture comes at each position. It is arithmetic, so any position is a seek.

Two sources share positions as the pixels of a straight line do: in any stretch, each is within one
of its due. More are split in two again and again, by Huffman's tree. A source is then within one of
its due at each level, and the levels above it count for less and less, so it is within four in all.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IntArray

_POSITIONS_AT_ONCE = 1 << 14


class _Node(NamedTuple):
    size: int  # its positions
    source: int  # the first below it, which settles ties
    halves: "tuple[_Node, ...]" = ()


class Schedule:
    """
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
