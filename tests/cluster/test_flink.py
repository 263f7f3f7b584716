"""Each test runs the installed command against a real Flink: a JobManager and two TaskManagers."""

import base64
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
from apache_beam.coders import VarIntCoder

from pipeline.runners.flink import cluster as local
from pipeline.runners.flink.cluster import installed_jars, local_cluster
from pipeline.runners.flink.java import Java
from pipeline.runners.flink.rest import Flink
from pipeline.runners.flink.runner import FlinkRunner
from pipeline.runners.flink.submitting import maven_jars
from tests import waiting
from tests.chats import TEMPLATES, chat_model, conversations
from tests.cluster.libraries import flink_with_beam
from tests.cluster.stores import Prefix
from tests.corpora import (
    ROOT,
    SAMPLE,
    SAMPLE_TEXTS,
    SHARED,
    as_json_lines,
    json_lines,
    made_up_articles,
    made_up_dialogues,
    write,
)
from tests.crawls import classifier, crawl
from tests.decoders import END, saved, small_bpe
from tests.installing import install
from tests.outputs import digests, manifest_of
from tests.sockets import addresses, ever_listening, listening
from tests.waiting import HANG_SECONDS, is_gone

pytestmark = pytest.mark.cluster

SCRIPTS = Path(sys.executable).parent
TWO_SLOTS = "--workers", 2  # starting a worker costs more than a small job's work

# Asking Flink or listing processes any more often would take a core from the job.
wait_for = partial(waiting.wait_for, pause=0.1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Stands for the user's: four slots, Beam among its libraries, and no keys."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("AWS_SECRET_ACCESS_KEY", raising=False)
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            folder = tmp_path_factory.mktemp("flink")
            started = stack.enter_context(local_cluster(Java("java"), flink_with_beam(), 2, folder))
        yield started


@pytest.fixture
def start(tmp_path_factory):
    launchers = []
    defaults = {
        "CORPUSMILL_VENV": str(SCRIPTS.parent),
        "TMPDIR": str(tmp_path_factory.mktemp("tmp")),
    }

    def run(*arguments, program=(ROOT / "run_flink.sh",), **environment):
        launchers.append(
            psutil.Popen(
                [*map(str, [*program, *arguments])],
                env=os.environ | defaults | environment,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return launchers[-1]

    yield run
    for launcher in launchers:
        with suppress(psutil.NoSuchProcess):
            launcher.kill()


@pytest.fixture
def submit(start, cluster):
    return lambda *arguments, **rest: start(*arguments, "--flink_master", cluster.flink.url, **rest)


def finish(launcher, status=0):
    """The last line that it printed."""
    _, stderr = launcher.communicate(timeout=HANG_SECONDS)
    assert launcher.returncode == status, stderr
    return stderr.splitlines()[-1] if stderr else ""


def announced(launcher):
    """Waits until the job is about to be submitted, and gives its cluster."""
    return Flink(next(line for line in launcher.stderr if line.startswith("Flink job")).split()[-1])


def latest_job(flink):
    job = max(flink.request("/jobs/overview")["jobs"], key=lambda job: job["start-time"])
    return f"/jobs/{job['jid']}"


def main_subtasks(flink):
    job = latest_job(flink)
    (vertex,) = [each for each in flink.request(job)["vertices"] if "Tokenize" in each["name"]]
    return flink.request(f"{job}/vertices/{vertex['id']}")["subtasks"]


def counters(flink):
    (metrics,) = flink.request(f"{latest_job(flink)}/accumulators")["user-task-accumulators"]
    return {
        each["labels"]["NAME"]: VarIntCoder().decode(base64.b64decode(each["payload"]))
        for each in json.loads(metrics["value"])["metrics"]["attempted"]
        if each["labels"].get("NAMESPACE") == "corpusmill"
    }


def workers_of(cluster):
    managers = [psutil.Process(each.process.pid) for each in cluster.task_managers]
    return [child for manager in managers for child in manager.children()]


def shard_writers(cluster):
    """The processes that have a staged shard open."""
    writers = set()
    for worker in workers_of(cluster):
        with suppress(psutil.Error):
            writers.update(worker.pid for file in worker.open_files() if ".train." in file.path)
    return writers


def worker_flags(tmp_path, script):
    """Flags that have the TaskManagers start a worker with this shell script."""
    path = write(tmp_path / "worker.sh", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return ["--environment_type=PROCESS", f"--environment_options=process_command={path}"]


def test_every_slot_gets_a_process_and_its_share_and_the_bytes_are_the_local_runners(
    submit, cluster, source, local_digests, tmp_path
):
    earlier, started, writers = {*workers_of(cluster)}, set(), set()
    launcher = submit("roberta", *source, "--seed", 7, "--output", tmp_path)

    def has_ended():
        started.update({*workers_of(cluster)} - earlier)
        writers.update(shard_writers(cluster))
        return launcher.poll() is not None

    wait_for(has_ended)
    finish(launcher)
    assert digests(tmp_path) == local_digests("roberta", *source, "--seed", 7)
    assert len(writers) == 4
    assert len(started) < 8  # each stage would start four, if they were not kept
    wait_for(lambda: all(map(is_gone, started)))

    manifest, subtasks = manifest_of(tmp_path), main_subtasks(cluster.flink)
    even_shares = [(manifest["input"]["units"] + slot) // 4 for slot in range(4)]
    assert sorted(each["metrics"]["read-records"] for each in subtasks) == even_shares
    assert len({each["taskmanager-id"] for each in subtasks}) == 2
    assert counters(cluster.flink) == {
        "articles": manifest["counts"]["articles_read"],
        "tokens": manifest["counts"]["tokens"],
        "records": sum(shard["records"] for shard in manifest["shards"]),
        "rejects": 0,
    }


@pytest.fixture
def task_inputs(tmp_path, vocab):
    """The real ones where they are at hand."""
    data = SHARED / "data"
    if not data.exists():
        data, texts = tmp_path / "data", made_up_articles(900)
        write(data / "vocab.txt", vocab.read_bytes())
        write(data / "dialogue/film.jsonl", as_json_lines(made_up_dialogues(300)))
        write(data / "novel/a.txt", "\n".join(texts).encode("gb18030"))
        for name in "dev", "test":
            write(
                data / f"news_titles/{name}.tsv", "".join(f"{t[:4]}\t{len(t) % 9}\n" for t in texts)
            )
    titles, given = data / "news_titles", ["--vocab", data / "vocab.txt"]
    splits = ["--train", titles / "dev.tsv", "--test", titles / "test.tsv"]
    return {
        "dialogue": ["--input", data / "dialogue", *given],
        "classify": [*splits, "--columns", "text,label", *given],
        "windows": ["--input", data / "novel", "--encoding", "gbk", "--token", "jieba"],
    }


@pytest.mark.parametrize("task", ["dialogue", "classify", "windows --max_tokens 100000"])
def test_the_other_tasks_give_the_local_runners_bytes(
    submit, task_inputs, local_digests, tmp_path, task
):
    arguments = [*task.split(), *task_inputs[task.split()[0]]]
    finish(submit(*arguments, "--output", tmp_path / "out", *TWO_SLOTS))
    assert digests(tmp_path / "out") == local_digests(*arguments)


def test_clean_text_and_then_megatrons_files_are_the_local_runners(
    submit, source, local_digests, tmp_path
):
    clean = ["text", *source[:2], "--min_chars", 20]
    finish(submit(*clean, "--output", tmp_path / "clean", *TWO_SLOTS))
    assert digests(tmp_path / "clean") == local_digests(*clean)
    arguments = ["gpt", "--input", tmp_path / "clean", *source[2:], "--output_format", "megatron"]
    finish(submit(*arguments, "--output", tmp_path / "out", *TWO_SLOTS))
    assert digests(tmp_path / "out") == local_digests(*arguments)


def test_cleaning_filtering_and_deduplicating_give_the_local_runners_bytes(
    submit, build, source, local_digests, tmp_path
):
    old = build("gpt", "--dedup", "near", output="old").dataset()
    texts = made_up_articles(30, seed=99)
    copies = write(tmp_path / "copies", json_lines([*SAMPLE_TEXTS, *texts, *texts]))
    code = write(tmp_path / "f.py", "def f(text):\n    return text if len(text) % 50 else None\n")
    flags = ["--normalize", "--script", "simplified", "--min_chars", 20, "--dedup", "near"]
    flags += ["--dedup_against", old, "--function", f"{code}:f", "--keep_if", "text < '的'"]
    flags += ["--blocklist", write(tmp_path / "words", "足球\n渡船"), "--save_dropped"]
    flags += ["--exclude", write(tmp_path / "eval", json_lines(texts[:6]))]
    flags += ["--packing", "dense", "--mask_unit", "ngram", "--dupe_factor", 1]
    flags += ["--output_format", "parquet"]
    arguments = ["roberta", *source, "--input", copies, *flags]
    finish(submit(*arguments, "--output", tmp_path / "out"))
    assert digests(tmp_path / "out") == local_digests(*arguments)
    reasons = {
        "near_duplicate",
        "in_earlier_dataset",
        "function",
        "keep_if",
        "blocklist",
        "excluded",
    }
    assert reasons <= manifest_of(tmp_path / "out")["dropped"].keys()


def test_a_recipe_too_long_for_one_job_gets_another(cluster, kitchen, monkeypatch):
    del kitchen.sources["news"]
    assert kitchen.run(output="local").status == 0
    monkeypatch.setattr(FlinkRunner, "builds_at_once", 1)
    flags = ["--runner=FlinkRunner", "--flink_master", cluster.flink.url, "--workers", 1]
    assert kitchen.run(*flags, output="out").stderr.count("Flink job") == 2
    for name in ".", *kitchen.sources:
        assert digests(kitchen.output / name) == digests(kitchen.folder / "local" / name)


def test_vocab_gives_the_local_runners_file(submit, command, task_inputs, tmp_path):
    flags = [*task_inputs["windows"], "--output"]
    program = [SCRIPTS / "corpusmill", "vocab", "--runner", "FlinkRunner"]
    finish(submit(*flags, tmp_path / "flink.json", *TWO_SLOTS, program=program))
    assert command("vocab", *flags, tmp_path / "local.json").status == 0
    assert (tmp_path / "flink.json").read_bytes() == (tmp_path / "local.json").read_bytes()


def test_a_killed_task_manager_changes_nothing_and_the_scripts_cluster_stops(
    start, source, local_digests, tmp_path
):
    arguments = ["roberta", *source, "--seed", 7]
    launcher = start(*arguments, "--output", tmp_path, "--workers", 4)
    wait_for(lambda: len([*tmp_path.glob(".*/*/*.receipt")]) >= 1)
    family = launcher.children(recursive=True)
    javas = launcher.children()
    managers = [java for java in javas if "TaskManagerRunner" in " ".join(java.cmdline())]
    assert len(managers) == 2
    assert len(listening(managers[0])) > 6  # Flink's own, and Beam's for the workers
    assert addresses(listening(launcher)) == {"127.0.0.1"}
    managers[0].kill()
    _, stderr = launcher.communicate(timeout=HANG_SECONDS)
    assert (launcher.returncode, "submitted again" in stderr) == (0, True), stderr
    assert digests(tmp_path) == local_digests(*arguments)
    wait_for(lambda: all(map(is_gone, family)))


def test_a_cluster_without_beam_that_restarts_jobs_gets_over_a_killed_task_manager_by_itself(
    start, source, local_digests, tmp_path, tmp_path_factory, monkeypatch
):
    configuration = local._configuration
    theirs = {
        "restart-strategy.type": "exponential-delay",
        "classloader.resolve-order": "child-first",  # Flink's default
    }
    monkeypatch.setattr(local, "_configuration", lambda *rest: configuration(*rest) | theirs)
    arguments = ["roberta", *source, "--seed", 7]
    with local_cluster(
        Java("java"), installed_jars(), 1, tmp_path_factory.mktemp("flink")
    ) as cluster:
        flags = ["--flink_master", cluster.flink.url, "--number_of_execution_retries", 0]
        launcher = start(*arguments, "--output", tmp_path, *flags)
        wait_for(lambda: len([*tmp_path.glob(".*/*/*.receipt")]) >= 2)
        cluster.task_managers[0].process.kill()
        finish(launcher)
        assert any(each["attempt"] for each in main_subtasks(cluster.flink))
    assert digests(tmp_path) == local_digests(*arguments)


def test_an_uber_jar_with_no_master_and_a_configuration_with_no_address_stay_on_loopback(
    start, vocab, local_digests, tmp_path
):
    arguments = ["gpt", "--input", SAMPLE, "--vocab", vocab]
    settings = write(tmp_path / "conf/config.yaml", "parallelism.default: 1\n").parent
    flags = ["--flink_submit_uber_jar", "--flink_master", "[local]", "--flink_conf_dir", settings]
    launcher = start(*arguments, "--output", tmp_path / "out", "--workers", 1, *flags)
    assert addresses(ever_listening(launcher, pause=0.3)) == {"127.0.0.1"}
    finish(launcher)
    assert digests(tmp_path / "out") == local_digests(*arguments)


def test_a_java_with_no_compiler_is_refused_before_anything_listens(start, vocab, tmp_path):
    arguments = ["gpt", "--input", SAMPLE, "--vocab", vocab, "--output", tmp_path / "out"]
    jre = str(tmp_path / "jre")
    subprocess.run(["jlink", "--add-modules", "java.base", "--output", jre], check=True)
    launcher = start(*arguments, JAVA_HOME=jre)
    assert ever_listening(launcher, pause=0.1) == set()
    assert "Install a JDK 11 or 17" in finish(launcher, 2)
    assert not (tmp_path / "out").exists()


def test_a_killed_launcher_takes_its_own_cluster_with_it(start, tmp_path):
    launcher = start("gpt", "--input", SAMPLE, "--output", tmp_path / "out")
    announced(launcher)
    wait_for(lambda: len(launcher.children()) == 4)  # the last of them submits the job
    family = launcher.children(recursive=True)
    launcher.kill()
    wait_for(lambda: all(map(is_gone, family)))


def test_the_users_cluster_publishes_after_the_launcher_is_killed(
    submit, cluster, local_digests, tmp_path
):
    arguments, output = ["unilm", "--input", SAMPLE], tmp_path / "out"  # and counts a vocabulary
    launcher = submit(*arguments, "--output", output, "--workers", 1)
    wait_for(lambda: cluster.flink.request("/overview")["jobs-running"])
    launcher.kill()
    assert not (output / "manifest.json").exists()
    wait_for(lambda: not cluster.flink.request("/overview")["jobs-running"])
    assert digests(output) == local_digests(*arguments)


def test_ctrl_c_cancels_the_job(submit, cluster, source, tmp_path):
    launcher = submit("roberta", *source, "--output", tmp_path)
    wait_for(lambda: cluster.flink.request("/overview")["jobs-running"])
    launcher.send_signal(signal.SIGINT)
    assert "interrupted" in finish(launcher, 1)
    wait_for(lambda: not cluster.flink.request("/overview")["jobs-running"])
    assert cluster.flink.request(latest_job(cluster.flink))["state"] == "CANCELED"


def test_a_global_shuffle_from_s3_to_s3_with_beams_flags_for_the_keys(
    submit, s3, source, local_digests
):
    store, flags = Prefix(s3, "s3"), ["--dupe_factor", 2, "--shuffle", "global"]
    remote = [store.upload(Path(source[1]), "in"), *source[2:], "--output", f"{store.url}/out"]
    keys = [
        f"--s3_endpoint_url={os.environ['AWS_ENDPOINT_URL']}",
        f"--s3_access_key_id={os.environ['AWS_ACCESS_KEY_ID']}",
        f"--s3_secret_access_key={os.environ['AWS_SECRET_ACCESS_KEY']}",
    ]
    finish(submit("roberta", "--input", *remote, *flags, *keys, AWS_SECRET_ACCESS_KEY="wrong"))
    assert store.digests("out") == local_digests("roberta", *source, *flags)


def test_loopback_workers_are_threads_of_the_launcher(submit, source, local_digests, tmp_path):
    arguments = ["roberta", *source, "--dupe_factor", 2]
    launcher = submit(*arguments, "--output", tmp_path, "--environment_type", "LOOPBACK")
    assert addresses(ever_listening(launcher, pause=0.3)) == {"127.0.0.1"}
    finish(launcher)
    assert digests(tmp_path) == local_digests(*arguments)


def test_beams_own_jar_can_run_flink_inside_itself_on_loopback_here_with_a_bpe(
    start, local_digests, tmp_path
):
    jars = maven_jars("1.20")
    with zipfile.ZipFile(tmp_path / "server.jar", "w") as jar:
        paths = " ".join(path.as_uri() for path in jars)
        lines = [paths[start : start + 60] for start in range(0, len(paths), 60)]
        jar.writestr("META-INF/MANIFEST.MF", "Class-Path: " + "\n ".join(lines) + "\n")
    vocab = saved(tmp_path, small_bpe(END))
    arguments = ["gpt", "--input", SAMPLE, "--vocab", vocab, "--packing", "dense"]
    flags = ["--flink_master", "[local]", "--flink_job_server_jar", tmp_path / "server.jar"]
    launcher = start(*arguments, "--output", tmp_path / "out", "--workers", 1, *flags)
    assert addresses(ever_listening(launcher, pause=0.3)) == {"127.0.0.1"}
    finish(launcher)
    assert digests(tmp_path / "out") == local_digests(*arguments)


def test_a_workers_error_comes_back_as_one_line(submit, vocab, tmp_path):
    source = write(tmp_path / "a.json", json.dumps([{"text": "甲" * 99}] * 2000)[:-9])
    flags = ["--vocab", vocab, "--workers", 1]
    line = finish(submit("gpt", "--input", source, "--output", tmp_path / "out", *flags), 2)
    assert line.startswith(f"corpusmill: error: {source}:1: the file ends inside a JSON array")
    assert not (tmp_path / "out").exists()


def test_a_worker_program_that_is_missing_is_one_line_with_the_remedy(submit, vocab, tmp_path):
    flags = ["--environment_type=PROCESS", "--environment_options=process_command=no-such-worker"]
    flags += ["--artifacts_dir", tmp_path / "artifacts", "--output", tmp_path / "out"]
    launcher = submit("gpt", "--input", SAMPLE, "--vocab", vocab, *flags)
    assert "Install corpusmill there" in finish(launcher, 1)
    assert [path.name for path in tmp_path.rglob("*")] == ["artifacts"]  # used, and emptied


def test_workers_with_a_disk_of_their_own_fail_the_job(submit, vocab, tmp_path):
    shared = tmp_path / "mount"
    shared.mkdir()
    inside = f'mount -t tmpfs tmpfs {shared} && exec {SCRIPTS}/corpusmill-worker "$@"'
    script = f'exec unshare --map-root-user --mount sh -c {shlex.quote(inside)} sh "$@"'
    flags = [*worker_flags(tmp_path, script), "--workers", 1]
    launcher = submit("gpt", "--input", SAMPLE, "--vocab", vocab, "--output", shared / "o", *flags)
    assert "a worker does not share this --output" in finish(launcher, 1)
    assert not [*shared.iterdir()]


def test_workers_that_have_only_beam_get_all_else_from_a_launcher_installed_from_a_wheel(
    submit, vocab, local_digests, tmp_path
):
    def pip(python, *arguments):
        subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True, cwd=tmp_path)

    ignored = shutil.ignore_patterns(".*", "*.egg-info", "build", "out", "__pycache__")
    pip(
        sys.executable,
        "wheel",
        "--no-deps",
        shutil.copytree(ROOT, tmp_path / "src", ignore=ignored),
    )
    pip(sys.executable, "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl"))
    shutil.rmtree(tmp_path / "src")
    for name in "pom.xml", "OnLoopback.java":
        assert (tmp_path / "site/pipeline/runners/flink" / name).exists()

    # What Beam's image holds: the SDK, and its boot program. An old tokenizers is in the way.
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "image"], check=True)
    python, beam_version = tmp_path / "image/bin/python", version("apache-beam")
    install(python, f"apache-beam=={beam_version}", "wheel")
    install(python, "--no-deps", "tokenizers==0.22.1")
    script = (
        f"export PATH={python.parent}:/usr/bin:/bin RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1\n"
        f'cd {tmp_path}/image && exec {shutil.which(f"beam-boot-{beam_version}")} "$@" '
        f"--semi_persist_dir={tmp_path}/image"
    )

    private = tmp_path / "launcher-only"
    arguments = [
        *("roberta", "--dupe_factor", 2),
        *("--input", write(tmp_path / "in", json_lines(made_up_articles(300)))),
        *("--vocab", write(private / "vocab.txt", vocab.read_bytes())),
        *("--user_dict", write(private / "words.txt", "渡船六点\n月球 0\n")),
    ]
    expected = local_digests(*arguments)
    launcher = submit(
        *arguments,
        *("--output", tmp_path / "out", "--runner=FlinkRunner", *worker_flags(tmp_path, script)),
        *("--workers", 1, "--sdk_worker_parallelism", 1),  # they would install over each other
        program=[tmp_path / "site/bin/corpusmill", "build"],
        PYTHONPATH=str(tmp_path / "site"),
    )
    announced(launcher)
    shutil.rmtree(private)
    finish(launcher)
    assert digests(tmp_path / "out") == expected
    frozen = subprocess.check_output([python, "-m", "pip", "freeze"], text=True)
    assert f"tokenizers=={version('tokenizers')}" in frozen
    assert not re.search("tensorflow|-e ", frozen)


def test_a_crawl_gives_the_local_runners_bytes(submit, local_digests, tmp_path):
    flags = [
        *("text", "--input", crawl(tmp_path / "in"), "--num_shards", 3),
        *("--keep_fields", "url,good"),
        *("--language", "zh", "--rules", "zh", "--dedup", "near", "--dedup_lines", 5, "--mask_pii"),
        *("--score", f"good={classifier(tmp_path / 'a.bin')}:good"),
    ]
    finish(submit(*flags, *TWO_SLOTS, "--output", tmp_path / "out"))
    assert digests(tmp_path / "out") == local_digests(*flags)
    assert manifest_of(tmp_path / "out")["counts"]["lines_removed"] == 23


def test_chat_gives_the_local_runners_bytes(submit, local_digests, tmp_path):
    for seed in range(2):
        write(tmp_path / f"in/{seed}.jsonl", as_json_lines(conversations(200, seed)))
    model = chat_model(tmp_path / "model", TEMPLATES["forgets reasoning"])
    flags = ["chat", "--input", tmp_path / "in", "--vocab", model, "--num_shards", 2]
    finish(submit(*flags, *TWO_SLOTS, "--output", tmp_path / "out"))
    assert digests(tmp_path / "out") == local_digests(*flags)
