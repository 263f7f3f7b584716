"""Parses JSON lines and tokenizes them with one library, a process a core. Writes nothing.

Each library gets its quickest call, which where possible makes no Python object for a token.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson


@cache
def _encoder(name: str, file: str) -> Callable[[list[str]], Any]:
    library: Any = import_module(name)  # not the version that the type checker sees
    if name == "sentencepiece":
        return partial(
            library.SentencePieceProcessor(file).encode, return_type="numpy", num_threads=1
        )
    if name == "gigatoken":
        return partial(library.Tokenizer(file).encode_batch, parallel=False)
    if name == "fastokens":
        return partial(library.Tokenizer.from_file(file).encode_batch_flat)
    library.set_max_threads(1)
    compiled = library.Tokenizer.from_str(Path(file).read_text()).compile()
    return partial(compiled.encode_batch, add_special_tokens=False)


def _tokenize(library: str, tokenizer: str, file: Path) -> None:
    with file.open("rb") as lines:
        _encoder(library, tokenizer)([orjson.loads(line)["text"] for line in lines])


def main(library: str, tokenizer: str, folder: str, processes: str) -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(int(processes)) as pool:
        list(pool.map(partial(_tokenize, library, tokenizer), Path(folder).iterdir(), chunksize=4))


if __name__ == "__main__":
    main(*sys.argv[1:])
