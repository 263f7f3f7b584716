"""Real faults in real processes. The time limits only keep a hang from stalling the suite."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

import corpusmill
from tests.corpora import json_lines, made_up_articles, write
from tests.outputs import digests, messages
from tests.waiting import HANG_SECONDS, is_gone, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def midway():
    """Starts a job, and returns it and its workers once a work unit is finished."""
    started = []

    def start(arguments, output):
        launcher = psutil.Popen(
            arguments,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background jobs would pass on a SIGINT that is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(launcher)
        wait_for(lambda: any(output.glob(".*/*/*.receipt")))
        return launcher, launcher.children(recursive=True)

    yield start
    for launcher in started:
        with suppress(psutil.NoSuchProcess):
            launcher.kill()


def assert_resumes(arguments, output, unbroken):
    with pytest.raises(corpusmill.DatasetError, match="has not finished"):
        corpusmill.open(output)
    done = {path.stat().st_ino for path in output.glob(".*/*/*.train.*")}
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=HANG_SECONDS)
    assert result.returncode == 0, result.stderr
    assert messages(result.stderr).startswith("Resuming: ")
    assert digests(output) == unbroken
    assert done & {path.stat().st_ino for path in output.glob("corpus*")}


@pytest.mark.parametrize(
    ("workers", "fault", "status", "message"),
    [
        (2, lambda launcher, _: launcher.kill(), -signal.SIGKILL, ""),
        (2, lambda launcher, _: os.killpg(launcher.pid, signal.SIGINT), 1, "interrupted"),
        (1, lambda launcher, _: os.killpg(launcher.pid, signal.SIGINT), 1, "interrupted"),
        (2, lambda _, workers: workers[0].kill(), 1, "a worker died (signal 9)"),
        (2, lambda _, workers: workers[1].kill(), 1, "a worker died (signal 9)"),
    ],
    ids=["kill -9", "ctrl-c", "ctrl-c in process", "dead worker", "dead forked worker"],
)
def test_a_stopped_run_leaves_no_dataset_and_no_worker_and_then_resumes(
    job, midway, unbroken, tmp_path, workers, fault, status, message
):
    arguments = job(tmp_path, "--workers", workers)
    launcher, children = midway(arguments, tmp_path)
    assert len(children) == (workers if workers > 1 else 0)
    fault(launcher, children)
    _, stderr = launcher.communicate(timeout=HANG_SECONDS)
    assert launcher.returncode == status
    assert message in stderr
    assert len(messages(stderr).splitlines()) <= 1
    wait_for(lambda: all(map(is_gone, children)))
    assert_resumes(arguments, tmp_path, unbroken)


@pytest.mark.parametrize(
    "flags",
    ["gpt --output_format megatron", "roberta --dupe_factor 1 --output_format parquet", "text"],
)
def test_every_format_resumes_to_the_bytes_of_one_worker(
    job, midway, corpus, vocab, tmp_path, flags
):
    def arguments(output, workers):
        paths = ["--input", corpus, "--output", output, *["--vocab", vocab] * (flags != "text")]
        return [*map(str, [job(output)[0], "build", *flags.split(), *paths, "--workers", workers])]

    subprocess.run(arguments(tmp_path / "unbroken", 1), check=True)
    launcher, workers = midway(arguments(tmp_path / "out", 2), tmp_path / "out")
    launcher.kill()
    wait_for(lambda: all(map(is_gone, workers)))
    assert_resumes(arguments(tmp_path / "out", 2), tmp_path / "out", digests(tmp_path / "unbroken"))


def test_a_killed_recipe_keeps_its_finished_sources_and_units(job, midway, corpus, kitchen):
    kitchen.sources = {
        "wiki": {"input": "wiki"},
        "large": {"input": str(corpus / "large.jsonl")},
        "many": {"input": str(corpus / "small")},
    }
    keys = {"task": "roberta", "dupe_factor": 2, "sequence_length": 512, "dedup": "exact"}
    assert kitchen.run("--workers", 1, output="unbroken", **keys).status == 0
    arguments = [job("")[0], "run", kitchen.write(output="out"), "--workers", "2"]
    launcher, workers = midway(arguments, kitchen.output / "many")
    launcher.kill()
    wait_for(lambda: all(map(is_gone, workers)))
    assert len(workers) == 2  # the same two for both large sources
    with pytest.raises(corpusmill.DatasetError, match="has not finished"):
        corpusmill.open(kitchen.output)
    before = kitchen.stamps("wiki", "large")
    assert_resumes(arguments, kitchen.output / "many", digests(kitchen.folder / "unbroken/many"))
    assert kitchen.stamps("wiki", "large") == before
    assert digests(kitchen.output) == digests(kitchen.folder / "unbroken")


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=50m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_explained_and_the_run_resumes_on_a_larger_one(job, unbroken, small_disk):
    arguments = job(small_disk / "out")
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=HANG_SECONDS)
    (line,) = messages(result.stderr).splitlines()
    assert (result.returncode, "cannot write (No space left on device)" in line) == (1, True)
    subprocess.run(["mount", "-o", "remount,size=500m", small_disk], check=True)
    assert_resumes(arguments, small_disk / "out", unbroken)


def test_a_write_that_the_system_refuses_is_explained(job, unbroken, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    result = subprocess.run(
        job(tmp_path), capture_output=True, timeout=HANG_SECONDS, preexec_fn=limit_file_size
    )
    assert (result.returncode, b"cannot write (File too large)" in result.stderr) == (1, True)
    assert not (tmp_path / "manifest.json").exists()


def test_one_workers_error_stops_the_other(job, corpus, tmp_path):
    source = shutil.copytree(corpus, tmp_path / "in")
    write(source / "a.gz", gzip.compress(json_lines(made_up_articles(1000)).encode())[:-9])
    arguments = job(tmp_path / "out", "--dupe_factor", 30, input=source)
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=HANG_SECONDS)
    (line,) = messages(result.stderr).splitlines()
    assert (result.returncode, line.endswith("cut short. Fetch it again.")) == (2, True)
    assert len([*tmp_path.rglob("*.receipt")]) < 4  # the other worker's share


def test_during_an_overwrite_the_old_dataset_reads_and_a_second_run_is_refused(
    job, midway, unbroken, build, command
):
    output = build().dataset()
    launcher, workers = midway(job(output, "--overwrite"), output)
    for process in launcher, *workers:
        process.suspend()
    assert corpusmill.open(output).manifest["task"] == "gpt"
    assert command("verify", output).status == 0
    assert "another build" in build("unilm", "--overwrite").refusal()
    for process in launcher, *workers:
        process.resume()
    launcher.communicate(timeout=HANG_SECONDS)
    assert (launcher.returncode, digests(output)) == (0, unbroken)
