"""Parses JSON lines and tokenizes them with tokenizers 1.0, and writes nothing."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import orjson


def main(folder: str, tokenizer: str, threads: str, case: str) -> None:
    library = import_module("tokenizers")  # not the version that the type checker sees
    library.set_max_threads(1)  # for each call; ours also parse at the same time
    document = json.loads(Path(tokenizer).read_bytes())
    if case == "keep":
        document["normalizer"]["lowercase"] = False
    compiled = library.Tokenizer.from_str(json.dumps(document)).compile()

    def count(file: Path) -> int:
        with file.open("rb") as lines:
            texts = [orjson.loads(line)["text"] for line in lines]
        return sum(map(len, compiled.encode_batch(texts, add_special_tokens=False)))

    with ThreadPoolExecutor(int(threads)) as pool:
        print(sum(pool.map(count, Path(folder).iterdir())))


if __name__ == "__main__":
    main(*sys.argv[1:])
