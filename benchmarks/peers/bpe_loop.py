"""Parses JSON lines and tokenizes them with a BPE library, one process a core. Writes nothing."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import orjson


@cache
def _encoder(name: str, tokenizer: str) -> Callable[[list[str]], object]:
    """Each library's quickest call: none of them makes a Python object for each token."""
    library = import_module(name)
    if name == "fastokens":
        return partial(library.Tokenizer.from_file(tokenizer).encode_batch_flat)
    if name == "gigatoken":
        return partial(library.Tokenizer(tokenizer).encode_batch, parallel=False)
    library.set_max_threads(1)  # tokenizers 1.0
    compiled = library.Tokenizer.from_file(tokenizer).compile()
    return partial(compiled.encode_batch, add_special_tokens=False)


def _tokenize(name: str, tokenizer: str, file: Path) -> None:
    with file.open("rb") as lines:
        _encoder(name, tokenizer)([orjson.loads(line)["text"] for line in lines])


def main(name: str, folder: str, tokenizer: str, processes: str) -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(int(processes)) as pool:
        list(pool.map(partial(_tokenize, name, tokenizer), Path(folder).iterdir(), chunksize=4))


if __name__ == "__main__":
    main(*sys.argv[1:])
