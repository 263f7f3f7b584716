"""Parses JSON lines and tokenizes them with fastokens, one process a core. Writes nothing."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson


@cache
def _load(tokenizer: str) -> Any:
    return import_module("fastokens").Tokenizer.from_file(tokenizer)


def _tokenize(tokenizer: str, file: Path) -> None:
    """With its quickest call, which makes no Python object for a token."""
    with file.open("rb") as lines:
        _load(tokenizer).encode_batch_flat([orjson.loads(line)["text"] for line in lines])


def main(folder: str, tokenizer: str, processes: str) -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(int(processes)) as pool:
        list(pool.map(partial(_tokenize, tokenizer), Path(folder).iterdir(), chunksize=4))


if __name__ == "__main__":
    main(*sys.argv[1:])
