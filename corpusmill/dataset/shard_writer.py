"""Writing records into staged shards, with a new one begun at the size limit."""

import hashlib
import math
import zlib
from bisect import bisect_right

import numpy as np

from corpusmill.arrays import offsets_of
from corpusmill.dataset.manifest import Shard
from corpusmill.records.framing import FRAME_BYTES, frame
from corpusmill.settings import MB, OutputOptions
from corpusmill.storage import Location, create_file

_GZIP_LEVEL = 1  # higher levels take several times as long as all the rest of the job


class _ShardFile:
    def __init__(self, path: Location, *, compress: bool) -> None:
        self._name, self._file = path.name, create_file(path)
        # One gzip member, with no time stamp.
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=16 + zlib.MAX_WBITS) if compress else None
        self._digest = hashlib.sha256()
        self._records = self._stored_bytes = self.plain_bytes = 0

    def write(self, examples: list[bytes]) -> None:
        framed = frame(examples)
        self._records += len(examples)
        self.plain_bytes += len(framed)
        self._store(self._gzip.compress(framed) if self._gzip else framed)

    def _store(self, data: bytes) -> None:
        self._file.write(data)
        self._digest.update(data)
        self._stored_bytes += len(data)

    def close(self, split: str, pass_index: int | None) -> Shard:
        if self._gzip:
            self._store(self._gzip.flush())
        self._file.close()
        sha256 = self._digest.hexdigest()
        return Shard(self._name, self._stored_bytes, sha256, split, pass_index, self._records)


class ShardWriter:
    """Keeps a shard open for each split and pass. Their names begin with `prefix`."""

    def __init__(self, folder: Location, prefix: str, options: OutputOptions) -> None:
        self._folder, self._prefix, self._options = folder, prefix, options
        self._open: dict[tuple[str, int | None], _ShardFile] = {}
        self._closed: list[Shard] = []

    def write(self, examples: list[bytes], split: str, pass_index: int | None) -> None:
        key = split, pass_index
        ends = offsets_of(
            np.fromiter(map(len, examples), int, len(examples)) + FRAME_BYTES
        ).tolist()
        start = 0
        while start < len(examples):
            if key not in self._open:
                path = self._folder / f"{self._prefix}.{split}.{pass_index}.{len(self._closed)}"
                self._open[key] = _ShardFile(path, compress=self._options.compression == "gzip")
            shard = self._open[key]
            room = (self._options.shard_limit_mb or math.inf) * MB - shard.plain_bytes
            fitting = bisect_right(ends, ends[start] + room) - 1
            stop = max(fitting, start if shard.plain_bytes else start + 1)
            shard.write(examples[start:stop])
            if stop < len(examples):
                self._closed.append(self._open.pop(key).close(*key))
            start = stop

    def close(self) -> list[Shard]:
        return self._closed + [shard.close(*key) for key, shard in self._open.items()]
