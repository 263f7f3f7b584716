"""Apache Flink: the user's cluster, or one that lasts as long as the build."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import DebugOptions, FlinkRunnerOptions, JobServerOptions

from corpusmill.errors import CorpusmillError
from corpusmill.storage import scheme_of
from pipeline.options import Build, Job
from pipeline.progress import announce
from pipeline.runners.beam_flags import FlinkBatchOptions
from pipeline.runners.beam_internals import thread_pool
from pipeline.runners.flink import cluster, environment
from pipeline.runners.flink.java import Java
from pipeline.runners.flink.rest import Flink
from pipeline.runners.flink.submitting import Submitter, runner_jars
from pipeline.runners.local.worker_pool import usable_cores
from pipeline.runners.remote import RemoteRunner
from pipeline.runners.runner import root_cause

_VERSION = "1.20"
_NO_MASTER = ("[auto]", "[local]")
# Jars that a client does without. It uploads all that it has, with every job.
_FOR_A_CLUSTER_ONLY = ("flink-rpc-akka-loader", "flink-shaded-zookeeper")
_BUILDS_THAT_CARRY_THE_PACKAGE = 5  # Beam repeats it for every stage


class FlinkRunner(RemoteRunner):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._settings = self.options.view_as(FlinkRunnerOptions)
        self._batch = self.options.view_as(FlinkBatchOptions)
        server = self.options.view_as(JobServerOptions)
        self._flink: Flink | None = None
        self._own_cluster: cluster.LocalCluster | None = None
        self._java: Java | None = None  # unless the flags ask for one of Beam's ways to submit
        if self._settings.flink_master not in _NO_MASTER:
            self._flink = Flink(self._settings.flink_master)
            if not self._flink.slots():
                raise CorpusmillError(f"the Flink at {self._flink.url} has no TaskManager.")
        # With no cluster to take an uber jar, Beam would start its job server, on all interfaces.
        sends_uber_jar = self._flink and self._settings.flink_submit_uber_jar
        if not (self.portable.job_endpoint or sends_uber_jar):
            self._java = Java.find(server.job_server_java_launcher)
        if not job.has_beam_flag("flink_version"):
            self._settings.flink_version = self._flink.version() if self._flink else _VERSION

        is_here = self._flink.is_on_this_machine() if self._flink else bool(self._java)
        self._artifacts_dir: str | None = server.artifacts_dir
        self._ships_package = environment.choose_environment(self.options, is_here=is_here)
        if self._ships_package and scheme_of(self._artifacts_dir or job.output):
            self.builds_at_once = _BUILDS_THAT_CARRY_THE_PACKAGE

    def refuse_open_ports(self, name: str) -> None:
        """Flink needs no job server: see `Submitter`."""

    @contextmanager
    def new_pipeline(self, builds: Sequence[Build]) -> Iterator[Any]:
        self._builds, self._name = builds, self.name_job(builds[0].staging)
        # That log would be one more file for the workers.
        self.options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
        with _scratch_folder() as folder, ExitStack() as stack:
            if self._ships_package:
                self.ship_package(builds, folder)
            if self.portable.environment_type == "LOOPBACK":
                self.portable.environment_type = "EXTERNAL"
                self.portable.environment_config = stack.enter_context(thread_pool())
            slots: list[int] = []
            submitter = None
            if self._java:
                slots = [self.job.run.workers or usable_cores()]
                submitter = self._submitter(self._java, slots[0], folder, stack)
            if self._flink:
                slots = self._flink.slots()
                announce(f"Flink job {self._name}: {self._flink.url}")
                stack.callback(self._cancel, self._flink)
            if submitter:  # it stops first, so that it submits nothing after the cancelling
                self.beam_runner = stack.enter_context(submitter)
            self._spread_work(slots)
            yield self.checked_pipeline()

    def execute(self, pipeline: Any) -> None:
        """Submit again when a machine or a process is lost. Workers skip the finished units.

        Flink would restart the job, but a batch job from Beam cannot ask it to.
        """
        allowed = self._batch.number_of_execution_retries
        retries = finished = 0
        while True:
            try:
                return super().execute(pipeline)
            except RuntimeError as error:
                before, finished = finished, sum(map(_finished_units, self._builds))
                retries = 1 if finished > before else retries + 1
                if retries > allowed or not self._was_an_accident(str(error)):
                    raise
                announce(f"The job failed, so it is submitted again: {root_cause(str(error)):.300}")

    def _was_an_accident(self, failure: str) -> bool:
        if "corpusmill.errors." in failure or environment.is_lack_of_workers(failure):
            return False
        return self._flink is not None and self._flink.has_failed(self._name)  # not cancelled

    def check_health(self) -> None:
        if self._own_cluster:
            self._own_cluster.check()

    def explain(self, failure: str) -> CorpusmillError:
        if environment.is_lack_of_workers(failure):
            return CorpusmillError(environment.advice_on_workers(failure, self.options))
        return super().explain(failure)

    def _submitter(self, java: Java, slots: int, folder: Path, stack: ExitStack) -> Submitter:
        """If the user named no cluster, this starts one, or has the submitter run its own."""
        confined = java if self._flink else java.confined(folder)  # before minutes of fetching
        jars, artifacts = runner_jars(self.options), self._shared_folder(stack)
        if not self._flink:
            if self._settings.flink_master == "[local]" or not (flinks := cluster.installed_jars()):
                (folder / "config.yaml").write_text(json.dumps(cluster.ON_LOOPBACK))
                self._batch.flink_conf_dir = self._batch.flink_conf_dir or str(folder)
                self._settings.flink_master = "[local]"
                return Submitter(confined, jars, folder, artifacts)
            own = cluster.local_cluster(
                confined, [*flinks, *jars], -(-slots // cluster.TASK_MANAGERS), folder
            )
            self._own_cluster = stack.enter_context(own)
            self._flink = self._own_cluster.flink
        self._settings.flink_master = self._flink.url
        jars = [jar for jar in jars if not jar.name.startswith(_FOR_A_CLUSTER_ONLY)]
        return Submitter(java, jars, folder, artifacts)

    def _spread_work(self, slots: Sequence[int]) -> None:
        """`slots` are those of each TaskManager, if they are known."""
        job, batch = self.job, self._batch
        if slots and not job.has_beam_flag("parallelism"):
            self._settings.parallelism = job.run.workers or sum(slots)
        if slots and not job.has_beam_flag("sdk_worker_parallelism"):
            self.portable.sdk_worker_parallelism = max(slots)
        if not job.has_beam_flag("environment_cache_millis"):
            # Workers then outlive a stage, on a cluster that has Beam among its own libraries.
            self.portable.environment_cache_millis = 10_000
        if self._settings.flink_version.startswith("1."):
            # One stage at a time: the job then fits the slots that a lost TaskManager leaves, and
            # each bundle can have a Python process to itself with no risk of deadlock.
            batch.execution_mode_for_batch = batch.execution_mode_for_batch or "BATCH_FORCED"
            if batch.execution_mode_for_batch == "BATCH_FORCED":
                batch.load_balance_bundles = True

    def _shared_folder(self, stack: ExitStack) -> Path | None:
        """For the workers' files. It is never a URL, since the TaskManagers' Java reads it."""
        staging = self._builds[-1].staging  # the last to be removed
        if self._artifacts_dir and not scheme_of(self._artifacts_dir):
            folder = Path(self._artifacts_dir, self._name).absolute()
            stack.callback(self._clear, folder)
            return folder
        return staging.folder / "artifacts" if isinstance(staging.folder, Path) else None

    def _clear(self, folder: Path) -> None:
        if not self.left_running:
            shutil.rmtree(folder, ignore_errors=True)

    def _cancel(self, flink: Flink) -> None:
        with suppress(CorpusmillError):
            flink.cancel(self._name)
            self.left_running = False


def _finished_units(build: Build) -> int:
    is_published = build.staging.has_no_launch()
    return build.input.unit_count if is_published else len(build.staging.finished_units())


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
