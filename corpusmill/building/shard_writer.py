"""Writing records into staged shards, with a new one begun at the size limit."""

import hashlib
import math
from bisect import bisect_right
from typing import BinaryIO

import numpy as np

from corpusmill.arrays import offsets_of
from corpusmill.dataset.manifest import Shard, StoredFile
from corpusmill.settings import MB, OutputOptions
from corpusmill.shards import shard_format
from corpusmill.storage import Location, create_file


class HashedFile:
    """A file that is created by its first write, and that knows its own size and SHA-256."""

    def __init__(self, path: Location) -> None:
        self._path, self._digest, self._size = path, hashlib.sha256(), 0
        self._file: BinaryIO | None = None

    def write(self, data: bytes | memoryview) -> None:
        self._file = self._file or create_file(self._path)
        self._file.write(data)
        self._digest.update(data)
        self._size += len(data)

    def close(self) -> StoredFile | None:
        """None if nothing was ever written."""
        if not self._file:
            return None
        self._file.close()
        return StoredFile(self._path.name, self._size, self._digest.hexdigest())


class _ShardFile:
    def __init__(self, path: Location, compression: str) -> None:
        self._file, self._serializer = HashedFile(path), shard_format().serializer(compression)
        self._records = self.plain_bytes = 0

    def write(self, records: list[bytes], plain_bytes: int) -> None:
        self._records += len(records)
        self.plain_bytes += plain_bytes
        self._file.write(self._serializer.add(records))

    def close(self, split: str, pass_index: int | None) -> Shard:
        self._file.write(self._serializer.finish())
        stored = vars(self._file.close())
        return Shard(**stored, split=split, pass_index=pass_index, records=self._records)


class ShardWriter:
    """Keeps a shard open for each split and pass. Their names begin with `prefix`."""

    def __init__(self, folder: Location, prefix: str, options: OutputOptions) -> None:
        self._folder, self._prefix, self._options = folder, prefix, options
        self._open: dict[tuple[str, int | None], _ShardFile] = {}
        self._closed: list[Shard] = []

    def write(self, records: list[bytes], split: str, pass_index: int | None) -> None:
        key = split, pass_index
        sizes = np.fromiter(map(len, records), int, len(records))
        ends = offsets_of(sizes + shard_format().RECORD_OVERHEAD).tolist()
        start = 0
        while start < len(records):
            if key not in self._open:
                path = self._folder / f"{self._prefix}.{split}.{pass_index}.{len(self._closed)}"
                self._open[key] = _ShardFile(path, self._options.compression)
            shard = self._open[key]
            room = (self._options.shard_limit_mb or math.inf) * MB - shard.plain_bytes
            fitting = bisect_right(ends, ends[start] + room) - 1
            stop = max(fitting, start if shard.plain_bytes else start + 1)
            shard.write(records[start:stop], ends[stop] - ends[start])
            if stop < len(records):
                self._closed.append(self._open.pop(key).close(*key))
            start = stop

    def close(self) -> list[Shard]:
        return self._closed + [shard.close(*key) for key, shard in self._open.items()]
