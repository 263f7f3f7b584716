"""Each family of tokenizers, in Chinese and in English, beside bare loops of its fastest peer."""

import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.timings import Case, Timer

_LOOP = Path(__file__).parent / "peers/bare_loop.py"
_TRIAL_MB = 100


class Family(NamedTuple):
    name: str
    vocabs: Mapping[str, object]  # by language
    megabytes: Mapping[str, int]
    # By library, the file that it reads. None stands for the tokenizer.json that a dataset saves.
    peers: Mapping[str, Path | None]


def beside_peers(
    timer: Timer, family: Family, language: str, corpus: Path, python: str | None
) -> Iterator[tuple[str, float]]:
    """The rate of the whole job, and of the two peers that are fastest on a slice."""
    flags = ["--vocab", family.vocabs[language]]
    flags += ["--sequence_length", 4096] * (family.name != "WordPiece")
    job = timer.build(f"{family.name}, {language}", "gpt", corpus, *flags)
    glance, trial = (inputs.first_files(corpus, size) for size in (0, _TRIAL_MB))
    # This compiles the kernels, and leaves a tokenizer for the peers.
    first = timer.build("", "gpt", glance, *flags, "--output", saved := timer.scratch / "saved")
    subprocess.run([*map(str, first.command)], check=True, capture_output=True)

    def loop(library: str, text: Path) -> Case:
        file = family.peers[library] or saved / "tokenizer.json"
        return Case(
            f"{job.name}: {library}", [python, _LOOP, library, file, text, timer.workers], text
        )

    def trial_rate(library: str) -> float:
        small, large = timer.compare(
            loop(library, glance), loop(library, trial), once=True, quietly=True
        )
        return large.rate_beyond(small)

    libraries: Sequence[str] = [*family.peers] if python else []
    libraries = sorted(libraries, key=trial_rate, reverse=True)[:2] if libraries[2:] else libraries
    timings = timer.compare(job, *(loop(library, corpus) for library in libraries))
    for folder in saved, glance, trial:
        shutil.rmtree(folder)
    return zip(["corpusmill", *libraries], (each.rate for each in timings), strict=True)
