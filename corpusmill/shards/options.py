"""The flags that say how shards are written."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from corpusmill.errors import UsageError
from corpusmill.flags import check_choice, check_range, flag
from corpusmill.shards import FORMATS, spec_of

if TYPE_CHECKING:
    OutputFormat = str
else:
    OutputFormat = Literal[*FORMATS]
Compression = Literal["none", "gzip"]
Shuffle = Literal["none", "global"]
DEFAULT_SHARD_SIZE_MB = 256
MAX_SHARDS = 99_999


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """How shards are written, and when a dataset may be published."""

    output_format: OutputFormat | None = flag(
        None, "format of the shards (default: tfrecord, and for build text jsonl)"
    )
    shard_size_mb: float | None = flag(
        None, f"most megabytes in a shard, before compression (default: {DEFAULT_SHARD_SIZE_MB})"
    )
    num_shards: int | None = flag(None, "write exactly this many shards a pass, of any size")
    compression: Compression = flag("none", "compression of the shards")
    shuffle: Shuffle = flag("none", "global: mix each pass's records across all of its shards")
    max_rejected: float = flag(0.01, "fail when a larger fraction of the articles is rejected")
    overwrite: bool = flag(False, "replace the dataset that is in the output folder")

    def __post_init__(self) -> None:
        check_choice("output_format", self.output_format, OutputFormat)
        check_choice("compression", self.compression, Compression)
        if self.output_format:
            spec = spec_of(self.output_format)
            if self.compression not in spec.suffixes:
                raise UsageError(f"{spec.why_uncompressed}. Leave --compression out.")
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
