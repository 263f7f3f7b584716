"""Writing records into staged shards, with a new one begun at the size limit."""

import hashlib
import math
from bisect import bisect_right
from io import BufferedIOBase

from corpusmill.arrays import Ragged, offsets_of
from corpusmill.building.receipts import Written
from corpusmill.dataset.manifest import Shard, StoredFile
from corpusmill.dataset.origins import encode_block
from corpusmill.shards import Serializer, ShardFormat
from corpusmill.shards.options import OutputOptions
from corpusmill.sizes import MB
from corpusmill.storage import Location, create_file, for_each


class HashedFile:
    """A file that is created by its first write, and that knows its own size and SHA-256."""

    def __init__(self, path: Location) -> None:
        self._path, self._digest, self.size = path, hashlib.sha256(), 0
        self._file: BufferedIOBase | None = None

    def write(self, data: bytes | memoryview) -> None:
        self._file = self._file or create_file(self._path)
        self._file.write(data)
        self._digest.update(data)
        self.size += len(data)

    def close(self) -> StoredFile | None:
        """None if nothing was ever written."""
        if not self._file:
            return None
        self._file.close()
        return StoredFile(self._path.name, self.size, self._digest.hexdigest())


class _ShardFile:
    def __init__(self, path: Location, number: int, serializer: Serializer) -> None:
        self._file, self._index = HashedFile(path), HashedFile(path.with_name(f"{path.name}.index"))
        self.number, self._serializer = number, serializer
        self._records = 0
        self.plain_bytes = 0  # as the size limit counts them

    def write(self, records: list[bytes]) -> None:
        self._records += len(records)
        self._file.write(self._serializer.add(records))

    def close(self, split: str, pass_index: int | None) -> tuple[Shard, StoredFile | None]:
        self._file.write(self._serializer.finish())
        for piece in self._serializer.index():
            self._index.write(piece)
        stored = vars(self._file.close())
        shard = Shard(**stored, split=split, pass_index=pass_index, records=self._records)
        return shard, self._index.close()


class ShardWriter:
    """Keeps a shard open for each split and pass. The names of its files begin with `prefix`.

    With `stored_as`, the shards are cut as for the dataset's format, but written in another.
    """

    def __init__(
        self,
        folder: Location,
        prefix: str,
        options: OutputOptions,
        shard_format: ShardFormat,
        stored_as: ShardFormat | None = None,
    ) -> None:
        self._folder, self._prefix, self._options = folder, prefix, options
        self._format, self._stored_as = shard_format, stored_as or shard_format
        self._begun: list[_ShardFile] = []
        self._origins = HashedFile(folder / f"{prefix}.origins")
        self._open: dict[tuple[str, int | None], _ShardFile] = {}
        self._closed: dict[int, tuple[Shard, StoredFile | None]] = {}  # by number

    def write(
        self, records: list[bytes], origins: Ragged, split: str, pass_index: int | None
    ) -> None:
        """`origins` has, for each record, rows of a unit, a file and a line."""
        key = split, pass_index
        ends = offsets_of(self._format.sizes(records)).tolist()
        start = 0
        while start < len(records):
            shard = self._open.get(key) or self._begin(key)
            used = shard.plain_bytes
            room = (self._options.shard_limit_mb or math.inf) * MB - used
            fitting = bisect_right(ends, ends[start] + room) - 1
            stop = max(fitting, start if used else start + 1)
            if start < stop:
                shard.write(records[start:stop])
                shard.plain_bytes += ends[stop] - ends[start]
                self._origins.write(encode_block(shard.number, origins.between(start, stop)))
            if stop < len(records):
                self._close(key)
            start = stop

    def close(self) -> Written:
        for_each(self._close, [*self._open], self._folder)  # in a store, each is an upload
        files = [self._closed[number] for number in sorted(self._closed)]
        indexes = [index for _, index in files if index]
        sizes = [shard.plain_bytes for shard in self._begun]
        return Written([shard for shard, _ in files], sizes, indexes, self._origins.close())

    def _begin(self, key: tuple[str, int | None]) -> _ShardFile:
        number = len(self._begun)
        path = self._folder / f"{self._prefix}.{key[0]}.{key[1]}.{number}"
        serializer = self._stored_as.serializer(self._options.compression)
        self._open[key] = _ShardFile(path, number, serializer)
        self._begun.append(self._open[key])
        return self._open[key]

    def _close(self, key: tuple[str, int | None]) -> None:
        shard = self._open.pop(key)
        self._closed[shard.number] = shard.close(*key)
