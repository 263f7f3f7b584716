"""TFRecord framing: length, the length's checksum, payload, the payload's checksum."""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import BufferedIOBase
from itertools import chain
from typing import Any

import google_crc32c
import numpy as np

FRAME_BYTES = 16  # added to each payload
MAX_RECORD_BYTES = 1 << 28


class DamagedRecordError(Exception):
    pass


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _checksum(data: bytes) -> bytes:
    return int.to_bytes(_masked(google_crc32c.value(data)), 4, "little")


@lru_cache(maxsize=1 << 14)
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def frame(payloads: Sequence[bytes]) -> bytes:
    crcs = np.fromiter(map(google_crc32c.value, payloads), np.uint32, len(payloads))
    checksums = _masked(crcs).astype("<u4").view("V4").tolist()
    parts = zip(map(_header, map(len, payloads)), payloads, checksums, strict=True)
    return b"".join(chain.from_iterable(parts))


def read_frames(file: BufferedIOBase, max_size: int) -> Iterator[bytes]:
    """The payloads of a TFRecord file, with both checksums of each checked."""
    while header := file.read(12):
        size = int.from_bytes(header[:8], "little")
        if header != _header(size) or size > max_size:
            raise DamagedRecordError("has a damaged length")
        payload, checksum = file.read(size), file.read(4)
        if len(checksum) < 4:
            raise DamagedRecordError("is cut short")
        if checksum != _checksum(payload):
            raise DamagedRecordError("fails its CRC")
        yield payload
