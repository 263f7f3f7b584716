"""TFRecord shards: `tf.train.Example`s, each in a frame, and maybe all in gzip.

A frame is the length, the length's checksum, the payload and the payload's checksum.
"""

import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from io import BufferedIOBase
from itertools import chain
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray, Ragged, lengths_of
from corpusmill.records.features import Feature, Schema, Table
from corpusmill.settings import Settings
from corpusmill.shards import DamagedRecordError
from corpusmill.shards.streams import Stream, decompressed
from corpusmill.shards.tfrecord.examples import decode_lists, encode_examples, example_sizes
from corpusmill.shards.tfrecord.message import parse_example
from corpusmill.storage import Location

_FRAME_BYTES = 16
_MAX_RECORD_BYTES = 1 << 28


def encode(table: Table) -> list[bytes]:
    features = {feature.name: rows for feature, rows in table.features.items()}
    return encode_examples(features) if len(table) else []


def stored_sizes(matrices: Mapping[Feature, NDArray[Any]]) -> IntArray:
    """The bytes that each of these records would take in a shard."""
    return example_sizes({each.name: rows for each, rows in matrices.items()}) + _FRAME_BYTES


class TfRecord:
    encode, decode_one = staticmethod(encode), staticmethod(parse_example)

    def __init__(self, schema: Schema) -> None:
        """With an empty `schema`, it takes any bytes as records."""
        widths = [width or _MAX_RECORD_BYTES for width in schema.values()]
        most = 10 * sum(widths) + 1000 * len(widths)  # no id takes more
        self._largest = min(most, _MAX_RECORD_BYTES) if schema else sys.maxsize

    def sizes(self, records: list[bytes]) -> IntArray:
        return lengths_of(records) + _FRAME_BYTES

    def serializer(self, compression: str) -> Stream:
        return Stream(frame, compression)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        with decompressed(file, path.name) as plain:
            yield from read_frames(plain, self._largest)

    def decode(
        self, records: list[bytes], schema: Schema
    ) -> tuple[dict[Feature, Ragged], BoolArray]:
        return decode(records, schema)


def for_dataset(schema: Schema, _: Settings) -> TfRecord:
    return TfRecord(schema)


def decode(records: list[bytes], schema: Schema) -> tuple[dict[Feature, Ragged], BoolArray]:
    wanted = [feature for feature in schema if feature.kind != "weights"]
    lists, valid = decode_lists(records, {feature.name: schema[feature] for feature in wanted})
    return {feature: lists[feature.name] for feature in wanted}, valid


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
