"""Batches of a task that can make any one of them without reading those before."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from corpusmill.loaders.batches import Batches, Decoded, Tree, map_arrays


class IndexedBatches(Batches):
    @abstractmethod
    def batch(self, epoch: int, index: int) -> Decoded: ...

    def read(self, epoch: int, first: int = 0, step: int = 1) -> Iterator[Decoded]:
        for number in count(first, step) if self.options.repeat else range(first, len(self), step):
            passed, index = divmod(number, self.per_epoch)
            yield self.batch(epoch + passed, index)

    def read_stacks(self, epoch: int, first: int, height: Callable[[int], int]) -> Iterator[Tree]:
        batches = self.read(epoch, first)
        while stack := [each.for_tf() for each in islice(batches, height(first))]:
            first += len(stack)
            yield map_arrays(lambda *arrays: np.stack(arrays), *stack)
