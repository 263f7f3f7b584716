"""Megatron's indexed dataset. A .bin has the ids of all sequences, end to end.

Its .idx has a header, and then each sequence's length, each one's offset in bytes, and the number
of each document's first sequence. Here a document is one sequence: an article.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import pairwise
from typing import Any, cast

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.records.features import TOKEN_IDS, Schema, Table
from corpusmill.settings import Settings
from corpusmill.shards import DamagedRecordError, Decoded, FormatSpec, Serializer
from corpusmill.storage import Location, open_file

with epy.lazy_imports():
    import numpy as np

    from corpusmill import arrays


_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type of ids, sequences, documents plus one
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {2: 8, 4: 4}  # by an id's bytes: Megatron's codes for uint16 and int32
_INDEX_SUFFIX = ".idx"
_ENTRIES_AT_ONCE = 1 << 16


class Megatron:
    def __init__(self, vocab_size: int) -> None:
        self._type = np.dtype("<u2" if vocab_size <= 1 << 16 else "<i4")
        self.id_bytes = self._type.itemsize

    def encode(self, table: Table) -> list[bytes]:
        ids = arrays.Ragged.of(table.features[TOKEN_IDS])
        data = np.ascontiguousarray(ids.values, self._type).view(np.uint8).data
        bounds = pairwise((ids.offsets * self.id_bytes).tolist())
        # Views will do for bytes, and one article's ids may take hundreds of megabytes.
        return cast("list[bytes]", [data[start:stop] for start, stop in bounds])

    def sizes(self, records: list[bytes]) -> arrays.IntArray:
        return arrays.lengths_of(records)

    def serializer(self, compression: str) -> Serializer:
        return _Sequences(self.id_bytes)

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        return self.read_by_index(file, path.with_suffix(_INDEX_SUFFIX))

    def read_by_index(self, file: BufferedIOBase, index_path: Location) -> Iterator[bytes]:
        width = self.id_bytes
        with open_file(index_path) as index:
            header = index.read(_HEADER.size)
            count = _HEADER.unpack(header.ljust(_HEADER.size))[3]
            if count >> 62 or header != _header(width, count):
                raise DamagedRecordError("has no entry, since the .idx has a damaged header")
            for first in range(0, count, _ENTRIES_AT_ONCE):
                data = index.read(4 * min(count - first, _ENTRIES_AT_ONCE))
                for length in np.frombuffer(data, "<i4", len(data) // 4).tolist() or [0]:
                    if length < 1 or len(record := file.read(length * width)) < length * width:
                        raise DamagedRecordError("does not have the length that the .idx gives it")
                    yield record

    def decode(self, records: list[bytes], schema: Schema) -> Decoded:
        ids = np.frombuffer(b"".join(records), self._type).astype(np.int64)
        offsets = arrays.offsets_of(arrays.lengths_of(records)) // self.id_bytes
        return {TOKEN_IDS: arrays.Ragged(ids, offsets)}, np.ones(len(records), bool)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        return {TOKEN_IDS.name: np.frombuffer(record, self._type).tolist()}


def _for_dataset(schema: Schema, settings: Settings) -> Megatron:
    if dict(schema) != {TOKEN_IDS: None} or settings.compression == "gzip":
        raise UsageError("Megatron's format takes what FrameArticles gives, with no compression.")
    return Megatron(settings.vocab_size)


FORMAT = FormatSpec(
    holds=("articles",),
    limit="Megatron's format holds gpt's unpacked articles",
    suffixes={"none": ".bin"},
    for_dataset=_for_dataset,
    why_uncompressed="Megatron maps its files into memory",
    index_suffix=_INDEX_SUFFIX,
)


def _header(width: int, count: int) -> bytes:
    return _HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[width], count, count + 1)


class _Sequences(Serializer):
    def __init__(self, width: int) -> None:
        self._width, self._sizes = width, array("I")

    def add(self, records: list[bytes]) -> bytes:
        self._sizes.extend(map(len, records))
        return records[0] if len(records) == 1 else b"".join(records)  # a huge one comes alone

    def finish(self) -> bytes:
        return b""

    def index(self) -> Iterator[bytes]:
        count, offset = len(self._sizes), 0
        yield _header(self._width, count)
        for sizes in self._parts():
            yield (sizes // self._width).astype("<i4").tobytes()
        for sizes in self._parts():
            offsets = offset + arrays.offsets_of(sizes)
            offset = offsets[-1]
            yield offsets[:-1].astype("<i8").tobytes()
        for first in range(0, count + 1, _ENTRIES_AT_ONCE):
            yield np.arange(first, min(first + _ENTRIES_AT_ONCE, count + 1), dtype="<i8").tobytes()

    def _parts(self) -> Iterator[arrays.IntArray]:
        for first in range(0, len(self._sizes), _ENTRIES_AT_ONCE):
            yield np.array(self._sizes[first : first + _ENTRIES_AT_ONCE], np.int64)
