"""The PyTorch views: the NumPy loader's batches for any number of workers, and windows."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from corpusmill.batching.batches import USE_CACHE, Batches, Request, Tree, map_arrays
from corpusmill.batching.options import check_whole
from corpusmill.errors import UsageError
from corpusmill.loaders.cache_switch import OffInBatch, OffInRecord
from corpusmill.loaders.iterations import Iterations
from corpusmill.loaders.numpy import NumpyLoader, Position
from corpusmill.tasks.windows.cutting import Stream

Window = tuple[torch.Tensor, torch.Tensor]


class TorchLoader(NumpyLoader, IterableDataset[Tree]):
    """What `to_torch` returns."""

    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._iterations = Iterations()
        self._own_iterations = 0  # how many had been taken after this process's last
        self._restored: Position | None = None  # in a worker of torchdata's StatefulDataLoader

    def __iter__(self) -> Iterator[Tree]:
        worker = get_worker_info()
        if worker is None:
            return super().__iter__()
        iteration = self._iterations.take()
        epoch, batch = self._iterations.start_of(iteration)
        step = worker.num_workers if self._batches.options.batch_size else 1
        self._reached = self._restored or Position(epoch, batch + worker.id)
        if self._restored:
            self._iterations.pin(iteration, Position(self._restored.epoch, 0))
            self._restored = None
        # Single records all come from one worker. The DataLoader batches each worker's apart, so
        # several would give more batches than its len(), and Trainer would drop the extra ones.
        return self._read(self._reached, step) if worker.id < step else iter(())

    def state_dict(self, batches_done: int | None = None) -> dict[str, Any]:
        """Workers read ahead, so with them, pass the batches taken since the loop last began."""
        iterations = self._iterations
        if batches_done is not None and not iterations.is_pinned_ahead:
            check_whole("batches_done", batches_done, 0)
            epoch, batch = iterations.start_of(iterations.taken - 1)
            return self._state(Position(epoch, batch + batches_done))
        if not (
            get_worker_info()
            or iterations.is_pinned_ahead
            or iterations.taken == self._own_iterations
        ):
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
        return self._iterations.start_of(self._iterations.taken)

    def _begin(self) -> Position:
        self._own_iterations = self._iterations.take() + 1
        return self._iterations.start_of(self._own_iterations - 1)

    def _move_to(self, position: Position) -> None:
        self._reached = position
        self._iterations.pin(self._iterations.taken, position)

    def _shown(self, batch: Tree) -> Tree:
        tensors = map_arrays(_as_tensor, batch)
        has_switch = isinstance(tensors, dict) and USE_CACHE in tensors
        return tensors | {USE_CACHE: OffInBatch()} if has_switch else tensors

    def _with_cache_off(self, record: Tree) -> Tree:
        return record | {USE_CACHE: OffInRecord.new_one()}


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype.type.__name__ == "bfloat16":  # which PyTorch does not take from NumPy
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class TorchWindows(Dataset[Window]):
    """What `Dataset.windows` returns."""

    def __init__(self, request: Request, num_steps: int, offset: int | None) -> None:
        self._stream = Stream(request, num_steps, offset)
        # Shared, so that set_epoch reaches a DataLoader's persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu").share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._epoch.share_memory_()  # a copy made by pickle or deepcopy is not shared yet

    def set_epoch(self, epoch: int) -> None:
        """Move to this epoch's offset. Call it on every rank, beside the sampler's `set_epoch`."""
        check_whole("epoch", epoch, 0)
        self._epoch.fill_(epoch)

    @property
    def offset(self) -> int:
        return self._stream.offset(int(self._epoch))

    def __len__(self) -> int:
        return self._stream.windows

    def __getitem__(self, index: int) -> Window:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: list[int]) -> list[Window]:
        numbers = range(len(self))
        windows = np.array([numbers[operator.index(each)] for each in indexes], np.int64)
        x, y = map(torch.from_numpy, self._stream.take(int(self._epoch), windows))
        return [*zip(x, y, strict=True)]
