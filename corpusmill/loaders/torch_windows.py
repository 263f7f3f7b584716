"""Windows by number, for PyTorch's samplers."""

import operator
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from corpusmill.loaders.options import check_whole
from corpusmill.loaders.windows import Stream

Window = tuple[torch.Tensor, torch.Tensor]


class TorchWindows(Dataset[Window]):
    """What `Dataset.windows` returns."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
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
        x, y = map(torch.from_numpy, self._stream.take(int(self._epoch), windows).for_numpy())
        return [*zip(x, y, strict=True)]
