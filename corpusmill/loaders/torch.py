"""The PyTorch views: the NumPy loader's batches for any number of workers, and windows."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from corpusmill.batching.batches import USE_CACHE, Batches, Request, Tree, map_arrays
from corpusmill.batching.options import check_whole
from corpusmill.errors import UsageError
from corpusmill.loaders.numpy import NumpyLoader, Position
from corpusmill.tasks.windows.cutting import TokenStream

Window = tuple[torch.Tensor, torch.Tensor]

_MAX_WORKERS = 1024
_KEYS = 1 << 40


def _shared(size: int) -> torch.Tensor:
    tensor: torch.Tensor = torch.zeros(size, dtype=torch.int64, device="cpu").share_memory_()
    return tensor


class _SharesTensors:
    """Its tensors are in memory that a DataLoader's workers share."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, torch.Tensor):
                value.share_memory_()  # a copy made by pickle or deepcopy is not shared yet


class _Iterations(_SharesTensors):
    """Counts the iterations over a dataset.

    A DataLoader tells its dataset nothing when an epoch begins: each worker just iterates over its
    own copy. So each worker counts its iterations here, and the main process pins a position to
    one.
    """

    def __init__(self) -> None:
        self._counts = _shared(_MAX_WORKERS)
        self._pinned = _shared(3)  # an iteration, and the position at which it begins
        self._claim = _shared(1)  # the first iteration of the newest workers, and their key
        self._has_joined = False  # in a worker's copy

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
        worker = get_worker_info()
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


class TorchLoader(NumpyLoader, IterableDataset[Tree]):
    """What `to_torch` returns."""

    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._iterations = _Iterations()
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
        false = torch.zeros((), dtype=torch.bool, device="cpu")
        return record | {USE_CACHE: false.as_subclass(OffInRecord)}


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype.type.__name__ == "bfloat16":  # which PyTorch does not take from NumPy
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class OffInBatch(list[Any]):
    """`use_cache=False` as an entry of a batch, for a loader that was not given the model.

    transformers keeps articles apart by their positions only while it keeps no cache, and a cache
    is its default. A plain False cannot say so from within a batch: collators stack it into a row
    of values, and Accelerate refuses what is not a tensor. An empty list is as false, and has
    nothing in it to stack, cut or send. Loops that move each entry to a device may treat it as a
    tensor.
    """

    def to(self, *_: Any, **__: Any) -> Self:
        return self

    cpu = cuda = to


class OffInRecord(torch.Tensor):
    """A single record's entry: a false tensor, which a collator stacks into an `OffInBatch`."""

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is torch.stack:
            return OffInBatch()
        if func is torch.Tensor.tolist:  # as a tokenizer's `pad` does, before it adds a mask
            raise UsageError(
                "a collator that pads these records would let their articles see each other. Pass "
                "model=model to to_torch, which then keeps them apart under any collator."
            )
        return super().__torch_function__(func, types, args, kwargs)  # type: ignore[no-untyped-call]


class TorchWindows(_SharesTensors, Dataset[Window]):
    """What `Dataset.windows` returns."""

    def __init__(self, request: Request, num_steps: int, offset: int | None) -> None:
        self._stream = TokenStream(request, num_steps, offset)
        self._epoch = _shared(1)  # so that set_epoch reaches a DataLoader's persistent workers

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
