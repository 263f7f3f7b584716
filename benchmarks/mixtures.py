"""What recipes and mixtures cost, and how near a dry run comes. See docs/performance.md."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import corpusmill
from benchmarks import inputs
from benchmarks.loaders import BATCH_SIZE
from benchmarks.measure import measure
from benchmarks.timings import COMMAND, Case, Timer
from corpusmill.sizes import MB

PARTS = ["recipes", "loading", "dry_run"]

_LOAD = """
import sys
from benchmarks.loaders import rate
print(rate("to_numpy", sys.argv[1], int(sys.argv[2])))
"""
_TIMED_POSITIONS = 1 << 25  # two windows
_SIZES = {"KB": 1e3, "MB": 1e6, "GB": 1e9}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    parser.add_argument("--vocab", required=True, type=Path, help="a vocab.txt")
    parser.add_argument("--bpe", required=True, type=Path, help="a folder with a tokenizer.json")
    parser.add_argument("--gigabytes", type=float, default=3, help="of the dry run's input")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    return parser.parse_args()


class Benchmark:
    """Each of PARTS is a method, which yields its ratios."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.texts = inputs.corpus_files(options.corpus)
        self.timer = Timer(scratch, str(options.vocab), 2, options.rounds)
        word_piece = {"vocab": str(options.vocab.absolute())}
        bpe = {"task": "gpt", "vocab": str(options.bpe.absolute()), "packing": "stream"}
        self.jobs: dict[str, dict[str, object]] = {
            "gpt": {"task": "gpt", **word_piece},
            "roberta": {"task": "roberta", **word_piece},
            "gpt, BPE": {**bpe, "sequence_length": 4096},
        }

    def recipe(self, keys: dict[str, object], sources: Sequence[Path], output: Path) -> Path:
        """JSON is YAML too."""
        named = {f"s{n}": {"input": str(path)} for n, path in enumerate(sources)}
        path = self.scratch / f"{len(sources)} sources.yaml"
        path.write_text(json.dumps({**keys, "output": str(output), "sources": named}))
        return path

    def recipes(self) -> Iterator[str]:
        folder = inputs.written(self.scratch / "tenths", inputs.recut(self.texts, 10))
        with_dedup = {
            f"{name}, dedup near": {**self.jobs[name], "dedup": "near"} for name in self.jobs
        }
        for name, keys in (self.jobs | with_dedup).items():
            recipes = {
                f"{name}: {len(sources)}": self.recipe(keys, sources, self.timer.output)
                for sources in ([folder], sorted(folder.iterdir()))
            }
            one, ten = self.timer.compare(
                *(Case(title, [COMMAND, "run", path], folder) for title, path in recipes.items())
            )
            yield f"{name}: ten sources take {ten.seconds / one.seconds:.2f} times one's time"

    def loading(self) -> Iterator[str]:
        """Each source is the whole corpus, so it fills its part of a window."""
        corpus = inputs.written(self.scratch / "corpus", self.texts)
        jobs = self.jobs | {
            "roberta": self.jobs["roberta"] | {"masking": "dynamic"},
            "gpt, Parquet": self.jobs["gpt"] | {"output_format": "parquet"},
            "roberta, Parquet": self.jobs["roberta"] | {"output_format": "parquet"},
        }
        for name, keys in jobs.items():
            shards = {"num_shards": 2 if "Parquet" in name else 16}
            one, ten, hundred = (self.scratch / each for each in ("one", "ten", "hundred"))
            _run("run", self.recipe(keys | shards, [corpus], one))
            for folder, count in (ten, 10), (hundred, 100):
                _copied(one, folder, count)
            rates: dict[Path, list[float]] = {one / "s0": [], ten: []}
            batches = _TIMED_POSITIONS // BATCH_SIZE // int(str(keys.get("sequence_length", 512)))
            for _ in range(self.options.rounds):
                for folder, found in rates.items():
                    found.append(float(measure(_loader(folder, batches)).stdout))
            alone, mixed = map(statistics.median, rates.values())
            many = measure(_loader(hundred, batches))
            yield (
                f"{name}: ten sources load at {mixed / alone:.0%} of one dataset's {alone:,.0f} "
                f"records a second, and a hundred at {float(many.stdout) / alone:.0%}, in "
                f"{many.peak_bytes / MB:,.0f} MB"
            )
            for folder in one, ten, hundred:
                shutil.rmtree(folder)

    def dry_run(self) -> Iterator[str]:
        """A fifth of the input is English, which has other tokens to a byte."""
        size = self.options.gigabytes * 1000 * MB
        copies = round(0.8 * size / sum(map(len, self.texts)))
        large = [b"".join(self.texts * 3)] * (copies // 3) + [
            inputs.shuffled_english(size / 30)
        ] * 6
        small = self.texts * copies + inputs.english(size / 5)
        corpora = {"large files": large, "small files": small}
        cases = [("large files", "", name) for name in ("gpt, BPE", "gpt", "roberta")]
        cases += [("small files", "", "gpt"), ("small files", ".gz", "gpt")]
        cases += [("large files", ".gz", "gpt"), ("large files", ".zst", "gpt")]
        for title, suffix, name in cases:
            contents = _packed(corpora[title], suffix) if suffix else corpora[title]
            corpus = inputs.written(self.scratch / "large", contents, suffix)
            keys = self.jobs[name] | ({"dupe_factor": 2} if name == "roberta" else {})
            recipe = self.recipe(keys, [corpus], self.timer.output)
            dry, real = (measure([COMMAND, "run", str(recipe), *f]) for f in (["--dry_run"], []))
            built = self.timer.output / "s0"
            tokens = corpusmill.open(built).manifest["counts"]["tokens"]
            disk = sum(path.stat().st_size for path in built.iterdir())
            told = dict(re.findall(r"(tokens|disk|time) +about ([\d.,]+ ?\w*)", dry.stdout))
            amount, unit = told["disk"].rstrip(",").split()
            yield (
                f"{name}, {title}{suffix}: {dry.seconds:.1f} s; tokens "
                f"{int(told['tokens'].replace(',', '')) / tokens - 1:+.1%}, disk "
                f"{float(amount) * _SIZES[unit] / disk - 1:+.1%}, {told['time']} for "
                f"{real.seconds:.0f} s"
            )
            for folder in corpus, self.timer.output:
                shutil.rmtree(folder)


def _run(*arguments: object) -> None:
    subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)


def _packed(files: Sequence[bytes], suffix: str) -> list[bytes]:
    distinct = [*{*files}]
    packed = dict(zip(distinct, inputs.packed(distinct, suffix), strict=True))
    return [packed[file] for file in files]


def _loader(folder: Path, batches: int) -> list[str]:
    return [sys.executable, "-c", _LOAD, str(folder), str(batches)]


def _copied(mixture: Path, target: Path, count: int) -> None:
    """A mixture of that many copies of the one source, as links."""
    manifest = json.loads((mixture / "manifest.json").read_text())
    (entry,) = manifest["mixture"]
    manifest["mixture"] = [entry | {"name": f"s{n}", "weight": n % 7 + 1} for n in range(count)]
    for each in manifest["mixture"]:
        (target / each["name"]).mkdir(parents=True)
        for path in (mixture / "s0").iterdir():
            (target / each["name"] / path.name).hardlink_to(path)
    (target / "manifest.json").write_text(json.dumps(manifest))


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        ratios = [line for part in options.parts for line in getattr(benchmark, part)()]
    print("", *ratios, sep="\n")


if __name__ == "__main__":
    main()
