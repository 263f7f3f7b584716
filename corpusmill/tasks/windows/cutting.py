"""Windows of a token stream, with `y` one token ahead of `x`."""

import hashlib

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.batches import IndexedBatches, Request, Shape, Tree
from corpusmill.batching.options import check_whole
from corpusmill.batching.shares import share_of
from corpusmill.batching.spool import Spool
from corpusmill.errors import UsageError
from corpusmill.records.features import TOKEN_IDS
from corpusmill.records.permutation import permuted

DEFAULT_STEPS = 35


class TokenStream:
    """Every epoch has as many windows as the largest offset leaves, since samplers count once."""

    def __init__(self, request: Request, num_steps: int, offset: int | None) -> None:
        check_whole("num_steps", num_steps, 1)
        if offset is not None:
            check_whole("offset", offset, 0)
        self._steps, self._offset, self._seed = int(num_steps), offset, request.options.seed
        self._spool = Spool(request, {TOKEN_IDS: request.manifest.settings.tokenizer["vocab_size"]})
        tokens = len(self._spool.features[TOKEN_IDS].values)
        self.windows = (tokens - 1 - (num_steps - 1 if offset is None else offset)) // num_steps
        if self.windows < 1:
            raise UsageError(
                f"{request.folder} has {tokens:,} tokens, too few for a window of {num_steps:,} at "
                "every offset. Lower num_steps, or pass offset=0."
            )

    def offset(self, epoch: int) -> int:
        if self._offset is not None:
            return int(self._offset)
        digest = hashlib.blake2b(f"offset {self._seed} {epoch}".encode(), digest_size=8).digest()
        return int.from_bytes(digest) % self._steps

    def take(self, epoch: int, windows: IntArray) -> tuple[IntArray, IntArray]:
        places = (self.offset(epoch) + windows * self._steps)[:, None] + np.arange(self._steps + 1)
        ids = self._spool.features[TOKEN_IDS].values[places]
        return ids[:, :-1].astype(np.int64), ids[:, 1:].astype(np.int64)


class WindowBatches(IndexedBatches):
    def __init__(
        self, request: Request, *, num_steps: int = DEFAULT_STEPS, offset: int | None = None
    ) -> None:
        self._stream = stream = TokenStream(request, num_steps, offset)
        super().__init__(request, num_steps=int(num_steps), offset=offset and int(offset))
        options = request.options
        if options.repeat:  # which promises full batches
            options = options.changed(repeat=False, drop_remainder=True)
        self._share = share_of(stream.windows, options, "windows")
        self.per_epoch, self.width = self._share.batches, num_steps

    def batch(self, epoch: int, index: int) -> Tree:
        share, options = self._share, self.options
        windows = share.first + np.arange(share.batch_start(index), share.batch_start(index + 1))
        if options.shuffle:
            windows = permuted(windows, self._stream.windows, f"windows {options.seed} {epoch}")
        return self._stream.take(epoch, windows)

    def tf_shapes(self, rows: int | None) -> Tree:
        return (Shape((rows, self.width), np.int64),) * 2
