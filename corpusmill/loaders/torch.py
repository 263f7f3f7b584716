"""The PyTorch loader: the NumPy loader's batches, in the same order for any number of workers."""

from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from corpusmill.errors import UsageError
from corpusmill.loaders.batches import Batches, Decoded, Tree, map_arrays
from corpusmill.loaders.numpy import NumpyLoader, Position
from corpusmill.loaders.options import check_whole
from corpusmill.loaders.turns import Turns


class TorchLoader(NumpyLoader, IterableDataset[Tree]):
    """What `to_torch` returns."""

    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._turns = Turns()
        self._own_turns = 0  # how many had been taken after this process's last
        self._restored: Position | None = None  # in a worker of torchdata's StatefulDataLoader

    def __iter__(self) -> Iterator[Tree]:
        worker = get_worker_info()
        if worker is None:
            return super().__iter__()
        turn = self._turns.take()
        epoch, batch = self._turns.start_of(turn)
        step = worker.num_workers if self._batches.options.batch_size else 1
        self._reached = self._restored or Position(epoch, batch + worker.id)
        if self._restored:
            self._turns.pin(turn, Position(self._restored.epoch, 0))
            self._restored = None
        # Single records all come from one worker. The DataLoader batches each worker's apart, so
        # several would give more batches than its len(), and Trainer would drop the extra ones.
        return self._read(self._reached, step) if worker.id < step else iter(())

    def state_dict(self, batches_done: int | None = None) -> dict[str, Any]:
        """Workers read ahead, so with them, pass the batches taken since the loop last began."""
        turns = self._turns
        if batches_done is not None and not turns.is_pinned_ahead:
            check_whole("batches_done", batches_done, 0)
            epoch, batch = turns.start_of(turns.taken - 1)
            return self._state(Position(epoch, batch + batches_done))
        if not (get_worker_info() or turns.is_pinned_ahead or turns.taken == self._own_turns):
            raise UsageError(
                "this loader is read by DataLoader workers, which run ahead of your loop. Call "
                "state_dict(batches_done=N), with the batches taken since the loop last began."
            )
        return super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if get_worker_info():
            self._restored = self._position(state)
        else:
            super().load_state_dict(state)

    def _upcoming(self) -> Position:
        return self._turns.start_of(self._turns.taken)

    def _begin(self) -> Position:
        self._own_turns = self._turns.take() + 1
        return self._turns.start_of(self._own_turns - 1)

    def _move_to(self, position: Position) -> None:
        self._reached = position
        self._turns.pin(self._turns.taken, position)

    def _shown(self, batch: Decoded) -> Tree:
        return map_arrays(_as_tensor, batch.for_numpy())


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:  # which PyTorch does not take from NumPy
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
