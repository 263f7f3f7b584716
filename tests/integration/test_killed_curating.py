"""One build with every filter and both spills, killed in each of its phases in turn."""

import os
import random
import signal
import subprocess

import pytest

from tests.corpora import as_json_lines, json_lines, made_up_articles, write
from tests.crawls import classifier, crawl
from tests.outputs import digests, manifest_of
from tests.waiting import HANG_SECONDS

pytestmark = pytest.mark.slow

# --function runs in the launcher, so it can have the process killed after any method's second call.
KILLER = """
import functools, os, pkgutil, signal, types

if place := os.environ.pop("KILL_AFTER", ""):
    owner, name = pkgutil.resolve_name(place.rpartition(".")[0]), place.rpartition(".")[2]
    real, calls = getattr(owner, name), []

    @functools.wraps(real)
    def dying(*arguments):
        result = real(*arguments)
        result = [*result] if isinstance(result, types.GeneratorType) else result
        calls.append(name)
        if len(calls) == (1 if name in ("match", "finish", "tidy_up") else 2):
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, dying)

def clean(text):
    return text[1:] if len(text) % 50 else None
"""
PHASES = [
    *(
        f"corpusmill.curating.duplicates:Search.{name}"
        for name in ("add", "match", "ask", "confirm", "finish", "tidy_up")
    ),
    "corpusmill.building.unit_writer:_UnitWriter._finish",
    "corpusmill.building.global_shuffle:GlobalShuffle.deal",
    "corpusmill.building.global_shuffle:GlobalShuffle.write",
    "corpusmill.storage.move",
]


def test_the_bytes_are_those_of_an_unbroken_run_with_two_workers(job, build, tmp_path):
    rng, texts = random.Random(0), made_up_articles(600)
    texts[100:110] = [text + "赌场" for text in texts[100:110]]
    for number in range(4):
        rows = [{"text": text, "score": rng.random()} for text in rng.sample(texts, 200)]
        write(tmp_path / f"in/{number}", as_json_lines(rows))
    earlier = write(tmp_path / "earlier", json_lines(text[1:] for text in texts[:50]))
    old = build("gpt", "--dedup", "near", input=earlier, output="old").dataset()
    flags = [
        *("--function", f"{write(tmp_path / 'killer.py', KILLER)}:clean"),
        *("--exclude", write(tmp_path / "eval.jsonl", json_lines(texts[-3:]))),
        *("--blocklist", write(tmp_path / "words", "赌场"), "--keep_if", "score > 0.1"),
        *("--dedup", "near", "--dedup_against", old, "--save_dropped", "--shuffle", "global"),
        *("--num_shards", 4, "--dupe_factor", 1),
    ]

    def run(output, workers, kill_after=""):
        arguments = job(tmp_path / output, *flags, "--workers", workers, input=tmp_path / "in")
        environment = os.environ | {"KILL_AFTER": kill_after}
        return subprocess.run(arguments, env=environment, timeout=HANG_SECONDS).returncode

    assert [run("killed", 1, phase) for phase in PHASES] == [-signal.SIGKILL] * len(PHASES)
    assert run("killed", 1) == run("unbroken", 2) == 0
    assert digests(tmp_path / "killed") == digests(tmp_path / "unbroken")
    assert len(manifest_of(tmp_path / "killed")["dropped"]) == 6


def test_a_crawl_resumes_to_the_same_bytes(job, tmp_path):
    phases = [
        "corpusmill.curating.duplicates:Search.add",
        *(
            f"corpusmill.curating.line_search:LineSearch.{name}"
            for name in ("add", "finish", "tidy_up")
        ),
        "corpusmill.building.unit_writer:_UnitWriter._finish",
    ]
    flags = [
        *("--function", f"{write(tmp_path / 'killer.py', KILLER)}:clean", "--num_shards", 3),
        *("--language", "zh", "--rules", "zh", "--dedup", "near", "--dedup_lines", 5, "--mask_pii"),
        *("--score", f"good={classifier(tmp_path / 'a.bin')}:good", "--keep_if", "good > 0.5"),
    ]

    def run(output, workers, kill_after=""):
        arguments = job(tmp_path / output, *flags, "--workers", workers, input=tmp_path / "in")
        environment = os.environ | {"KILL_AFTER": kill_after}
        return subprocess.run(arguments, env=environment, timeout=HANG_SECONDS).returncode

    crawl(tmp_path / "in")
    assert [run("killed", 1, phase) for phase in phases] == [-signal.SIGKILL] * len(phases)
    assert run("killed", 1) == run("unbroken", 2) == 0
    assert digests(tmp_path / "killed") == digests(tmp_path / "unbroken")
    assert manifest_of(tmp_path / "killed")["counts"]["lines_removed"]
