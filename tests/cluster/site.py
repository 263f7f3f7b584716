"""A user's site: a launcher, a JobManager, two TaskManagers and an S3 server, each on a host."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

from benchmarks.store_servers import seaweedfs
from corpusmill.user_cache import cache_folder
from pipeline.runners.flink import cluster, java
from tests.cluster.hosts import Host
from tests.cluster.libraries import flink_with_beam
from tests.corpora import ROOT, write
from tests.waiting import wait_for

NAMES = ["launcher", "jobmanager", "taskmanager-0", "taskmanager-1", "store"]
SCRIPTS = Path(sys.executable).parent
BARE_POOL = "localhost:50001"  # whose workers have the libraries, but no corpusmill

_POOL = ["python", "-m", "apache_beam.runners.worker.worker_pool_main"]
_ASK_FLINK = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
_MAKE_BUCKET = """
import fsspec, time, benchmarks.store_servers as servers
while not servers.has_bucket(fsspec.filesystem("s3")):
    time.sleep(0.2)
"""


class Site:
    """The launcher and the TaskManagers mount `shared` at /mnt. Only the launcher has SCRIPTS."""

    def __init__(self, network):
        folder = network.folder
        self.shared = folder / "shared"
        self.shared.mkdir()
        (folder / "nothing").mkdir()
        self.launcher = Host(network, "launcher", {"/mnt": self.shared})
        self.task_managers = []
        for name in NAMES[2:4]:
            images = _images(folder / f"{name}-images")
            mounts = {"/mnt": self.shared, "/srv": images, SCRIPTS: folder / "nothing"}
            self.task_managers.append(Host(network, name, mounts))

        store, job_manager = Host(network, "store"), Host(network, "jobmanager")
        command, keys = seaweedfs(store.tmp, store.address, 8333)
        store.start(*command, log="log")
        keys["AWS_ENDPOINT_URL"] = "http://store:8333"
        _start_flink(job_manager, cluster._JOB_MANAGER)
        for host in self.task_managers:
            host.environment["PATH"] = f"/srv/full/bin:{host.environment['PATH']}"
            _start_flink(host, cluster._TASK_MANAGER)  # it has no keys
            _start_pools(host, keys)

        self.launcher.environment |= (
            keys
            | _java_settings()
            | {
                "PATH": f"{SCRIPTS}:{os.environ['PATH']}",
                "PYTHONPATH": ROOT,
                "XDG_CACHE_HOME": cache_folder().parent,  # for Beam's jars, as Maven has no network
            }
        )
        forward = ["python", "-m", "benchmarks.proxy", 8081, "jobmanager:8081"]
        self.launcher.start(*forward, log="forward.log")
        self.launcher.run("python", "-c", _MAKE_BUCKET)

    def wait_for_task_managers(self):
        def are_there():
            asking = ["python", "-I", "-S", "-c", _ASK_FLINK, "http://jobmanager:8081/overview"]
            return '"slots-available":2' in self.launcher.start(*asking).communicate()[0]

        wait_for(are_there, pause=0.5)

    def s3(self, expression):
        """The value of an expression, in which `s3` is a client on the launcher's host."""
        code = f"import fsspec, json; s3 = fsspec.filesystem('s3'); print(json.dumps({expression}))"
        return json.loads(self.launcher.run("python", "-c", code))


def _images(folder):
    """Two Pythons that borrow our libraries. `full` has corpusmill too, like the Dockerfile's."""
    for name in "full", "bare":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / name], check=True)
        (packages,) = (folder / name).glob("lib/*/site-packages")
        write(packages / "libraries.pth", sysconfig.get_path("purelib"))
        if name == "full":
            for package in "corpusmill", "transforms", "pipeline":
                (packages / package).symlink_to(ROOT / package)
    script = "#!/srv/full/bin/python\nfrom pipeline.runners.flink.worker import main\nmain()\n"
    write(folder / "full/bin/corpusmill-worker", script).chmod(0o755)
    shutil.copy(shutil.which(f"beam-boot-{version('apache-beam')}"), folder / "bare/bin/boot")
    return folder


def _java_settings():
    return {"JDK_JAVA_OPTIONS": os.environ.get("JDK_JAVA_OPTIONS", "")}


def _start_flink(host, main):
    settings = cluster._configuration(1, 8081, Path("/tmp")) | {
        **dict.fromkeys(["jobmanager.rpc.address", "rest.address"], "jobmanager"),
        **dict.fromkeys(["jobmanager.bind-host", "taskmanager.bind-host"], "0.0.0.0"),
        "rest.bind-address": "0.0.0.0",
        "jobmanager.rpc.port": 6123,
        "taskmanager.host": host.address,
        "heartbeat.timeout": "20s",
    }
    write(host.tmp / "config.yaml", json.dumps(settings))
    write(host.tmp / "log4j2.properties", cluster._LOGGING)
    flags = [*java.JVM_FLAGS, "-Dlog4j.configurationFile=log4j2.properties"]
    flags += ["-cp", ":".join(map(str, flink_with_beam())), main, "--configDir", "/tmp"]
    host.start(shutil.which("java"), *flags, log="flink.log", **_java_settings())


def _start_pools(host, keys):
    host.start("corpusmill-worker", "--pool", log="pool.log", **keys)
    bare = [f"--service_port={BARE_POOL.partition(':')[2]}", "--container_executable=boot"]
    variables = {"PATH": "/srv/bare/bin:/usr/bin:/bin", "RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT": 1}
    host.start(*_POOL, *bare, log="bare-pool.log", **keys, **variables)
