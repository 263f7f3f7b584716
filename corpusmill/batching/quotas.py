"""How many records of each source of a mixture a rank gets in an epoch.

Each rank has its own part of every source, and repeats that part as often as the weights ask.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from corpusmill.arrays import GOLDEN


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
