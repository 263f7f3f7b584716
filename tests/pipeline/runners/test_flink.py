"""What is decided before a job goes to Flink. tests/cluster has the jobs themselves."""

import json
import socket

import pytest
from apache_beam.options.pipeline_options import PortableOptions

from corpusmill.errors import UsageError
from pipeline.arguments import job_from, parse_arguments
from pipeline.launch import choose_runner
from pipeline.runners.flink.java import HOST, Java, free_port
from pipeline.runners.flink.rest import Flink

ELSEWHERE = "192.0.2.1:6122"  # an address for examples. Nothing is sent to it.
WORKER = json.dumps({"command": "corpusmill-worker"})


@pytest.fixture
def environment(monkeypatch):
    """The type and the configuration, for a cluster whose TaskManagers are at these addresses."""

    def choose(addresses, flags=""):
        managers = [
            {"path": f"pekko.tcp://flink@{at}/user/rpc/0", "slotsNumber": 1} for at in addresses
        ]
        answer = {"taskmanagers": managers, "flink-version": "1.20.3"}
        monkeypatch.setattr(Flink, "request", lambda *_: answer)
        monkeypatch.setattr(Java, "find", Java)
        line = (
            "build gpt --input in --output out --runner FlinkRunner --flink_master localhost:8081"
        )
        runner = choose_runner(job_from(*parse_arguments(f"{line} {flags}".split())))
        chosen = runner.options.view_as(PortableOptions)
        return chosen.environment_type, chosen.environment_config

    return choose


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", ("PROCESS", WORKER)),
        ("--output s3://a/b", ("PROCESS", WORKER)),
        ("--artifacts_dir /mnt/a", ("PROCESS", WORKER)),
        ("--environment_type EXTERNAL", ("EXTERNAL", "localhost:50000")),
        ("--environment_type EXTERNAL --environment_config a:1", ("EXTERNAL", "a:1")),
        ("--environment_type DOCKER --sdk_container_image ours", ("DOCKER", "ours")),
        ("--environment_type DOCKER --environment_config ours", ("DOCKER", "ours")),
        ("--output s3://a/b --artifacts_dir /mnt/a", ("PROCESS", WORKER)),
        ("--output s3://a/b --job_endpoint localhost:8099", ("PROCESS", WORKER)),
        ('--environment_config {"command":"boot"}', ("PROCESS", '{"command":"boot"}')),
        ("--environment_options process_command=boot", ("PROCESS", None)),
        ("--environment_type PROCESS --sdk_container_image ours", ("PROCESS", WORKER)),
    ],
)
def test_workers_are_processes_unless_another_type_is_named(environment, flags, expected):
    assert environment([ELSEWHERE], flags) == expected


@pytest.mark.parametrize(
    "flag",
    [
        "--environment_config registry.example.com/worker",
        "--environment_config localhost:50000",
        "--sdk_container_image ours",
        "--environment_options docker_container_image=ours",
        "--environment_options external_service_address=localhost:50000",
    ],
)
def test_an_image_or_a_pool_with_no_type_is_refused(environment, flag):
    with pytest.raises(UsageError, match=f"^{flag} needs --environment_type"):
        environment([ELSEWHERE], flag)


def test_our_own_worker_is_named_only_if_all_task_managers_are_on_this_machine(environment):
    with socket.create_server((HOST, 0)) as task_manager:
        here = f"localhost:{task_manager.getsockname()[1]}"
        assert json.loads(environment([here])[1])["command"].endswith("/bin/corpusmill-worker")
        assert environment([here, ELSEWHERE])[1] == WORKER
    assert environment([f"localhost:{free_port()}"])[1] == WORKER  # on the master's own loopback


def test_free_ports_differ_and_are_not_among_those_given_to_connections():
    ports = [free_port() for _ in range(50)]
    assert len(set(ports)) == len(ports)
    assert max(ports) < 32768  # where Linux begins; macOS begins higher
