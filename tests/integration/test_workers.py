import os
import pty
import re
import shutil
import subprocess
import termios
from contextlib import suppress

import psutil
import pytest

from tests.corpora import json_lines, write
from tests.decoders import END, saved, small_bpe
from tests.outputs import digests, manifest_of, messages
from tests.sockets import addresses, ever_listening

pytestmark = pytest.mark.slow


def test_two_workers_give_the_bytes_of_one_from_a_folder_with_its_own_modules(
    job, corpus, unbroken, tmp_path
):
    for name in "transforms.py", "pipeline.py", "corpusmill.py", "numpy.py":
        write(tmp_path / name, "raise SystemExit('the wrong module')")
    shutil.copytree(corpus, tmp_path / "moved")
    result = subprocess.run(job("out", input="moved"), cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, messages(result.stderr)) == (0, "")
    assert digests(tmp_path / "out") == unbroken
    assert manifest_of(tmp_path / "out")["counts"]["articles_used"] == 44_000


def test_two_workers_give_the_bytes_of_one_with_a_bpe(job, tmp_path):
    flags = ["--vocab", saved(tmp_path, small_bpe(END)), "--packing", "dense"]
    for workers in "1", "2":
        arguments = job(tmp_path / workers, *flags, "--workers", workers)
        del arguments[arguments.index("--dupe_factor") : arguments.index("--dupe_factor") + 2]
        arguments[arguments.index("roberta")] = "gpt"
        subprocess.run(arguments, check=True)
    assert digests(tmp_path / "1") == digests(tmp_path / "2")


@pytest.mark.parametrize("mode", ["multi_processing", "multi_threading"])
def test_processes_and_threads_give_the_same_bytes_and_listen_on_loopback_alone(
    job, unbroken, tmp_path, mode
):
    launcher = psutil.Popen(job(tmp_path, "--direct_running_mode", mode))
    sockets = ever_listening(launcher, pause=0.05)
    assert (launcher.returncode, digests(tmp_path)) == (0, unbroken)
    assert (len(sockets), addresses(sockets)) == (4, {"127.0.0.1"})


def test_the_same_workers_count_the_vocabulary_and_then_build(job, tmp_path):
    for workers in "1", "2":
        arguments = job(tmp_path / workers, "--dupe_factor", 1, "--workers", workers)
        del arguments[arguments.index("--vocab") : arguments.index("--vocab") + 2]
        subprocess.run(arguments, check=True)
    assert digests(tmp_path / "1") == digests(tmp_path / "2")


def test_a_terminal_gets_a_progress_bar(job, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen(job(tmp_path), stderr=theirs)
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # how Linux reports the end
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    assert re.search(r"\d+%\|.*MB of .*MB, [\d.]+[kM]B/s, \d\d:\d\d left", screen.decode())


@pytest.mark.parametrize(("character", "tokens"), [("长", 16_000_000), ("a", 1)])
def test_a_50_mb_article_with_no_punctuation_or_spaces_is_built(job, tmp_path, character, tokens):
    text = character * (48_000_000 // len(character.encode()))
    source = write(tmp_path / "one.jsonl", json_lines([text]))
    subprocess.run(job(tmp_path / "out", "--dupe_factor", 1, input=source), check=True)
    assert manifest_of(tmp_path / "out")["counts"]["tokens"] == tokens
