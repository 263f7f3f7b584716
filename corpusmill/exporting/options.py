"""The flags of `corpusmill export`."""

from dataclasses import dataclass
from typing import Literal

from corpusmill.flags import REQUIRED, check_range, flag


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    output: str = flag(REQUIRED, "folder or URL to write to", is_path=True)
    output_format: Literal["parquet", "tfrecord"] = flag("parquet", "format of the shards")
    tokens: int | None = flag(None, "tokens to train on, padding aside (default: one epoch)")
    seed: int = flag(0, "the loader's seed, of the order and of any masks that it draws")
    overwrite: bool = flag(False, "replace the export that is in the output folder")

    def __post_init__(self) -> None:
        if self.tokens is not None:
            check_range("tokens", self.tokens, 1)
