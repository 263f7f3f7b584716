"""Apache Flink: the user's cluster, or one that lasts as long as the build."""

import json
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import (
    DebugOptions,
    FlinkRunnerOptions,
    JobServerOptions,
    PortableOptions,
)

from corpusmill.building.staging import SHARING_ADVICE, Staging
from corpusmill.errors import CorpusmillError, warn
from corpusmill.storage import scheme_of
from pipeline.options import Build, Job
from pipeline.progress import announce
from pipeline.runners.beam_flags import FlinkBatchOptions
from pipeline.runners.flink.cluster import TASK_MANAGERS, installed_jars, local_cluster
from pipeline.runners.flink.java import HOST, find_java
from pipeline.runners.flink.job_server import JobServer, job_server_classpath
from pipeline.runners.flink.loopback import loopback_pool
from pipeline.runners.flink.rest import Flink
from pipeline.runners.local.worker_pool import usable_cores
from pipeline.runners.remote import RemoteRunner

_VERSION = "1.20"
_NO_MASTER = ("[auto]", "[local]")
_NO_WORKER = ("Process died with exit code", "Cannot run program", "No container running")


class FlinkRunner(RemoteRunner):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._settings = self.options.view_as(FlinkRunnerOptions)
        self._portable = self.options.view_as(PortableOptions)
        self._checks: list[Callable[[], None]] = []
        self._flink: Flink | None = None
        self._has_own_server = not (
            self._portable.job_endpoint or self._settings.flink_submit_uber_jar
        )
        if self._settings.flink_master not in _NO_MASTER:
            self._flink = Flink(self._settings.flink_master)
            if not self._flink.slots():
                raise CorpusmillError(f"the Flink at {self._flink.url} has no TaskManager.")
        if self._has_own_server:
            self._java = find_java(self.options.view_as(JobServerOptions).job_server_java_launcher)
        if not job.has_beam_flag("flink_version"):
            self._settings.flink_version = self._flink.version() if self._flink else _VERSION

    @contextmanager
    def new_pipeline(self, builds: Sequence[Build]) -> Iterator[Any]:
        self._builds, self._name = builds, self.name_job(builds[0].staging)
        with _scratch_folder() as folder, ExitStack() as stack:
            self._choose_environment(folder, stack)
            slots: list[int] = []
            if self._has_own_server:
                slots = [self.job.run.workers or usable_cores()]
                self._start(slots[0], folder, stack)
            if self._flink:
                slots = self._flink.slots()
                announce(f"Flink job {self._name}: {self._flink.url}")
                stack.callback(self._cancel, self._flink)
            spread_work(self.job, self.options, slots)
            yield self.checked_pipeline()

    def execute(self, pipeline: Any) -> None:
        """Submit again when a machine or a process is lost. Workers skip the finished units.

        Flink would restart the job, but a batch job from Beam cannot ask it to.
        """
        allowed = self.options.view_as(FlinkBatchOptions).number_of_execution_retries
        retries = finished = 0
        while True:
            try:
                return super().execute(pipeline)
            except RuntimeError as error:
                before, finished = finished, sum(map(_finished_units, self._builds))
                retries = 1 if finished > before else retries + 1
                if retries > allowed or not self._was_an_accident(str(error)):
                    raise
                cause = str(error).partition("FAILED: ")[2].partition("\n")[0]
                announce(f"The job failed, so it is submitted again: {cause:.300}")

    def _was_an_accident(self, failure: str) -> bool:
        if any(sign in failure for sign in ("corpusmill.errors.", *_NO_WORKER)):
            return False
        return self._flink is not None and self._flink.has_failed(self._name)  # not cancelled

    def check_health(self) -> None:
        for check in self._checks:
            check()

    def explain(self, failure: str) -> CorpusmillError:
        if "corpusmill.errors." in failure or not any(sign in failure for sign in _NO_WORKER):
            return super().explain(failure)
        return CorpusmillError(
            f"a Python worker ({self._portable.environment_type}) did not start, and the "
            "TaskManager's log says why. Check --environment_type, and that the workers share "
            f"--output and any --artifacts_dir. {SHARING_ADVICE}"
        )

    def _choose_environment(self, folder: Path, stack: ExitStack) -> None:
        portable = self._portable
        is_here = self._flink.is_on_this_machine if self._flink else self._has_own_server
        is_configured = portable.environment_config or portable.environment_options
        if not portable.environment_type:
            portable.environment_type = "PROCESS" if is_here and not is_configured else "DOCKER"
        if portable.environment_type == "PROCESS" and not is_configured:
            portable.environment_config = json.dumps({"command": _worker_command(is_here)})
        elif portable.environment_type == "LOOPBACK":
            portable.environment_type = "EXTERNAL"
            portable.environment_config = stack.enter_context(loopback_pool())
        elif is_here or self._share_artifacts(self._builds[-1].staging):  # the last to be removed
            self.ship_package(self._builds, folder)
        # That log is an artifact too, and would need the shared folder.
        self.options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")

    def _share_artifacts(self, staging: Staging) -> bool:
        """Whether TaskManagers on other machines can read what the job server stages."""
        server = self.options.view_as(JobServerOptions)
        if server.artifacts_dir or not self._has_own_server:
            return True
        if not scheme_of(self.job.output):
            server.artifacts_dir = str(staging.folder / "artifacts")
            return True
        warn(
            "without an --artifacts_dir that the TaskManagers share, the package is not staged. "
            "The workers' image must have this version of corpusmill."
        )
        return False

    def _start(self, slots: int, folder: Path, stack: ExitStack) -> None:
        classpath = job_server_classpath(self.options)
        server = stack.enter_context(JobServer(self._java, classpath, self.options, folder))
        self._checks.append(server.check)
        if self._settings.flink_master == "[auto]" and (jars := installed_jars()):
            each, libraries = -(-slots // TASK_MANAGERS), [*jars, Path(classpath)]
            cluster = stack.enter_context(local_cluster(self._java, libraries, each, folder))
            self._checks.append(cluster.check)
            self._flink = cluster.flink
            self._settings.flink_master = cluster.flink.url
        server.wait_until(server.is_listening)
        self._portable.job_endpoint = f"{HOST}:{server.port}"

    def _cancel(self, flink: Flink) -> None:
        """Beam's own cancel only stops its job server waiting."""
        with suppress(CorpusmillError):
            flink.cancel(self._name)
            self.left_running = False


def _finished_units(build: Build) -> int:
    is_published = build.staging.current_launch() is None
    return build.plan.unit_count if is_published else len(build.staging.finished_units())


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """After a failure that is not the user's, the logs in it are kept."""
    folder = Path(tempfile.mkdtemp(prefix="corpusmill-flink-"))
    kept: list[Path] = []
    try:
        yield folder
    except CorpusmillError as error:
        kept = [*folder.glob("*.log")] if error.exit_status == 1 else []
        raise
    finally:
        for child in folder.iterdir():
            if child.is_dir():
                shutil.rmtree(child, ignore_errors=True)
        if kept:
            announce(f"Flink's logs are in {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)


def _worker_command(is_here: bool) -> str:
    """Elsewhere, it is up to the TaskManagers' PATH."""
    scripts = f"{sysconfig.get_path('scripts')}:{Path(sys.argv[0]).absolute().parent}"
    return (is_here and shutil.which("corpusmill-worker", path=scripts)) or "corpusmill-worker"


def spread_work(job: Job, options: Any, slots: Sequence[int]) -> None:
    """`slots` are those of each TaskManager, if they are known."""
    flink, batch = options.view_as(FlinkRunnerOptions), options.view_as(FlinkBatchOptions)
    if slots and not job.has_beam_flag("parallelism"):
        flink.parallelism = job.run.workers or sum(slots)
    if slots and not job.has_beam_flag("sdk_worker_parallelism"):
        options.view_as(PortableOptions).sdk_worker_parallelism = max(slots)
    if not job.has_beam_flag("environment_cache_millis"):
        # Workers then outlive a stage, on a cluster that has Beam among its own libraries.
        options.view_as(PortableOptions).environment_cache_millis = 10_000
    if flink.flink_version.startswith("1."):
        # One stage at a time: the job then fits the slots that a lost TaskManager leaves, and each
        # bundle can have a Python process to itself with no risk of deadlock.
        batch.execution_mode_for_batch = batch.execution_mode_for_batch or "BATCH_FORCED"
        if batch.execution_mode_for_batch == "BATCH_FORCED":
            batch.load_balance_bundles = True
