"""What S3, and the services that imitate it, ask of a client: its settings, and the size of parts.

A key is a bucket and a name, as in `bucket/corpus/a.jsonl`. `store` is s3fs's file system.
"""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from corpusmill.concurrency import REQUESTS_AT_ONCE, in_parallel

PART_BYTES = 8 << 20  # a writer holds one part
MOST_PARTS = 10_000  # of one upload
LARGEST_OBJECT_BYTES = 5 * 10**12  # R2 takes little more
LARGEST_COPY_BYTES = 10**9  # that Alibaba's OSS makes in one request

_ATTEMPTS = 6  # as gcsfs makes. botocore's three would lose one of a large job's many requests.
_AMAZON = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")
_BUCKET_IN_HOST = (".aliyuncs.com", ".myqcloud.com", ".tencentcos.cn")  # OSS, and Tencent's COS
_CHECKSUMS = "request_checksum_calculation"


def client_options(users: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for s3fs. `users` are those in fsspec's own configuration, which win."""
    endpoint = users.get("endpoint_url") or users.get("client_kwargs", {}).get("endpoint_url")
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    ours = _config(endpoint, users.get("profile"), variables)
    theirs = users.get("config_kwargs", {})
    config = ours | theirs
    if "s3" in ours:
        config["s3"] = ours["s3"] | (theirs.get("s3") or {})
    return {
        "config_kwargs": config,
        "fixed_upload_size": True,  # R2 refuses parts that differ in size
        "max_concurrency": 1,  # or it asks for an object's size before it reads it
    }


@lru_cache  # by the variables too. Each request comes here, and this reads the AWS files.
def _config(endpoint: str | None, profile_name: str | None, _variables: object) -> dict[str, Any]:
    """botocore's settings for this service, but for those that the user has made."""
    from botocore.config import Config
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.session import Session

    session = Session(profile=profile_name)
    profile = session.get_scoped_config()

    def users(name: str) -> Any:
        return os.environ.get(f"AWS_{name.upper()}") or profile.get(name)

    if not endpoint and not session.get_config_variable("ignore_configured_endpoint_urls"):
        endpoint = ConfiguredEndpointProvider(session.full_config, profile, "s3").provide()
    host = urlsplit(endpoint or "").hostname or ""
    config: dict[str, Any] = {
        "max_pool_connections": REQUESTS_AT_ONCE,
        "retries": {"total_max_attempts": int(users("max_attempts") or _ATTEMPTS)},
    }
    has_style = "addressing_style" in (session.get_config_variable("s3") or {})
    if host.endswith(_BUCKET_IN_HOST) and not has_style:
        config["s3"] = {"addressing_style": "virtual"}
    # Since 1.36, botocore sends a checksum after the body, which OSS and other imitations refuse.
    # Without one it signs the body's SHA-256, so the server can still detect damage.
    is_imitation = host and not host.endswith(_AMAZON)
    if is_imitation and _CHECKSUMS in Config.OPTION_DEFAULTS and not users(_CHECKSUMS):
        config[_CHECKSUMS] = "when_required"
    return config


class Part(NamedTuple):
    """A range of an object's bytes."""

    key: str
    start: int
    stop: int


def parts_to_copy(sizes: Mapping[str, int]) -> list[Part]:
    """Cuts objects into the parts of one upload, which are all of one size but for the last.

    Each object but the last is a full segment. Here a shard of 100 GB is in two:

    >>> parts = parts_to_copy({"a": 83_886_080_000, "b": 16_113_920_000})
    >>> len(parts), parts[5000]
    (5961, Part(key='b', start=0, stop=16777216))
    """
    least = -(-sum(sizes.values()) // (PART_BYTES * MOST_PARTS))
    # A part has one source, so its size must divide a segment's.
    step = PART_BYTES * next(n for n in range(least, MOST_PARTS + 1) if MOST_PARTS % n == 0)
    return [
        Part(key, start, min(start + step, size))
        for key, size in sizes.items()
        for start in range(0, size, step)
    ]


def copy(store: Any, source: str, target: str, size: int) -> None:
    if size < LARGEST_COPY_BYTES:
        store.call_s3("copy_object", **_named(target), CopySource=_named(source))
    else:  # s3fs's own parts, of 50 MiB and one at a time, would stop at 524 GB
        _assemble(store, parts_to_copy({source: size}), target)


def _assemble(store: Any, parts: Sequence[Part], target: str) -> None:
    """Has the store make one object of these parts. No byte passes through this machine."""
    begun = store.call_s3("create_multipart_upload", **_named(target))
    upload = {**_named(target), "UploadId": begun["UploadId"]}

    def copy_part(number: int) -> dict[str, Any]:
        key, start, stop = parts[number - 1]
        source = {"CopySource": _named(key), "CopySourceRange": f"bytes={start}-{stop - 1}"}
        answer = store.call_s3("upload_part_copy", **upload, **source, PartNumber=number)
        return {"PartNumber": number, "ETag": answer["CopyPartResult"]["ETag"]}

    try:
        copied = in_parallel(copy_part, range(1, len(parts) + 1))
        with completing(store, target, sum(part.stop - part.start for part in parts)):
            store.call_s3("complete_multipart_upload", **upload, MultipartUpload={"Parts": copied})
    except OSError:
        with suppress(OSError):
            store.call_s3("abort_multipart_upload", **upload)
        raise


@contextmanager
def completing(store: Any, key: str, size: int) -> Iterator[None]:
    """If the answer to an upload's last request is lost, a retry finds no such upload."""
    try:
        yield
    except FileNotFoundError:
        if store.size(key) != size:
            raise


def _named(key: str) -> dict[str, str]:
    bucket, _, name = key.partition("/")
    return {"Bucket": bucket, "Key": name}


class SegmentedUpload:
    """Writes an object of unknown size, and holds one part of it in memory.

    Parts of 8 MiB fill an upload at 84 GB, and R2 does not let them grow. So a larger object goes
    on in further uploads, its segments, and the store joins those when it is closed.
    """

    def __init__(self, store: Any, key: str) -> None:
        self._store, self._key = store, key
        self.files: dict[str, Any] = {}  # s3fs's, one for each segment, by key
        self._last = self._begin(key)
        self._size, self._is_closed = 0, False

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        if self._size + size > LARGEST_OBJECT_BYTES:
            raise OSError(
                errno.EFBIG,
                f"a file on S3 can have at most {LARGEST_OBJECT_BYTES / 1e12:g} TB, so raise "
                "--num_shards or leave it out",
            )
        while rest:
            if self._last.tell() == PART_BYTES * MOST_PARTS:
                self._last = self._begin(f"{self._key}.segment-{len(self.files)}")
            room = PART_BYTES - self._last.tell() % PART_BYTES
            self._size += self._last.write(rest[:room])
            rest = rest[room:]
        return size

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        sizes = {key: file.tell() for key, file in self.files.items()}
        for key, file in reversed(self.files.items()):
            with completing(self._store, key, sizes[key]):
                file.close()
        if len(sizes) > 1:  # the first has the object's own key, and the whole replaces it
            _assemble(self._store, parts_to_copy(sizes), self._key)
            in_parallel(self._store.rm_file, [*sizes][1:])

    def _begin(self, key: str) -> Any:
        self.files[key] = self._store.open(key, "wb", block_size=PART_BYTES)
        return self.files[key]
