"""The flags that say how shards are written, by a build or an export."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from corpusmill.errors import UsageError
from corpusmill.flags import REQUIRED, Checked, flag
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
class OutputOptions(Checked):
    """How shards are written, and when a dataset may be published."""

    output_format: OutputFormat | None = flag(
        None, "format of the shards (default: tfrecord, and for build text jsonl)"
    )
    shard_size_mb: float | None = flag(
        None,
        f"most megabytes in a shard, before compression (default: {DEFAULT_SHARD_SIZE_MB})",
        within=(0.01, 1_000_000),
    )
    num_shards: int | None = flag(
        None, "write exactly this many shards a pass, of any size", within=(1, MAX_SHARDS)
    )
    compression: Compression = flag("none", "compression of the shards")
    shuffle: Shuffle = flag("none", "global: mix each pass's records across all of its shards")
    max_rejected: float = flag(
        0.01, "fail when a larger fraction of the articles is rejected", within=(0, 1)
    )
    overwrite: bool = flag(False, "replace the dataset that is in the output folder")

    def check(self) -> None:
        if self.output_format:
            spec = spec_of(self.output_format)
            if self.compression not in spec.suffixes:
                raise UsageError(f"{spec.why_uncompressed}. Leave --compression out.")
        if self.num_shards and self.shard_size_mb:
            raise UsageError("--num_shards decides the shards' size. Drop it or --shard_size_mb")

    @property
    def shard_limit_mb(self) -> float | None:
        return None if self.num_shards else self.shard_size_mb or DEFAULT_SHARD_SIZE_MB


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Checked):
    output: str = flag(REQUIRED, "folder or URL to write to", is_path=True)
    output_format: Literal["parquet", "tfrecord"] = flag("parquet", "format of the shards")
    tokens: int | None = flag(
        None, "tokens to train on, padding aside (default: one epoch)", within=(1,)
    )
    seed: int = flag(0, "the loader's seed, of the order and of any masks that it draws")
    overwrite: bool = flag(False, "replace the export that is in the output folder")
