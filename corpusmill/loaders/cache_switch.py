"""`use_cache=False` as an entry of a PyTorch batch, for a loader that was not given the model.

transformers keeps articles apart by their positions only while it keeps no cache, and a cache is
its default. A plain False cannot say so from within a batch: collators stack it into a row of
values, and Accelerate refuses what is not a tensor. An empty list is as false, and has nothing in
it to stack, cut or send.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch

from corpusmill.errors import UsageError


class OffInBatch(list[Any]):
    """A batch's entry. Loops that move each entry to a device may treat it as a tensor."""

    def to(self, *_: Any, **__: Any) -> Self:
        return self

    cpu = cuda = to


class OffInRecord(torch.Tensor):
    """A single record's entry: a false tensor, which a collator stacks into an `OffInBatch`."""

    @classmethod
    def new_one(cls) -> "OffInRecord":
        return torch.zeros((), dtype=torch.bool, device="cpu").as_subclass(cls)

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
