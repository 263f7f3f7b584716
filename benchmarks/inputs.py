"""The benchmark's inputs, made from one corpus."""

import json
import random
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import orjson
import pyarrow
import pyarrow.parquet

from corpusmill.articles import Articles
from corpusmill.sizes import MB
from corpusmill.words.segmenter import Segmenter


def corpus_files(folder: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()]


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / MB


def written(folder: Path, contents: Iterable[bytes], suffix: str = "") -> Path:
    folder.mkdir()
    for index, content in enumerate(contents):
        (folder / f"{index:06}.jsonl{suffix}").write_bytes(content)
    return folder


def first_files(folder: Path, size_mb: float) -> Path:
    """Another folder, with links to as few of its files as reach that size, and at least one."""
    part, size = folder.with_name(f"{folder.name}, {size_mb:g} MB"), 0
    part.mkdir()
    for file in sorted(folder.iterdir()):
        (part / file.name).hardlink_to(file)
        if (size := size + file.stat().st_size) >= size_mb * MB:
            break
    return part


def packed(files: Sequence[bytes], suffix: str) -> list[bytes]:
    codec = pyarrow.Codec({".gz": "gzip", ".zst": "zstd"}[suffix])
    return [codec.compress(file, asbytes=True) for file in files]


def in_format(folder: Path, name: str, files: Sequence[bytes], copies: int) -> Path:
    """All the copies in one file, so that its size would show in a reader that held it whole."""
    folder.mkdir()
    lines = b"".join(files).splitlines()
    texts = [orjson.loads(line)["text"] for line in lines]
    table = pyarrow.table({"text": texts})
    if name == "dictionary.parquet":  # a few kilobytes that stand for as much text
        long = pyarrow.array(["".join(texts)[:300_000]])
        indexes = np.zeros(copies * table.nbytes // long.nbytes, np.int32)
        column = pyarrow.DictionaryArray.from_arrays(indexes, long)
        pyarrow.parquet.write_table(
            pyarrow.table({"text": column}), folder / name, store_schema=False
        )
        return folder
    with (folder / name).open("wb") as file:
        if name.endswith((".arrow", ".parquet")):
            is_arrow = name.endswith(".arrow")
            new = pyarrow.ipc.new_stream if is_arrow else pyarrow.parquet.ParquetWriter
            with new(file, table.schema) as writer:
                for _ in range(copies):
                    writer.write_table(table, 1000)  # as `datasets` writes them
        elif name.endswith(".wet"):
            head = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n"
            file.writelines([head % (len(page), page) for page in map(str.encode, texts)] * copies)
        elif name.endswith(".json"):
            file.writelines([b'{"rows": [', *[b",".join(lines), b","] * (copies - 1)])
            file.writelines([b",".join(lines), b"]}"])
        else:
            file.writelines([*files] * copies)
    return folder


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


def shuffled_english(size: float) -> bytes:
    """The same with the words of each copy in a new order, so that it compresses as text does."""
    texts, rng, lines = [text.split() for text in topics.values()], random.Random(0), []
    for _ in range(round(size / sum(len(" ".join(words)) for words in texts))):
        lines += [orjson.dumps({"text": " ".join(rng.sample(each, len(each)))}) for each in texts]
    return b"\n".join(lines) + b"\n"


def words_of(texts: Sequence[str]) -> list[list[str]]:
    """Each text's words: jieba's, with a space kept in front of the word that it precedes."""
    articles = Articles.from_texts(texts)
    is_start = Segmenter().word_starts(articles)
    is_start[1:] &= articles.codes[:-1] != ord(" ")
    is_start[articles.offsets[:-1]] = True
    starts = np.flatnonzero(np.append(is_start, True))
    words = Articles(articles.codes, starts).texts()
    return [words[low:high] for low, high in pairwise(starts.searchsorted(articles.offsets))]


def shuffled(files: Sequence[bytes], copies: int, language: str = "Chinese") -> Iterator[bytes]:
    """Each copy has each article's words in a new order, so no cache has seen its phrases."""
    parsed = [[orjson.loads(line) for line in file.splitlines()] for file in files]
    texts, gap = (
        ([article["text"] for article in file] for file in parsed),
        " " * (language != "Chinese"),
    )
    words = [[text.split(gap) for text in own] if gap else words_of(own) for own in texts]
    rng = np.random.default_rng(0)
    for _ in range(copies):
        for file, its_words in zip(parsed, words, strict=True):
            for each in its_words:
                rng.shuffle(each)
            articles = (a | {"text": gap.join(w)} for a, w in zip(file, its_words, strict=True))
            yield b"".join(orjson.dumps(article) + b"\n" for article in articles)


def short_articles(files: Sequence[bytes], count: int) -> Iterator[bytes]:
    """Of 60 random characters, as common as the corpus's. One in ten is a near copy of another."""
    text = "".join(orjson.loads(line)["text"] for line in files[0].splitlines())
    characters = np.array([each for each in text if each >= "\u4e00"])
    rng, per_file = np.random.default_rng(0), 100_000
    first = rng.choice(characters, (per_file, 60))
    for _ in range(count // per_file):
        texts = rng.choice(characters, (per_file, 60))
        texts[::10, 1:] = first[rng.integers(per_file, size=per_file // 10), 1:]
        yield b"".join(
            orjson.dumps({"text": t}) + b"\n" for t in texts.view("U60").ravel().tolist()
        )
