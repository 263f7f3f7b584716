"""TFRecord shards: `tf.train.Example`s, each in a frame, and maybe all in gzip.

A frame is the length, the length's checksum, the payload and the payload's checksum.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from io import BufferedIOBase
from itertools import chain
from typing import TYPE_CHECKING, Any

import google_crc32c
from etils import epy

from corpusmill.records.features import Feature, Schema, Table
from corpusmill.shards import DamagedRecordError, Decoded, FormatSpec, Stream, decompressed
from corpusmill.storage import Location

with epy.lazy_imports():
    import numpy as np

    from corpusmill import arrays
    from corpusmill.shards.tfrecord import examples, message

if TYPE_CHECKING:
    from numpy.typing import NDArray

_FRAME_BYTES = 16
_MAX_RECORD_BYTES = 1 << 28


def encode(table: Table) -> list[bytes]:
    features = {feature.name: rows for feature, rows in table.features.items()}
    return examples.encode_examples(features) if len(table) else []


def decode(records: list[bytes], schema: Schema) -> Decoded:
    wanted = [feature for feature in schema if feature.kind != "weights"]
    lists, valid = examples.decode_lists(records, {each.name: schema[each] for each in wanted})
    return {feature: lists[feature.name] for feature in wanted}, valid


def stored_sizes(matrices: Mapping[Feature, NDArray[Any]]) -> arrays.IntArray:
    """The bytes that each of these records would take in a shard."""
    by_name = {each.name: rows for each, rows in matrices.items()}
    return examples.example_sizes(by_name) + _FRAME_BYTES


class TfRecord:
    encode = staticmethod(encode)
    decode = staticmethod(decode)

    def __init__(self, schema: Schema) -> None:
        """With an empty `schema`, it takes any bytes as records."""
        widths = [width or _MAX_RECORD_BYTES for width in schema.values()]
        most = 10 * sum(widths) + 1000 * len(widths)  # no id takes more
        self._largest = min(most, _MAX_RECORD_BYTES) if schema else sys.maxsize

    def sizes(self, records: list[bytes]) -> arrays.IntArray:
        return arrays.lengths_of(records) + _FRAME_BYTES

    def serializer(self, compression: str) -> Stream:
        return Stream(frame, compression)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        with decompressed(file, path.name) as plain:
            yield from read_frames(plain, self._largest)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        return message.parse_example(record)


FORMAT = FormatSpec(
    holds=("fixed", "ragged"),
    limit="TFRecord output holds tokens",
    suffixes={"none": ".tfrecord", "gzip": ".tfrecord.gz"},
    for_dataset=lambda schema, _: TfRecord(schema),
)


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _checksum(data: bytes) -> bytes:
    return int.to_bytes(_masked(google_crc32c.value(data)), 4, "little")


@lru_cache(maxsize=1 << 14)
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def frame(payloads: Sequence[bytes]) -> bytes:
    as_bytes = map(bytes, payloads)  # copies only views, which google_crc32c refuses before 1.9.1
    crcs = np.fromiter(map(google_crc32c.value, as_bytes), np.uint32, len(payloads))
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
