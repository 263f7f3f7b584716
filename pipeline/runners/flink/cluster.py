"""A standalone Flink cluster on this machine's loopback: a JobManager and two TaskManagers."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from corpusmill.errors import CorpusmillError
from pipeline.runners.flink.java import HOST, Java, JavaProcess, free_port
from pipeline.runners.flink.rest import Flink

TASK_MANAGERS = 2
ON_LOOPBACK = {
    **dict.fromkeys(["jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address"], HOST),
    **dict.fromkeys(["jobmanager.rpc.address", "taskmanager.host", "rest.address"], HOST),
}

_START_SECONDS = 300
_HEAP_MB_PER_SLOT = 1500  # a ceiling, which is seldom approached: the data stays in Python
_JOB_MANAGER = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
_TASK_MANAGER = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
_LOGGING = """\
rootLogger.level = INFO
rootLogger.appenderRef.out.ref = out
appender.out.name = out
appender.out.type = CONSOLE
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d %-5p %c{1} %m%n
"""


@dataclass(frozen=True)
class LocalCluster:
    flink: Flink
    job_manager: JavaProcess
    task_managers: list[JavaProcess]

    def check(self) -> None:
        """Flink itself gets over the loss of any but the last TaskManager."""
        self.job_manager.check()
        if not any(each.is_alive() for each in self.task_managers):
            self.task_managers[0].check()


def installed_jars() -> list[Path]:
    with suppress(PackageNotFoundError):
        jars = Path(str(distribution("apache-flink-libraries").locate_file("pyflink/lib")))
        return [*jars.glob("log4j-*.jar"), *jars.glob("flink-dist-*.jar")]
    return []


@contextmanager
def local_cluster(
    java: Java, libraries: Sequence[Path], slots: int, folder: Path
) -> Iterator[LocalCluster]:
    """Each TaskManager gets `slots`. Logs and temporary files go to `folder`."""
    port = free_port()
    (folder / "config.yaml").write_text(json.dumps(_configuration(slots, port, folder), indent=1))
    (folder / "log4j2.properties").write_text(_LOGGING)
    with ExitStack() as stack:

        def start(name: str, main: str, heap_mb: int) -> JavaProcess:
            jvm = [f"-Xmx{heap_mb}m", "-Dlog4j.configurationFile=log4j2.properties"]
            command = java.command(jvm, libraries, [main, "--configDir", str(folder)])
            return stack.enter_context(JavaProcess(name, command, folder))

        heap_mb = 256 + _HEAP_MB_PER_SLOT * slots
        cluster = LocalCluster(
            Flink(f"{HOST}:{port}"),
            start("JobManager", _JOB_MANAGER, 1024),
            [start(f"TaskManager-{n}", _TASK_MANAGER, heap_mb) for n in range(TASK_MANAGERS)],
        )
        _wait_for_slots(cluster)
        yield cluster


def _wait_for_slots(cluster: LocalCluster) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        for each in *cluster.task_managers, cluster.job_manager:
            each.check()
        with suppress(CorpusmillError):
            if len(cluster.flink.slots()) == TASK_MANAGERS:
                return
        time.sleep(0.2)
    raise CorpusmillError(f"Flink's JobManager did not start. See {cluster.job_manager.log}.")


def _configuration(slots: int, port: int, folder: Path) -> dict[str, object]:
    # Flink's start scripts would derive these from one total. They are not in its libraries.
    megabytes = {
        "framework.heap.size": 256,
        "task.heap.size": _HEAP_MB_PER_SLOT * slots,
        "managed.size": 256 * slots,
        "framework.off-heap.size": 128,
        "task.off-heap.size": 0,
        "network.min": 64 * slots,
        "network.max": 64 * slots,
        "jvm-metaspace.size": 256,
        "jvm-overhead.min": 192,
        "jvm-overhead.max": 192,
    }
    return {
        **ON_LOOPBACK,
        **{f"taskmanager.memory.{name}": f"{size}m" for name, size in megabytes.items()},
        "rest.port": port,
        "jobmanager.rpc.port": free_port(),
        "taskmanager.numberOfTaskSlots": slots,
        "taskmanager.cpu.cores": slots,
        # For each output of a stage. At the default of 512, a slot would have room for only four.
        "taskmanager.network.sort-shuffle.min-buffers": 128,
        "heartbeat.interval": "2s",  # two that fail mark a TaskManager as lost
        "cluster.registration.max-timeout": "1s",
        "cluster.registration.error-delay": "200ms",  # a TaskManager may be up before its master
        "classloader.resolve-order": "parent-first",  # so that a Beam among the libraries is used
        "io.tmp.dirs": str(folder),
        "web.tmpdir": str(folder),
        "web.submit.enable": False,
    }
