"""The formats of shards. Each is one module here, and nothing else knows how records are stored.

Outside its format, a record is opaque bytes, which can be shuffled and moved between shards.

--help and `corpusmill.open` read each module's `FORMAT`, so a module must import NumPy lazily.
"""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from corpusmill.records.features import Feature, Schema, Table
from corpusmill.settings import Settings
from corpusmill.storage import Location

if TYPE_CHECKING:
    from corpusmill.arrays import BoolArray, IntArray, Ragged

FORMATS = (  # each is the name of its module, and its name in --output_format
    "tfrecord",
    "parquet",
    "megatron",
    "jsonl",
)
DEFAULT = FORMATS[0]

# Records of tokens with one length or with many, gpt's unpacked articles, and untokenized text.
RecordKind = Literal["fixed", "ragged", "articles", "text"]
# Some records' integer features, and which records have them all, at the right widths.
Decoded = tuple[dict[Feature, "Ragged"], "BoolArray"]

_GZIP_LEVEL = 1  # higher levels take several times as long as all the rest of the job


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

    def encode(self, table: Table) -> list[bytes]:
        """To spare a copy they may be views of the table, which are only fit to be written."""

    def sizes(self, records: list[bytes]) -> "IntArray":
        """The bytes for which each of those counts towards a shard's size."""

    def serializer(self, compression: str) -> Serializer: ...

    def read(self, file: BufferedIOBase, path: Location) -> Iterator[bytes]:
        """A shard's records, each checked. Raises DamagedRecordError or OSError."""

    def decode(self, records: list[bytes], schema: Schema) -> Decoded: ...

    def decode_one(self, record: bytes) -> dict[str, Any]:
        """All its features by name, with no kernel to compile."""


class FormatSpec(NamedTuple):
    """What a format says of itself, as its module's `FORMAT`."""

    holds: tuple[RecordKind, ...]  # what it is mainly for comes first
    limit: str  # says the same to a user who chose it for something else
    suffixes: Mapping[str, str]  # by each compression that it takes
    for_dataset: Callable[[Schema, Settings], ShardFormat]
    why_uncompressed: str = "That format has no compression"  # if it takes none
    index_suffix: str | None = None  # if each shard has a second file
    is_read_by_datasets: bool = False  # Hugging Face's library, which then gets a card
    depends_on_batches: bool = False  # whether where they end can change a shard's bytes
    libraries: tuple[str, ...] = ()  # whose versions can change a shard's bytes


@cache
def spec_of(name: str) -> FormatSpec:
    spec: FormatSpec = import_module(f"{__name__}.{name}").FORMAT
    return spec


def formats_holding(*kinds: RecordKind) -> tuple[str, ...]:
    """The formats that hold any of these kinds. The first is the default.

    >>> formats_holding("fixed", "articles"), formats_holding("text")
    (('tfrecord', 'parquet', 'megatron'), ('jsonl', 'parquet'))
    """
    names = [name for name in FORMATS if {*kinds} & {*spec_of(name).holds}]
    return tuple(sorted(names, key=lambda name: spec_of(name).holds[0] not in kinds))


def shard_format(schema: Schema, settings: Settings) -> ShardFormat:
    """Raises UsageError if the format cannot hold such records."""
    return spec_of(settings.output_format).for_dataset(schema, settings)


class Stream(Serializer):
    """For shards that are one record after another, and maybe all in gzip."""

    def __init__(self, join: Callable[[list[bytes]], bytes], compression: str) -> None:
        one_member = 16 + zlib.MAX_WBITS  # with no time stamp
        is_gzip, self._join = compression == "gzip", join
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=one_member) if is_gzip else None

    def add(self, records: list[bytes]) -> bytes:
        return self._gzip.compress(self._join(records)) if self._gzip else self._join(records)

    def finish(self) -> bytes:
        return self._gzip.flush() if self._gzip else b""


@contextmanager
def decompressed(file: BufferedIOBase, name: str) -> Iterator[BufferedIOBase]:
    try:
        yield gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file
    except (EOFError, zlib.error) as error:
        raise OSError(str(error)) from None
