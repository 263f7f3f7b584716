"""Microseconds that `Collator` and fastNLP's take for a batch. See docs/performance.md."""

import argparse
import os
import random
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.measure import best_seconds
from corpusmill import Collator

BATCH_SIZE = 32
LONGEST = 512
VOCABULARY_SIZE = 21128
BATCHES = 50


def ids(draw: random.Random, shortest: int = 1) -> list[int]:
    return draw.choices(range(VOCABULARY_SIZE), k=draw.randint(shortest, LONGEST))


FIELDS: dict[str, Callable[[random.Random], Any]] = {
    "lists of 1 to 512 ids": ids,
    "lists of 512 ids": lambda draw: ids(draw, LONGEST),
    "lists of labels, most -100": lambda draw: [n if n % 7 == 0 else -100 for n in ids(draw)],
    "lists of floats": lambda draw: [n / VOCABULARY_SIZE for n in ids(draw)],
    "arrays of ids": lambda draw: np.array(ids(draw)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help=f"of {BATCHES} batches")
    rounds = parser.parse_args().rounds
    os.environ.setdefault("FASTNLP_BACKEND", "torch")  # or it imports every framework that it finds
    fastnlp = import_module("fastNLP")
    import_module("torch").set_num_threads(
        1
    )  # idle threads spin, which would count against fastNLP
    print("| 32 samples | backend | corpusmill, µs | fastNLP, µs | ratio |")
    print("|---|---|---:|---:|---:|")
    for name, make in FIELDS.items():
        draw = random.Random(0)
        batches = [[{"x": make(draw)} for _ in range(BATCH_SIZE)] for _ in range(BATCHES)]
        for backend in ("numpy", "torch"):
            collators = [Collator(backend), fastnlp.Collator(backend)]
            # fastNLP's slow first call, in which it inspects the data, is thus not timed.
            np.testing.assert_array_equal(*(collate(batches[0])["x"] for collate in collators))
            ours, theirs = (
                each / BATCHES * 1e6 for each in best_seconds(collators, batches, rounds)
            )
            print(f"| {name} | {backend} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
