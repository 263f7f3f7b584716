"""Counting the iterations over a dataset, in memory that a DataLoader's workers share.

A DataLoader tells its dataset nothing when an epoch begins: each worker just iterates over its own
copy. So each worker counts its iterations here, and the main process pins a position to one.
"""

from typing import Any

import torch

from corpusmill.loaders.numpy import Position

_MAX_WORKERS = 1024
_KEYS = 1 << 40


class Iterations:
    def __init__(self) -> None:
        self._counts = _shared(_MAX_WORKERS)
        self._pinned = _shared(3)  # an iteration, and the position at which it begins
        self._claim = _shared(1)  # the first iteration of the newest workers, and their key
        self._has_joined = False  # in a worker's copy

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for tensor in self._counts, self._pinned, self._claim:
            tensor.share_memory_()  # a copy made by pickle or deepcopy is not shared yet

    @property
    def taken(self) -> int:
        return int(self._counts.max())

    @property
    def is_pinned_ahead(self) -> bool:
        return int(self._pinned[0]) == self.taken

    def pin(self, iteration: int, position: Position) -> None:
        self._pinned[:] = torch.tensor([iteration, *position])

    def start_of(self, iteration: int) -> Position:
        pinned, epoch, batch = self._pinned.tolist()
        return Position(max(epoch + iteration - pinned, 0), batch if iteration == pinned else 0)

    def take(self) -> int:
        """The number of the iteration that now begins: the same in all its workers."""
        worker = torch.utils.data.get_worker_info()
        if worker is None:
            iteration = self.taken
            self._counts[:] = iteration + 1
            return iteration
        iteration = int(self._counts[worker.id])
        if not self._has_joined:
            # Iterators share a seed if the user sets PyTorch's before each epoch.
            key = (worker.seed - worker.id) * _MAX_WORKERS + worker.num_workers
            iteration = self._join(iteration, key % _KEYS)
            self._has_joined = True
        self._counts[worker.id] = iteration + 1
        return iteration

    def _join(self, own_count: int, key: int) -> int:
        """A new worker's count is behind if there were fewer workers before, or one was killed.

        The workers of one iterator share a key. Each writes the claim before its count, and reads
        it after the counts, so they agree without a lock.
        """
        taken = self.taken
        claimed, claimed_key = divmod(int(self._claim), _KEYS)
        iteration = claimed if claimed_key == key and claimed >= own_count else taken
        self._claim[0] = iteration * _KEYS + key
        return iteration


def _shared(size: int) -> torch.Tensor:
    tensor: torch.Tensor = torch.zeros(size, dtype=torch.int64, device="cpu").share_memory_()
    return tensor
