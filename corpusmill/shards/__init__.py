"""The formats of shards. Each is one module here, and nothing else knows how records are stored.

Outside its format, a record is opaque bytes, which can be shuffled and moved between shards.
"""

from collections.abc import Iterable, Iterator
from importlib import import_module
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any, Protocol

from corpusmill.records.features import Feature, Schema, Table
from corpusmill.settings import Settings
from corpusmill.storage import Location

if TYPE_CHECKING:
    from corpusmill.arrays import BoolArray, IntArray, Ragged

DEFAULT = "tfrecord"
SUFFIXES = {  # by format and compression
    "tfrecord": {"none": ".tfrecord", "gzip": ".tfrecord.gz"},
    "parquet": {"none": ".parquet", "gzip": ".parquet"},
    "megatron": {"none": ".bin"},
    "jsonl": {"none": ".jsonl", "gzip": ".jsonl.gz"},
}
INDEX_SUFFIXES = {"megatron": ".idx"}  # of the formats in which each shard has a second file


class DamagedRecordError(Exception):
    """Its message says what is wrong with the record, as in "fails its CRC"."""


class Serializer(Protocol):
    """Gives the bytes of one shard, a part at a time."""

    def add(self, records: list[bytes]) -> bytes: ...
    def finish(self) -> bytes: ...

    def index(self) -> Iterable[bytes]:
        """Those of its second file, if it has one."""
        return ()


class ShardFormat(Protocol):
    """The format of one dataset."""

    def encode(self, table: Table) -> list[bytes]: ...

    def sizes(self, records: list[bytes]) -> "IntArray":
        """The bytes for which each of those counts towards a shard's size."""

    def serializer(self, compression: str) -> Serializer: ...

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        """A shard's records, each checked. Raises DamagedRecordError or OSError."""

    def decode(
        self, records: list[bytes], schema: Schema
    ) -> "tuple[dict[Feature, Ragged], BoolArray]":
        """The integer features, and which records have them all, at the right widths."""

    def decode_one(self, record: bytes) -> dict[str, Any]:
        """All its features by name, with no kernel to compile."""


def shard_format(schema: Schema, settings: Settings) -> ShardFormat:
    """Raises UsageError if the format cannot hold such records."""
    # Imported only now: they need NumPy, which opening a dataset does not.
    module = import_module(f"{__name__}.{settings.output_format}")
    found: ShardFormat = module.for_dataset(schema, settings)
    return found
