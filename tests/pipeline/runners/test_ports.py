"""Beam's own ways to submit a job, each of which would listen on all interfaces."""

import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
from apache_beam.portability.api import beam_job_api_pb2

from corpusmill.errors import UsageError
from pipeline.arguments import job_from, parse_arguments
from pipeline.launch import choose_runner
from pipeline.runners.flink.java import HOST, Java, free_port
from pipeline.runners.flink.rest import Flink
from tests.corpora import SAMPLE
from tests.sockets import addresses, ever_listening, listening
from tests.waiting import wait_for

SCRIPTS = Path(sys.executable).parent


def runner_for(flags):
    line = f"build gpt --input in --output out {flags}"
    return choose_runner(job_from(*parse_arguments(line.split())))


def test_the_server_that_fills_an_uber_jar_is_on_loopback(monkeypatch, tmp_path):
    manager = {"path": f"pekko.tcp://flink@{HOST}:{free_port()}/user/rpc/0", "slotsNumber": 1}
    answer = {"taskmanagers": [manager], "flink-version": "1.20.3"}
    monkeypatch.setattr(Flink, "request", lambda *_: answer)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    zipfile.ZipFile(jar := tmp_path / "server.jar", "w").close()
    runner = runner_for(
        f"--runner FlinkRunner --flink_master {HOST}:{free_port()} --flink_submit_uber_jar "
        f"--flink_job_server_jar {jar}"
    )
    before = listening(psutil.Process())
    service = runner.beam_runner.default_job_server(runner.options)
    prepared = service.Prepare(beam_job_api_pb2.PrepareJobRequest(job_name="job"))
    opened = listening(psutil.Process()) - before
    service._jobs[prepared.preparation_id]._stop_artifact_service()
    assert opened == {(HOST, int(prepared.artifact_staging_endpoint.url.rpartition(":")[2]))}


@pytest.mark.parametrize(
    "name",
    ["Prism", "SparkRunner", "KafkaStreamsRunner", "PortableRunner", "TestDirectRunner"],
)
def test_a_runner_that_would_start_a_job_server_is_refused(name):
    with pytest.raises(UsageError, match=f"--runner {name} .* on all interfaces"):
        runner_for(f"--runner {name}")


@pytest.mark.parametrize(
    "flags",
    [
        "--runner PrismRunner --job_endpoint localhost:8099",
        "--runner SparkRunner --job_endpoint localhost:8099",
        "--runner SparkRunner --spark_submit_uber_jar",
    ],
)
def test_a_runner_that_starts_no_job_server_is_accepted(flags):
    assert type(runner_for(flags).beam_runner).__name__ == flags.split()[1]


def test_a_java_that_cannot_confine_beams_servers_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"false cannot compile .* Install a JDK"):
        Java("false").confined(tmp_path)


@pytest.mark.slow
def test_a_job_server_inside_the_launcher_and_its_workers_are_on_loopback(vocab, tmp_path):
    command = [SCRIPTS / "corpusmill", "build", "gpt", "--input", SAMPLE, "--vocab", vocab]
    command += ["--output", tmp_path, "--runner", "PortableRunner", "--job_endpoint", "embed"]
    with psutil.Popen([*command, "--environment_type", "LOOPBACK"]) as launcher:
        opened = ever_listening(launcher, pause=0.02)
    assert launcher.returncode == 0
    assert len(opened) > 2  # for jobs, for the pool, and for its workers
    assert addresses(opened) <= {HOST, "::1"}


@pytest.mark.slow
def test_a_worker_pool_is_on_loopback():
    port = free_port()
    with psutil.Popen([SCRIPTS / "corpusmill-worker", "--pool", str(port)]) as pool:
        try:
            wait_for(lambda: listening(pool) or pool.poll() is not None)
            assert listening(pool) == {(HOST, port)}
        finally:
            pool.kill()


@pytest.mark.parametrize(
    ("flags", "remedy"), [([], "pass --pool"), (["--pool", "70000"], "from 1 to 65535")]
)
def test_a_worker_says_what_is_wrong_with_its_flags(flags, remedy):
    result = subprocess.run([SCRIPTS / "corpusmill-worker", *flags], capture_output=True, text=True)
    assert result.returncode == 2
    assert remedy in result.stderr.splitlines()[-1]
