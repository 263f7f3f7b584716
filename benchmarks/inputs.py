"""The benchmark's inputs, made from one corpus."""

import json
import random
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics

import orjson
import pyarrow

from corpusmill.settings import MB


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / MB


def written(folder: Path, contents: Iterable[bytes], suffix: str = "") -> Path:
    folder.mkdir()
    for index, content in enumerate(contents):
        (folder / f"{index:06}.jsonl{suffix}").write_bytes(content)
    return folder


def packed(files: Sequence[bytes], suffix: str) -> list[bytes]:
    codec = pyarrow.Codec({".gz": "gzip", ".zst": "zstd"}[suffix])
    return [codec.compress(file, asbytes=True) for file in files]


def recut(files: Sequence[bytes], count: int) -> Iterator[bytes]:
    """The same lines in another number of files."""
    lines = b"".join(files).splitlines(keepends=True)
    for index in range(count):
        yield b"".join(lines[index * len(lines) // count : (index + 1) * len(lines) // count])


def respelled(files: Sequence[bytes], copies: int) -> Iterator[bytes]:
    """Each copy swaps characters in its own way, so it repeats no other's words or articles."""
    parsed = [[orjson.loads(line) for line in file.splitlines()] for file in files]
    counts = Counter("".join(article["text"] for file in parsed for article in file))
    chinese = [each for each, _ in counts.most_common() if "\u4e00" <= each <= "\u9fff"]
    for copy in range(copies):
        table = dict(zip(chinese, chinese[copy:] + chinese[:copy], strict=True))  # about as common
        for alphabet in string.ascii_lowercase, string.digits:
            table |= zip(alphabet, random.Random(copy).sample(alphabet, len(alphabet)), strict=True)
        swaps = str.maketrans(table)
        for file in parsed:
            articles = (each | {"text": each["text"].translate(swaps)} for each in file)
            yield b"".join(orjson.dumps(article) + b"\n" for article in articles)


def english(size: float) -> list[bytes]:
    """Python's language reference, which comes with Python, again and again."""
    texts = (" ".join(text.split()) for text in topics.values())
    file = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()
    return [file] * round(size / len(file))
