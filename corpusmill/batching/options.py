"""The arguments that all loaders take. See docs/loading.md."""

from copy import copy
from numbers import Integral
from typing import Any, Self

from corpusmill.batch import TRAIN
from corpusmill.errors import UsageError


def check_whole(name: str, value: object, lowest: int) -> None:
    if not isinstance(value, Integral) or int(value) < lowest:
        raise UsageError(f"{name} must be a whole number, at least {lowest}, got {value!r}")


class LoadOptions:
    """Its constructor's arguments are those of `to_numpy`, `to_torch` and `to_tf`."""

    is_for_keras = False

    def __init__(
        self,
        batch_size: int | None = 32,  # None for single records
        *,
        split: str = TRAIN,
        seed: int = 0,
        shuffle: bool = True,
        repeat: bool = False,
        drop_remainder: bool = False,
        rank: int = 0,
        world_size: int = 1,
        seq2seq_mask: bool | None = None,
        record_numbers: bool = False,
        **task_options: Any,
    ) -> None:
        if batch_size is not None:
            check_whole("batch_size", batch_size, 1)
        check_whole("world_size", world_size, 1)
        if rank not in range(world_size):
            raise UsageError(
                f"rank must be at least 0 and below world_size ({world_size}), got {rank!r}"
            )
        self.batch_size, self.records_per_batch = batch_size, batch_size or 1
        self.split, self.seed, self.shuffle = split, seed, shuffle
        self.repeat, self.drop_remainder = repeat, drop_remainder
        self.rank, self.world_size = rank, world_size
        self.seq2seq_mask, self.record_numbers = seq2seq_mask, record_numbers
        self.task_options = task_options

    def changed(self, **values: Any) -> Self:
        other = copy(self)
        vars(other).update(values)
        return other
