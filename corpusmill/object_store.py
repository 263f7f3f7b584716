"""Requests to S3 and Cloud Storage. Each fails with an OSError, and works after a fork.

A key is a bucket and a name, as in `bucket/corpus/a.jsonl`. The clients retry by themselves.
"""

import errno
import io
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from corpusmill import s3
from corpusmill.concurrency import in_parallel

_MOST_DELETED = 1000  # by one request to S3


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Each client has errors of its own for a refusal, a missing key or a dead server."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(errno.EIO, str(error)) from error


@contextmanager
def client(scheme: str) -> Iterator[Any]:
    """This process's own. A path would keep the first one, which is dead in a forked process."""
    import fsspec

    options: dict[str, Any] = {"use_listings_cache": False}  # other machines write there too
    with _as_os_errors():
        if scheme == "s3":
            options |= s3.client_options(fsspec.config.conf.get("s3", {}))
        yield fsspec.filesystem(scheme, **options)


# Below, fsspec's cp and rm are avoided: they would take a [ or * in a name for a pattern.
def copy(scheme: str, source: str, target: str, size: int | None) -> None:
    """Knowing the size saves a request."""
    with client(scheme) as store:
        if scheme == "s3":
            s3.copy(store, source, target, store.size(source) if size is None else size)
        else:
            store.cp_file(source, target)


def delete(scheme: str, keys: Sequence[str]) -> None:
    """They are in one bucket. A missing one is no error."""

    def delete_one(key: str) -> None:
        with suppress(FileNotFoundError):
            store.rm_file(key)

    def delete_batch(first: int) -> None:
        bucket = keys[0].partition("/")[0]
        names = [{"Key": key.partition("/")[2]} for key in keys[first : first + _MOST_DELETED]]
        request = {"Objects": names, "Quiet": True}
        answer = store.call_s3("delete_objects", Bucket=bucket, Delete=request)
        for failed in answer.get("Errors", ()):
            delete_one(f"{bucket}/{failed['Key']}")  # which is retried, or raises

    with client(scheme) as store:
        if scheme == "s3" and len(keys) > 1:
            # Some servers that imitate S3 lack this request, or the checksum that comes with it.
            with suppress(OSError):
                in_parallel(delete_batch, range(0, len(keys), _MOST_DELETED))
                return
        in_parallel(delete_one, keys)


class _Block(NamedTuple):
    start: int
    stop: int
    data: Future[bytes]


class ObjectReader(io.RawIOBase):
    """Reads the version of an object that it opened, with `blocks_ahead` requests under way."""

    def __init__(self, scheme: str, key: str, block_bytes: int, blocks_ahead: int) -> None:
        self._pool = ThreadPoolExecutor(1 + blocks_ahead)
        self._blocks: deque[_Block] = deque()  # consecutive
        self._block_bytes, self._blocks_ahead, self._position = block_bytes, blocks_ahead, 0
        with client(scheme) as store:
            # The clients' own ways of reading ahead differ, and gcsfs's ignores the block size.
            self._file = store.open(key, "rb", cache_type="none")
            self.details: dict[str, Any] = self._file.details
        if scheme == "gs":  # s3fs does as much by itself
            self._file.generation, self._file.concurrency = self.details["generation"], 1
        if blocks_ahead and self._file.size:
            self._request(0, block_bytes)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        block = self._current_block(len(buffer))
        data = memoryview(block.data.result())[self._position - block.start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        self._blocks.clear()
        super().close()

    def _current_block(self, wanted: int) -> _Block:
        blocks = self._blocks
        while blocks and not blocks[0].start <= self._position < blocks[0].stop:
            blocks.popleft()
        if not blocks:
            self._request(self._position, max(wanted, self._block_bytes))
        while len(blocks) <= self._blocks_ahead and blocks[-1].stop < self._file.size:
            self._request(blocks[-1].stop, self._block_bytes)
        return blocks[0]

    def _request(self, start: int, size: int) -> None:
        stop = min(start + size, self._file.size)
        self._blocks.append(_Block(start, stop, self._pool.submit(self._fetch, start, stop)))

    def _fetch(self, start: int, stop: int) -> bytes:
        with _as_os_errors():
            data: bytes = self._file.cache.fetcher(start, stop)
        if len(data) != stop - start:
            raise OSError(errno.EIO, "the store sent another number of bytes than it listed")
        return data


class ObjectWriter(io.BufferedIOBase):
    """The object is there, whole, once this is closed. Its key must be a new one."""

    def __init__(self, scheme: str, key: str, block_bytes: int) -> None:
        self._scheme, self._key, self._size = scheme, key, 0
        self._files: Mapping[str, Any] = {}  # the client's own
        with client(scheme) as store:
            if scheme == "s3":
                self._file: Any = s3.SegmentedUpload(store, key)
                self._files = self._file.files
            else:
                self._file = store.open(key, "wb", block_size=block_bytes)
                self._files = {key: self._file}

    def write(self, data: Any) -> int:
        with _as_os_errors():
            size: int = self._file.write(data)
        self._size += size
        return size

    def close(self) -> None:
        with client(self._scheme) as store, s3.completing(store, self._key, self._size):
            self._file.close()

    def __del__(self) -> None:
        """An attempt that was given up must not store half a file."""
        for file in self._files.values():
            file.closed = True
