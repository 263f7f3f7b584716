"""What the flags that rewrite, drop and shuffle articles cost. These are parts of `run`."""

import random
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import orjson
import pyarrow.json
import pyarrow.parquet

from benchmarks import inputs
from benchmarks.timings import Case, Timer
from corpusmill.sizes import MB

FLAGS = ["--dedup exact", "--dedup near", "--packing dense", "--normalize"]
FLAGS += ["--script simplified", "--max_repetition 0.5", "--shuffle global"]

_QUESTIONS = _WORDS = 100_000
_PLANTED = 2000
_SHORT_ARTICLES = 10_000_000
_PEER = Path(__file__).parent / "peers/datatrove_minhash.py"


def _beside_plain(
    timer: Timer, corpus: Path, ways: Mapping[str, Sequence[object]]
) -> Iterator[str]:
    cases = [timer.build(f"gpt, {name}", "gpt", corpus, *flags) for name, flags in ways.items()]
    plain, *others = timer.compare(timer.build(f"gpt, {corpus.name}", "gpt", corpus), *cases)
    for name, timing in zip(ways, others, strict=True):
        dropped = re.search(r"[\d,]+ dropped", timing.stdout)
        note = f", {dropped[0]}" if dropped else ""
        yield f"{name}: {timing.seconds / plain.seconds:.2f} times plain gpt's time{note}"


def flags(timer: Timer, corpus: Path) -> Iterator[str]:
    return _beside_plain(timer, corpus, {each: each.split() for each in FLAGS})


def filters(timer: Timer, corpus: Path) -> Iterator[str]:
    """Each filter drops few articles, so that less to tokenize does not hide its cost."""
    rng, scratch = random.Random(0), timer.scratch
    files = [[*map(orjson.loads, p.read_bytes().splitlines())] for p in sorted(corpus.iterdir())]
    characters = [each for row in files[0] for each in row["text"] if "\u4e00" <= each <= "\u9fff"]
    questions = ["".join(rng.choices(characters, k=49)) + "？" for _ in range(_QUESTIONS)]
    words = ["".join(rng.choices(characters, k=rng.randint(4, 6))) for _ in range(_WORDS)]
    rows = [row for file in files for row in file]
    for row in rows:
        row["meta"] = {"score": rng.randrange(500) / 100}
    for row, question in zip(rng.sample(rows, _PLANTED), questions, strict=False):
        middle = len(row["text"]) // 2
        row["text"] = row["text"][:middle] + question + row["text"][middle:]
    contents = (b"".join(orjson.dumps(row) + b"\n" for row in file) for file in files)
    scored = inputs.written(scratch / "scored", contents)
    (scratch / "questions.txt").write_text("\n".join(questions), "utf-8")
    (scratch / "words.txt").write_text("\n".join(words), "utf-8")
    (scratch / "strip.py").write_text("def strip(text):\n    return text.strip()\n")
    keep_if = ["--keep_if", "meta.score >= 0.05"]
    ways: dict[str, Sequence[object]] = {
        f"--exclude, {_QUESTIONS:,} questions of which {_PLANTED:,} are planted": [
            *("--exclude", scratch / "questions.txt")
        ],
        f"--blocklist, {_WORDS:,} words": ["--blocklist", scratch / "words.txt"],
        "--keep_if": keep_if,
        "--function, one that strips": ["--function", f"{scratch}/strip.py:strip"],
    }
    yield from _beside_plain(timer, scored, ways)

    (columnar := scratch / "scored Parquet").mkdir()
    for path in scored.iterdir():
        pyarrow.parquet.write_table(pyarrow.json.read_json(path), columnar / f"{path.stem}.parquet")
    yield from _beside_plain(timer, columnar, {"--keep_if, Parquet": keep_if})


def beside_datatrove(timer: Timer, corpus: Path, part: Path, python: str) -> Iterator[str]:
    (ours,) = timer.compare(timer.build("gpt, --dedup near", "gpt", corpus, "--dedup", "near"))
    for unit in "words", "characters":
        command = [python, _PEER, part, timer.output, timer.workers, unit]
        (theirs,) = timer.compare(Case(f"datatrove's MinHash, {unit}", command, part), once=True)
        yield (
            f"gpt with --dedup near: {ours.rate / theirs.own_rate:.3g} times datatrove's MinHash "
            f"of {unit} ({theirs.own_rate:.3g} MB/s)"
        )


def at_scale(timer: Timer, files: Sequence[bytes]) -> Iterator[str]:
    timings = []
    for count in _SHORT_ARTICLES // 4, _SHORT_ARTICLES:
        corpus = inputs.written(timer.scratch / "short", inputs.short_articles(files, count))
        name = f"gpt, {count:,} short articles"
        near = timer.build(f"{name}, --dedup near", "gpt", corpus, "--dedup", "near")
        shuffled = timer.build(f"{name}, --shuffle global", "gpt", corpus, "--shuffle", "global")
        timings.append(timer.compare(timer.build(name, "gpt", corpus), near, shuffled, once=True))
        shutil.rmtree(corpus)
    plain = timings[1][0]
    for flag, small, large in zip(
        ["--dedup near", "--shuffle global"], *(t[1:] for t in timings), strict=True
    ):
        yield (
            f"{flag} on {_SHORT_ARTICLES:,} articles: {large.peak_bytes / MB:,.0f} MB, "
            f"{large.seconds / plain.seconds:.2f} times plain gpt's time, and "
            f"{large.seconds / small.seconds:.2f} times its own on a quarter of them"
        )
