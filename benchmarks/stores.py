"""Building and loading in an S3 store, with and without a delay. See docs/performance.md."""

import argparse
import multiprocessing
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import corpusmill
from benchmarks import inputs
from benchmarks.loaders import BATCH_SIZE
from benchmarks.measure import measure
from benchmarks.proxy import Proxy
from benchmarks.store_servers import BUCKET, seaweedfs, serving
from benchmarks.timings import COMMAND
from corpusmill.sizes import MB
from pipeline.runners.flink.java import HOST, free_port

PARTS = ["large", "small", "publishing"]

_LOADED_BATCHES = 12_000  # many windows, so that what was fetched ahead counts for little
_LOADING_ROUNDS = 3  # one busy second of the store's would decide a single one


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    parser.add_argument("--vocab", required=True, help="a vocab.txt")
    parser.add_argument("--delay", type=float, default=0.03, help="of each request, in seconds")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    return parser.parse_args()


def loading(url: str, shuffle: bool) -> tuple[float, float]:
    """Seconds from opening the dataset to its first batch, and then records a second."""
    started = time.perf_counter()
    batches = iter(corpusmill.open(url).to_numpy(BATCH_SIZE, shuffle=shuffle, repeat=True))
    next(batches)
    first = time.perf_counter()
    records = BATCH_SIZE * sum(1 for _ in islice(batches, _LOADED_BATCHES))
    return first - started, records / (time.perf_counter() - first)


class Benchmark:
    """Each of PARTS is a method, which yields rows: a name, the near figure and the far one."""

    def __init__(self, options: argparse.Namespace, proxy: Proxy, client: Any) -> None:
        self._options, self._proxy, self._client = options, proxy, client
        self._texts = inputs.corpus_files(options.corpus)

    def large(self) -> Iterator[list[str]]:
        copies = round(1000 * MB / sum(map(len, self._texts)))
        source = self._stored(inputs.recut(self._texts * copies, 100))
        builds = [self._build("gpt", source) for _ in self._distances()]
        yield ["gpt, 1 GB in 100 objects", *(f"{seconds:.1f} s" for _, seconds in builds)]
        yield from self._loaders(builds[0][0])

    def small(self) -> Iterator[list[str]]:
        source = self._stored(inputs.recut(self._texts, 10_000))
        builds = [self._build("gpt", source) for _ in self._distances()]
        yield ["gpt, 32 MB in 10,000 objects", *(f"{seconds:.1f} s" for _, seconds in builds)]

    def publishing(self) -> Iterator[list[str]]:
        """From the last unit's receipt to the end of the command."""
        source, cells = self._stored(inputs.recut(self._texts, 500)), []
        receipts: list[float] = []

        def note_receipt(request: str) -> None:
            if request.startswith("PUT") and ".receipt" in request:
                receipts.append(time.perf_counter())

        self._proxy.fault = note_receipt
        for _ in self._distances():
            output, _ = self._build("roberta", source, "--num_shards", "500")
            cells.append(f"{time.perf_counter() - receipts[-1]:.1f} s")
        yield [f"publishing {len(corpusmill.open(output).files()):,} shards", *cells]

    def _loaders(self, url: str) -> Iterator[list[str]]:
        context = multiprocessing.get_context("spawn")  # so that each begins with nothing loaded
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            for shuffle, order in (True, "shuffled"), (False, "in order"):
                rounds = [
                    [pool.submit(loading, url, shuffle).result() for _ in self._distances()]
                    for _ in range(_LOADING_ROUNDS)
                ]
                results = np.median(rounds, axis=0)
                yield [f"first batch, {order}", *(f"{first:.1f} s" for first, _ in results)]
                yield [f"records a second, {order}", *(f"{rate:,.0f}" for _, rate in results)]

    def _distances(self) -> Iterator[None]:
        for delay in 0, self._options.delay:
            self._proxy.delay = delay
            yield
        self._proxy.delay = 0

    def _stored(self, contents: Any) -> str:
        prefix = f"{BUCKET}/{uuid.uuid4().hex}"
        self._client.pipe(
            {f"{prefix}/{n:05}.jsonl": data for n, data in enumerate(contents)}, batch_size=8
        )
        return f"s3://{prefix}"

    def _build(self, task: str, source: str, *flags: str) -> tuple[str, float]:
        output = f"s3://{BUCKET}/{uuid.uuid4().hex}"
        paths = ["--input", source, "--vocab", self._options.vocab, "--output", output]
        return output, measure([COMMAND, "build", task, *paths, "--workers", "2", *flags]).seconds


def run_part(part: str, options: argparse.Namespace) -> None:
    """In a new store, which the other parts' objects do not slow down."""
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch, Proxy(f"{HOST}:{port}") as proxy:
        command, variables = seaweedfs(Path(scratch), HOST, port)
        os.environ.update(variables, AWS_ENDPOINT_URL=proxy.url)
        with serving(command, Path(scratch), "s3") as client:
            for row in getattr(Benchmark(options, proxy, client), part)():
                print(f"| {' | '.join(row)} |", flush=True)
            client.clear_instance_cache()  # the next store has another address


def main() -> None:
    options = parse_arguments()
    print(f"| | no delay | {options.delay * 1000:g} ms |\n|---|---:|---:|")
    for part in options.parts:
        run_part(part, options)


if __name__ == "__main__":
    main()
