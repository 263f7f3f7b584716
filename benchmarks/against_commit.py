"""The same builds with this checkout and another: equal shards, and the ratios of time and memory.

Both run in this Python environment. To get the other, run `git worktree add FOLDER COMMIT`.
"""

import argparse
import hashlib
import json
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Measurement, measure
from corpusmill.sizes import MB

HERE = Path(__file__).parent.parent
SOURCES = 6  # of the recipe

_WORDS = 10_000

Arguments = Sequence[object]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other checkout")
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    parser.add_argument("--vocab", required=True, type=Path, help="a vocab.txt")
    parser.add_argument("--bpe", required=True, type=Path, help="a folder with a tokenizer.json")
    parser.add_argument("--copies", type=int, default=6, help="of the corpus, for gpt")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    options = parser.parse_args()
    if not (options.other / "pipeline/cli.py").exists():  # Python would run the installed code
        parser.error(f"{options.other} is not a checkout of corpusmill")
    return options


def builds(options: argparse.Namespace, scratch: Path, output: Path) -> dict[str, list[Arguments]]:
    """For each row, a small build that compiles its kernels, and then the one to measure."""
    files = inputs.corpus_files(options.corpus)
    once = inputs.written(scratch / "once", files)
    copies = inputs.written(scratch / "copies", inputs.respelled(files, options.copies))
    parts = [*inputs.recut(files, max(round(inputs.megabytes(once)), SOURCES))][:SOURCES]
    sources = sorted(inputs.written(scratch / "sources", parts).iterdir())

    rng, blocklist = random.Random(0), scratch / "words.txt"
    characters = [each for each in files[0].decode() if "\u4e00" <= each <= "\u9fff"]
    words = ("".join(rng.choices(characters, k=rng.randint(3, 6))) for _ in range(_WORDS))
    blocklist.write_text("\n".join(words), "utf-8")

    recipe, vocab = scratch / "recipe.yaml", options.vocab.absolute()
    named = {f"s{number}": {"input": str(path)} for number, path in enumerate(sources)}
    keys = {"task": "gpt", "vocab": str(vocab), "output": str(output), "dedup": "near"}
    recipe.write_text(json.dumps({**keys, "sources": named}))  # JSON is YAML too

    def build(task: str, corpus: Path, *flags: object, vocab: Path = vocab) -> list[Arguments]:
        shared = ["build", task, "--vocab", vocab, "--output", output, *flags]
        workers = [] if corpus in sources else ["--workers", options.workers]
        return [[*shared, "--input", sources[0]], [*shared, "--input", corpus, *workers]]

    curating = "--normalize", "--dedup", "near", "--blocklist", blocklist
    return {
        "roberta": build("roberta", once),
        "gpt, WordPiece": build("gpt", copies),
        "gpt, BPE": build("gpt", copies, "--sequence_length", 4096, vocab=options.bpe),
        "gpt, --normalize --dedup near --blocklist": build("gpt", copies, *curating),
        "gpt, Parquet": build("gpt", copies, "--output_format", "parquet"),
        f"a recipe of {SOURCES} small sources": [["run", recipe]] * 2,
        f"gpt, {len(parts[0]) / MB:.1f} MB": build("gpt", sources[0]),
    }


def run(checkout: Path, arguments: Arguments, output: Path) -> tuple[Measurement, dict[Path, str]]:
    """Also gives the SHA-256 of each shard. -P keeps the current folder's code out."""
    python = ["env", f"PYTHONPATH={checkout.absolute()}", sys.executable, "-P"]
    measurement = measure([*python, "-m", "pipeline.cli", *map(str, arguments)])
    shards = [*output.rglob("*.tfrecord"), *output.rglob("*.parquet")]
    digests = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in shards}
    assert digests, f"{checkout} wrote no shard"
    shutil.rmtree(output)
    return measurement, digests


def cells(theirs: Sequence[float], ours: Sequence[float], decimals: int) -> str:
    other, this = statistics.median(theirs), statistics.median(ours)
    return f"{other:.{decimals}f} | {this:.{decimals}f} | {this / other:.2f}×"


def main() -> None:
    options = parse_arguments()
    checkouts = options.other, HERE
    print("| build | other, s | this, s | time | other, MB | this, MB | memory | shards |")
    print("|---|---:|---:|---:|---:|---:|---:|---|")
    all_equal = True
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output")
        for name, (small, measured) in builds(options, Path(scratch), output).items():
            for checkout in checkouts:
                run(checkout, small, output)
            runs: tuple[list[Measurement], ...] = [], []
            shards = []
            for number in range(options.rounds):
                for side in (1, 0) if number % 2 else (0, 1):  # neither is always the first
                    measurement, digests = run(checkouts[side], measured, output)
                    runs[side].append(measurement)
                    shards.append(digests)
            is_equal = all(each == shards[0] for each in shards)
            all_equal &= is_equal
            seconds = [[each.seconds for each in side] for side in runs]
            memory = [[each.peak_bytes / MB for each in side] for side in runs]
            figures = f"{cells(seconds[0], seconds[1], 2)} | {cells(memory[0], memory[1], 0)}"
            print(f"| {name} | {figures} | {'equal' if is_equal else 'DIFFERENT'} |", flush=True)
    if not all_equal:
        sys.exit("The shards are not the same.")


if __name__ == "__main__":
    main()
