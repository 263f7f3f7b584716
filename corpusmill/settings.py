"""Settings of the core. A field made with `flag` is also a command-line flag."""

import codecs
import math
from dataclasses import MISSING, dataclass, field
from typing import Any, Literal, TypeVar, get_args

from corpusmill.errors import UsageError

Value = TypeVar("Value")

Format = Literal["jsonl", "json", "text", "wikiextractor", "csv", "tsv", "parquet"]
TextUnit = Literal["line", "paragraph", "file"]
Compression = Literal["none", "gzip"]
Shuffle = Literal["none", "global"]
Masking = Literal["static", "dynamic"]
Compat = Literal["bert4keras"]
SentenceRules = Literal["default", "bert4keras", "cut_sent"]
TokenKind = Literal["char", "jieba", "whitespace"]

REQUIRED: Any = MISSING  # as a flag's default

MB = 1_000_000
DEFAULT_PASSES = 10
DEFAULT_SHARD_SIZE_MB = 256
MAX_ARTICLE_MB = 1000
MAX_SEQUENCE_LENGTH = 1 << 20
MAX_PASSES = 100  # a worker holds one open file for each
MAX_SHARDS = 99_999

# What people mean by a name, where Python's codec of that name is narrower.
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "utf-8-sig": "utf-8"}


def flag(default: Value, help: str, *, is_path: bool = False) -> Value:
    """With `is_path`, it names files. What they hold shapes the data, and their names do not."""
    return field(default=default, metadata={"help": help, "is_path": is_path})


def check_range(name: str, value: float, lowest: float, highest: float = math.inf) -> None:
    if not lowest <= value <= highest:
        rule = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise UsageError(f"--{name} must be {rule}, got {value}")


def check_choice(name: str, value: str | None, literal: Any) -> None:
    if value is not None and value not in get_args(literal):
        raise UsageError(f"--{name} must be one of {', '.join(get_args(literal))}, got {value!r}")


def check_sequence_length(length: int) -> None:
    check_range("sequence_length", length, 4, MAX_SEQUENCE_LENGTH)  # [CLS], a token, two [SEP]


def check_validation_fraction(fraction: float) -> None:
    if not 0 <= fraction < 1:
        raise UsageError(f"--validation_fraction must be at least 0 and below 1, got {fraction}")


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How input files are read."""

    format: Format | None = flag(None, "format of all input files (default: by extension)")
    text_field: str = flag("text", "fields with the text, such as title,content or meta.body")
    text_unit: TextUnit = flag("line", "what makes one article in plain text")
    encoding: str = flag("utf-8", "encoding of the input; gbk is read as GB18030")
    max_article_mb: float = flag(64.0, "larger articles are rejected")

    def __post_init__(self) -> None:
        check_choice("format", self.format, Format)
        check_choice("text_unit", self.text_unit, TextUnit)
        check_range("max_article_mb", self.max_article_mb, 0.0001, MAX_ARTICLE_MB)
        if not all(self.fields):
            raise UsageError(f"--text_field has an empty name: {self.text_field!r}")
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise UsageError(
                f"--encoding must name a text encoding, such as utf-8 or gbk, got {self.encoding!r}"
            ) from None

    @property
    def fields(self) -> list[str]:
        return [name.strip() for name in self.text_field.split(",")]

    @property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding).name
        return _SUPERSETS.get(name, name)

    @property
    def max_article_bytes(self) -> int:
        return int(self.max_article_mb * MB)


@dataclass(frozen=True, kw_only=True)
class MaskPolicy:
    """Each word is masked with probability `mask_rate`.

    With `compat="bert4keras"`, a record may have no mask, and a random token may be a special one.
    """

    mask_rate: float = 0.15
    compat: Compat | None = None

    def __post_init__(self) -> None:
        check_choice("compat", self.compat, Compat)
        if not 0 < self.mask_rate < 1:
            raise UsageError(f"--mask_rate must be between 0 and 1, got {self.mask_rate}")


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """How shards are written, and when a dataset may be published."""

    shard_size_mb: float | None = flag(
        None, f"most megabytes in a shard, before compression (default: {DEFAULT_SHARD_SIZE_MB})"
    )
    num_shards: int | None = flag(None, "write exactly this many shards a pass, of any size")
    compression: Compression = flag("none", "compression of the shards")
    shuffle: Shuffle = flag("none", "global: mix each pass's records across all of its shards")
    max_rejected: float = flag(0.01, "fail when a larger fraction of the articles is rejected")
    overwrite: bool = flag(False, "replace the dataset that is in the output folder")

    def __post_init__(self) -> None:
        check_choice("compression", self.compression, Compression)
        check_choice("shuffle", self.shuffle, Shuffle)
        check_range("max_rejected", self.max_rejected, 0, 1)
        if self.shard_size_mb is not None:
            check_range("shard_size_mb", self.shard_size_mb, 0.01, 1_000_000)
        if self.num_shards is not None:
            check_range("num_shards", self.num_shards, 1, MAX_SHARDS)
            if self.shard_size_mb is not None:
                raise UsageError(
                    "--num_shards decides the shards' size. Drop it or --shard_size_mb"
                )

    @property
    def shard_limit_mb(self) -> float | None:
        return None if self.num_shards else self.shard_size_mb or DEFAULT_SHARD_SIZE_MB
