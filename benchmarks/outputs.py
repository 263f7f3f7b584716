"""What each output format costs beside TFRecord. This is a part of `run`."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.timings import Case, Timer

_PEER = Path(__file__).parent / "peers/datatrove_job.py"


def beside_tfrecord(timer: Timer, corpus: Path, tenfold: Path, bpe: Path | None) -> Iterator[str]:
    jobs: dict[str, list[object]] = {"gpt": [], "roberta": []}
    if bpe:
        jobs[f"gpt, {bpe.name}'s BPE"] = ["--vocab", bpe]
    for title, flags in jobs.items():
        task = title.partition(",")[0]
        packing = ["--packing", "stream", "--sequence_length", 4096] if flags else []
        ways = {name: [*packing, "--output_format", name] for name in ("tfrecord", "parquet")}
        ways |= {"megatron": ["--output_format", "megatron"]} if task == "gpt" else {}
        cases = [
            timer.build(f"{title}, {n}", task, corpus, *flags, *more) for n, more in ways.items()
        ]
        usual, *others = timer.compare(*cases)
        for name, timing in zip([*ways][1:], others, strict=True):
            yield f"{title}, {name}: {timing.seconds / usual.seconds:.2f} times TFRecord's time"
            if title == "gpt":
                large = timer.build(f"{title}, {name}", task, tenfold, *ways[name])
                ratio = timer.compare(large, once=True)[0].peak_bytes / timing.peak_bytes
                yield f"{title}, {name}: {ratio:.2f} times the memory on ten times the input"


def megatron_beside_datatrove(
    timer: Timer, corpus: Path, part: Path, bpe: Path, python: str
) -> Iterator[str]:
    flags = "--vocab", bpe, "--output_format", "megatron"
    (ours,) = timer.compare(timer.build("gpt, BPE, megatron", "gpt", corpus, *flags))
    command = [python, _PEER, part, bpe / "tokenizer.json", timer.output, timer.workers, "megatron"]
    (theirs,) = timer.compare(Case("datatrove's Megatron writer", command, part), once=True)
    yield (
        f"megatron, {bpe.name}'s BPE: {ours.rate / theirs.own_rate:.3g} times datatrove's "
        f"({theirs.own_rate:.3g} MB/s)"
    )
