"""Dialogue batches a second, beside the script that reads its file for each one."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path

import tokenizers

import corpusmill
from benchmarks.references import PADDLE, definitions, dialogue_tokenizer
from benchmarks.timings import COMMAND
from corpusmill.sizes import MB

BATCH_SIZE, ROUNDS = 32, 16


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", required=True, type=Path, help="a folder of JSON lines")
    parser.add_argument("--vocab", required=True, help="a vocab.txt")
    parser.add_argument("--megabytes", type=int, default=50, help="of the file made from them")
    parser.add_argument("--reference", type=Path, help="dialogue.py; it needs paddlenlp's source")
    return parser.parse_args()


def rate(batches: Iterable[object]) -> float:
    started = time.perf_counter()
    return sum(1 for _ in batches) / (time.perf_counter() - started)


def main() -> None:
    options = parse_arguments()
    files = sorted(options.dialogues.iterdir())
    lines = [line for file in files for line in file.read_bytes().splitlines()]
    # The script fails on a batch whose dialogues differ in their numbers of rounds.
    text = b"".join(line + b"\n" for line in lines if len(json.loads(line)) >= ROUNDS)
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in"), Path(scratch, "out")
        source.mkdir()
        (source / "all.jsonl").write_bytes(text * -(-options.megabytes * MB // len(text)))
        paths = ["--input", str(source), "--vocab", options.vocab, "--output", str(output)]
        subprocess.run([COMMAND, "build", "dialogue", *paths], check=True)
        started = time.perf_counter()
        loader = corpusmill.open(output).to_numpy(BATCH_SIZE, steps=1000)
        next(iter(loader))
        print(f"corpusmill: the first batch after {time.perf_counter() - started:.1f} s")
        ours = rate(loader)
        print(f"corpusmill: {ours:.3g} batches a second")
        if options.reference:
            library = tokenizers.Tokenizer.from_file(str(output / "tokenizer.json"))
            script = definitions(options.reference, paddle=PADDLE, tqdm=iter)
            with redirect_stdout(None):
                dataset = script.PretrainDataset(dialogue_tokenizer(library), source, BATCH_SIZE)
            theirs = rate(dataset[step] for step in range(30))
            print(
                f"the script: {theirs:.3g} batches a second; ours is {ours / theirs:.0f} times that"
            )


if __name__ == "__main__":
    main()
