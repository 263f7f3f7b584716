"""Speed and memory of whole `corpusmill build` runs, beside peers. See docs/performance.md."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from benchmarks import curating, inputs, outputs
from benchmarks.chart import bar_chart
from benchmarks.families import Family, beside_peers
from benchmarks.timings import COMMAND, Case, Timer, Timing
from corpusmill.sizes import MB

PARTS = ["roberta", "gpt", "scaling", "files", "kinds", "curating", "memory", "startup", "stages"]
PARTS += ["families", "formats", "filters", "dedup", "outputs"]
FORMATS = ["a.jsonl", "a.arrow", "a.parquet", "a.wet", "wrapped.json", "dictionary.parquet"]
HERE = Path(__file__).parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    parser.add_argument("--vocab", required=True, help="a vocab.txt")
    parser.add_argument("--copies", type=int, default=10, help="of the corpus, in the usual input")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "flink"], default=PARTS)
    parser.add_argument("--reference", help="run_pretraining.py, to time on a slice")
    parser.add_argument("--reference_python", default=sys.executable, help="which can run it")
    parser.add_argument("--datatrove_python", help="an interpreter that has datatrove")
    parser.add_argument("--peers_python", help="one that has the libraries of peers/bare_loop.py")
    parser.add_argument(
        "--english", type=Path, help="a folder of JSON lines (default: Python's docs)"
    )
    parser.add_argument("--english_vocab", help="for the English input (default: --vocab)")
    parser.add_argument("--bpe", type=Path, help="a folder with a byte-level BPE's tokenizer.json")
    parser.add_argument("--unigram", type=Path, help="one with XLM-R's tokenizer.json and .model")
    parser.add_argument("--sentencepiece", type=Path, help="one with a BPE's tokenizer.model")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the rates in")
    return parser.parse_args()


class Benchmark:
    """Each of PARTS is a method, which yields its ratios."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.texts = inputs.corpus_files(options.corpus)
        self.timer = Timer(scratch, options.vocab, options.workers, options.rounds)
        self.rates: dict[str, dict[str, float]] = {}
        self.small, self.usual = self.copies(1), self.copies(options.copies)
        self.large = self.copies(round(3.2 * options.copies))
        # This compiles the kernels, and leaves a dataset whose tokenizer the peers use.
        self.dataset = scratch / "dataset"
        first = self.timer.build(
            "", "roberta", self.small, "--masking", "dynamic", "--output", self.dataset
        )
        for case in first, self.timer.build("", "roberta", self.small, "--dupe_factor", 1):
            subprocess.run([*map(str, case.command)], check=True, capture_output=True)
        shutil.rmtree(self.timer.output)

    def copies(self, count: int) -> Path:
        folder = self.scratch / f"{count} copies"
        return folder if folder.exists() else inputs.written(folder, self.texts * count)

    @cached_property
    def respelled(self) -> Path:
        contents = inputs.respelled(self.texts, self.options.copies)
        return inputs.written(self.scratch / "respelled", contents)

    def script_rate(self, task: str, corpus: Path, passes: int) -> float:
        options = self.options
        command = [options.reference_python, options.reference, task, "--passes", passes]
        command += ["--input", f"{corpus}/*", "--vocab", options.vocab]
        command += ["--output", self.timer.output, "--workers", options.workers]
        (timing,) = self.timer.compare(
            Case(f"bert4keras's script, {task}", command, corpus), once=True
        )
        return timing.own_rate

    def datatrove_rate(self, corpus: Path, tokenizer: Path) -> float:
        job = [self.options.datatrove_python, HERE / "peers/datatrove_job.py", corpus, tokenizer]
        case = Case("datatrove", [*job, self.timer.output, self.options.workers], corpus)
        return self.timer.compare(case, once=True)[0].own_rate

    def beside(self, title: str, rates: dict[str, float]) -> Iterator[str]:
        self.rates[title] = rates
        ours, *peers = rates
        for peer in peers:
            yield f"{title}: {rates[ours] / rates[peer]:.3g} times {peer} ({rates[peer]:.3g} MB/s)"

    def roberta(self) -> Iterator[str]:
        (ours,) = self.timer.compare(self.timer.build("roberta, 10 passes", "roberta", self.usual))
        rates = {"corpusmill": ours.rate}
        if self.options.reference:
            part = inputs.written(self.scratch / "slice", self.texts[:2])
            rates["bert4keras's script"] = self.script_rate("roberta", part, 10)
        return self.beside(f"roberta, WordPiece, 10 passes, {ours.megabytes:,.0f} MB", rates)

    def gpt(self) -> Iterator[str]:
        (ours,) = self.timer.compare(self.timer.build("gpt", "gpt", self.large))
        if self.options.datatrove_python:
            rate = self.datatrove_rate(self.copies(3), self.dataset / "tokenizer.json")
            yield f"gpt: {ours.rate / rate:.3g} times datatrove ({rate:.3g} MB/s)"
        if self.options.reference:
            rate = self.script_rate("gpt", self.small, 1)
            yield f"gpt: {ours.rate / rate:.3g} times bert4keras's script ({rate:.3g} MB/s)"

    def families(self) -> Iterator[str]:
        english = (
            inputs.corpus_files(self.options.english)
            if self.options.english
            else inputs.english(MB)
        )
        for language, texts in ("Chinese", self.texts), ("English", english):
            largest = max(each.megabytes[language] for each in self._families())
            contents = inputs.shuffled(texts, -(-largest * MB // sum(map(len, texts))), language)
            whole = inputs.written(self.scratch / f"shuffled {language}", contents)
            for family in self._families():
                corpus = inputs.first_files(whole, family.megabytes[language])
                rates = beside_peers(
                    self.timer, family, language, corpus, self.options.peers_python
                )
                title = f"gpt, {family.name}, {language}, {inputs.megabytes(corpus):,.0f} MB"
                yield from self.beside(title, dict(rates))
                shutil.rmtree(corpus)
            shutil.rmtree(whole)

    def _families(self) -> Iterator[Family]:
        options, sizes = self.options, {"Chinese": 500, "English": 500}
        vocabs = {"Chinese": options.vocab, "English": options.english_vocab or options.vocab}
        yield Family("WordPiece", vocabs, sizes, {"tokenizers": None})
        peers: dict[str, Path | None] = dict.fromkeys(["fastokens", "gigatoken", "tokenizers"])
        if folder := options.bpe:
            larger = {"Chinese": 640, "English": 2000}
            yield Family("byte-level BPE", dict.fromkeys(sizes, folder), larger, peers)
        if folder := options.sentencepiece:
            peers = peers | dict.fromkeys(
                ["sentencepiece", "gigatoken"], folder / "tokenizer.model"
            )
            yield Family("SentencePiece BPE", dict.fromkeys(sizes, folder), sizes, peers)
        if folder := options.unigram:
            peers = {"sentencepiece": next(folder.glob("*.model")), "tokenizers": None}
            yield Family("Unigram", dict.fromkeys(sizes, folder), sizes, peers)

    def scaling(self) -> Iterator[str]:
        timer, workers = self.timer, self.options.workers
        ways: dict[str, list[object]] = {
            "1 worker": ["--workers", 1],
            f"{workers} processes": [],
            f"{workers} threads": ["--direct_running_mode", "multi_threading"],
        }
        for task, larger in ("gpt", self.large), ("roberta", self.copies(6)):
            cases = [
                timer.build(f"{task}, {way}", task, corpus, *flags)
                for way, flags in ways.items()
                for corpus in (self.small, larger)
            ]
            apart = f"{workers} separate jobs"
            cases += [timer.separately(f"{task}, {apart}", task, c) for c in (self.small, larger)]
            timings = timer.compare(*cases)
            one, *several = map(Timing.rate_beyond, timings[1::2], timings[::2])
            for way, rate in zip([*ways, apart][1:], several, strict=True):
                yield f"{task}, start-up left out: {way} are {rate / one:.2f} times 1 worker"

    def files(self) -> Iterator[str]:
        texts = self.texts * self.options.copies
        corpora = {f"{len(texts)} files": self.usual} | {
            name: inputs.written(self.scratch / name, inputs.recut(texts, count))
            for name, count in {"one file": 1, "30,000 files": 30_000}.items()
        }
        cases = [self.timer.build(f"gpt, {name}", "gpt", each) for name, each in corpora.items()]
        usual, *others = self.timer.compare(*cases)
        for case, timing in zip(cases[1:], others, strict=True):
            ratio = timing.seconds / usual.seconds
            yield f"{case.name}: {ratio:.2f} times the time of {cases[0].name}"

    def kinds(self) -> Iterator[str]:
        timer, copies, size = self.timer, self.options.copies, inputs.megabytes(self.usual)
        english = inputs.written(self.scratch / "english", inputs.english(size * 1e6))
        vocab = self.options.english_vocab or timer.vocab
        cases = [
            timer.build("gpt, Chinese", "gpt", self.usual),
            timer.build("gpt, each copy respelled", "gpt", self.respelled),
            timer.build("gpt, English", "gpt", english, "--vocab", vocab),
        ]
        for suffix in ".gz", ".zst":
            contents = inputs.packed(self.texts, suffix) * copies
            corpus = inputs.written(self.scratch / suffix[1:], contents, suffix)
            cases.append(replace(timer.build(f"gpt, {suffix}", "gpt", corpus), text_mb=size))
        usual, *others = timer.compare(*cases)
        for case, timing in zip(cases[1:], others, strict=True):
            yield f"{case.name}: {timing.rate / usual.rate:.2f} times the rate of {cases[0].name}"

    def formats(self) -> Iterator[str]:
        def case(name: str, copies: int) -> Case:
            corpus = inputs.in_format(self.scratch / f"{copies} {name}", name, self.texts, copies)
            flags = ["--rows_field", "rows"] if name == "wrapped.json" else []
            job = self.timer.build(f"gpt, {name}", "gpt", corpus, *flags)
            return replace(job, text_mb=copies * inputs.megabytes(self.small))

        copies = self.options.copies
        timings = self.timer.compare(*(case(name, copies) for name in FORMATS))
        for name, usual in zip(FORMATS, timings, strict=True):
            (tenfold,) = self.timer.compare(case(name, 10 * copies), once=True)
            shutil.rmtree(self.scratch / f"{10 * copies} {name}")
            yield (
                f"{name}: {usual.rate / timings[0].rate:.2f} times the rate of JSON lines, and "
                f"{tenfold.peak_bytes / usual.peak_bytes:.2f} times the memory at tenfold size"
            )

    def curating(self) -> Iterator[str]:
        return curating.flags(self.timer, self.respelled)

    def filters(self) -> Iterator[str]:
        return curating.filters(self.timer, self.respelled)

    def dedup(self) -> Iterator[str]:
        if python := self.options.datatrove_python:
            yield from curating.beside_datatrove(self.timer, self.respelled, self.small, python)
        yield from curating.at_scale(self.timer, self.texts)

    def outputs(self) -> Iterator[str]:
        options, timer = self.options, self.timer
        contents = inputs.shuffled(self.texts, options.copies)
        corpus = inputs.written(self.scratch / "shuffled words", contents)
        tenfold = self.copies(10 * options.copies)
        yield from outputs.beside_tfrecord(timer, corpus, tenfold, options.bpe)
        shutil.rmtree(tenfold)
        if options.bpe and (python := options.datatrove_python):
            part = inputs.written(self.scratch / "shuffled part", inputs.shuffled(self.texts, 1))
            yield from outputs.megatron_beside_datatrove(timer, corpus, part, options.bpe, python)

    def memory(self) -> Iterator[str]:
        corpora = self.usual, self.copies(10 * self.options.copies)
        usual, tenfold = self.timer.compare(
            *(self.timer.build("gpt", "gpt", c) for c in corpora), once=True
        )
        shutil.rmtree(corpora[1])
        yield (
            f"gpt on ten times the input: {tenfold.seconds / usual.seconds:.1f} times the time, "
            f"{tenfold.peak_bytes / usual.peak_bytes:.2f} times the memory"
        )

    def startup(self) -> Iterator[str]:
        timer, text = self.timer, b"".join(self.texts)[:MB].rpartition(b"\n")[0]
        corpus = inputs.written(self.scratch / "1 MB", [text])
        jobs = [timer.build(f"{task}, 1 MB", task, corpus) for task in ("roberta", "gpt")]
        if self.options.bpe:
            jobs.append(timer.build("gpt, BPE, 1 MB", "gpt", corpus, "--vocab", self.options.bpe))
        for job in jobs:
            empty = [
                f"{name}={timer.output}/.cache" for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
            ]
            command = ["env", *empty, *job.command, "--output", timer.output / "dataset"]
            timer.compare(job, once=True, quietly=True)
            first, later = timer.compare(Case(f"{job.name}, the first time", command), job)
            yield f"{job.name}: the first takes {first.seconds / later.seconds:.1f} times as long"
        timer.compare(
            Case("`corpusmill --help`", [COMMAND, "--help"]),
            Case("`corpusmill inspect`", [COMMAND, "inspect", self.dataset]),
        )

    def stages(self) -> Iterator[str]:
        from benchmarks.stages import floor_seconds, stage_shares

        output = self.timer.output
        for task in "gpt", "roberta":
            for corpus in self.small, self.usual:  # the first loads the kernels
                shutil.rmtree(output, ignore_errors=True)
                shares = stage_shares(task, corpus, self.timer.vocab, output)
            listed = ", ".join(f"{stage} {share:.0%}" for stage, share in shares.items() if share)
            yield f"{task}, by stage: {listed}"
            yield f"{task}, the floor: {floor_seconds(self.usual, output):.1f} s to read and write"
        shutil.rmtree(output)

    def flink(self) -> Iterator[str]:
        timer, flags = self.timer, ["--runner", "FlinkRunner"]
        timer.compare(timer.build("Flink, fetching its jars", "gpt", self.small, *flags), once=True)
        for task, factor in ("roberta", 3), ("gpt", 10):
            corpora = self.small, self.copies(factor * self.options.copies)
            cases = [timer.build(f"{task}, Flink", task, corpus, *flags) for corpus in corpora]
            small, large = timer.compare(*cases, once=True)
            yield f"{task} on Flink: {large.rate_beyond(small) / timer.workers:.3g} MB/s a slot"


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        ratios = [ratio for part in options.parts for ratio in getattr(benchmark, part)()]
    print("", *ratios, sep="\n")
    if options.chart:
        options.chart.write_text(bar_chart(benchmark.rates))


if __name__ == "__main__":
    main()
