"""Writing one TFRecord file from a Python iterable, with the user's functions run in parallel."""

import multiprocessing
import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.options import check_whole
from corpusmill.shards.tfrecord import frame
from corpusmill.storage import create_file, delete, location, make_folder, move

_PARAGRAPHS_AT_ONCE = 8

Encoded = tuple[list[bytes], int]  # records, and the tokens that were cut off
Encode = Callable[[Iterable[str]], Encoded]

_encode: Encode  # in a worker


def write_record_file(
    name: str | os.PathLike[str],
    corpus: Iterable[Iterable[str]],
    encode: Encode,
    workers: int,
    queued: int,
) -> tuple[int, int]:
    """The numbers of records and of tokens cut off. The file appears whole or not at all."""
    check_whole("workers", workers, 1)
    path = location(name, "record_name")
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    records = truncated = 0
    make_folder(path.parent)
    try:
        with create_file(partial) as file:
            for examples, cut in _encoded_in_order(iter(corpus), encode, workers, queued):
                file.write(frame(examples))
                records, truncated = records + len(examples), truncated + cut
        move(partial, path)
    finally:
        delete(partial)
    return records, truncated


def _encoded_in_order(
    corpus: Iterator[Iterable[str]], encode: Encode, workers: int, queued: int
) -> Iterator[Encoded]:
    seeds = np.random.RandomState(np.random.randint(1 << 31))
    # Forked, since a tokenizer or a word_segment function seldom pickles.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _remember, (encode,))
    pending: deque[Future[list[Encoded]]] = deque()
    try:
        while paragraphs := [[*each] for each in islice(corpus, _PARAGRAPHS_AT_ONCE)]:
            pending.append(pool.submit(_encode_all, paragraphs, seeds.randint(1 << 32, size=4)))
            if len(pending) > max(queued // _PARAGRAPHS_AT_ONCE, workers):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _remember(encode: Encode) -> None:
    global _encode
    _encode = encode


def _encode_all(paragraphs: list[list[str]], seed: IntArray) -> list[Encoded]:
    np.random.seed(seed)
    return [*map(_encode, paragraphs)]
