"""Records a second that each loader delivers. See docs/performance.md."""

import argparse
import multiprocessing
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import corpusmill
from benchmarks.timings import COMMAND

BATCH_SIZE = 32
DATASETS = {
    "roberta": ["roberta"],
    "roberta, dynamic": ["roberta", "--masking", "dynamic"],
    "gpt": ["gpt"],
    "unilm": ["unilm"],
}
LOADERS = {"to_tf": "tensorflow", "to_numpy": "numpy", "to_torch": "torch"}  # and what each needs


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, help="a folder of JSON-lines files")
    parser.add_argument("--vocab", required=True, help="a vocab.txt")
    parser.add_argument("--reference", help="run_pretraining.py, whose loader is then timed too")
    parser.add_argument("--batches", type=int, default=3000, help="in each of three timings")
    return parser.parse_args()


def reference_batches(script: str, data: corpusmill.Dataset) -> Any:
    sys.path.insert(0, str(Path(script).parent))
    module, _ = runpy.run_path(script)["import_reference"]()
    manifest = data.manifest
    arguments = [data.files(), manifest["features"]["token_ids"], BATCH_SIZE]
    if manifest["task"] == "unilm":
        arguments.append(manifest["tokenizer"]["special_ids"]["sep"])
    name = {"roberta": "RoBERTa", "gpt": "GPT", "unilm": "UniLM"}[manifest["task"]]
    return getattr(module, f"TrainingDataset{name}").load_tfrecord(*arguments)


def rate(loader: str, folder: Path, batches: int) -> float:
    """`loader` is a method's name, or the reference script's path."""
    data = corpusmill.open(folder)
    # The script leaves UniLM's square mask to the model, and so does to_tf.
    like_the_script = {"seq2seq_mask": False} if loader in ("to_numpy", "to_torch") else {}
    source: Iterable[Any] = (
        getattr(data, loader)(BATCH_SIZE, repeat=True, **like_the_script)
        if loader in LOADERS
        else reference_batches(loader, data)
    )
    stream, seconds = iter(source), []
    next(stream)  # fills the shuffle buffer, and loads the kernels
    for _ in range(3):
        started = time.perf_counter()
        sum(1 for _ in islice(stream, batches))
        seconds.append(time.perf_counter() - started)
    return batches * BATCH_SIZE / statistics.median(seconds)


def main() -> None:
    options = parse_arguments()
    loaders = [name for name, package in LOADERS.items() if find_spec(package)]
    columns = ["dataset", "MB", *["reference"] * bool(options.reference), *loaders]
    print(f"| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")
    # A process for each timing, so that no framework's threads disturb another's.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as scratch:
        for name, arguments in DATASETS.items():
            folder = Path(scratch, name)
            paths = ["--input", options.corpus, "--vocab", options.vocab, "--output", str(folder)]
            subprocess.run([COMMAND, "build", *arguments, *paths], check=True, capture_output=True)
            size = sum(shard["bytes"] for shard in corpusmill.open(folder).manifest["shards"])
            cells = [name, f"{size / 1e6:.0f}"]
            if options.reference and "dynamic" in arguments:
                cells.append("")  # it has no such loader, so the ratios are to the row above
            elif options.reference:
                theirs = pool.submit(rate, options.reference, folder, options.batches).result()
                cells.append(f"{theirs:,.0f}")
            for loader in loaders:
                ours = pool.submit(rate, loader, folder, options.batches).result()
                cells.append(
                    f"{ours:,.0f}" + (f" ({ours / theirs:.1f}×)" if options.reference else "")
                )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
