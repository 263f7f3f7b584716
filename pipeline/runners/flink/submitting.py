"""Submitting a pipeline with the main class of Beam's Flink runner, which reads it from a jar.

Beam's usual way is a job server. That listens on all interfaces, runs programs for anyone who asks,
and insists on handing the workers their files through a folder that the TaskManagers share.
"""

import hashlib
import json
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    JobServerOptions,
    StandardOptions,
)
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import PipelineResult, PipelineState
from google.protobuf.json_format import MessageToJson

from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.user_cache import cache_folder
from pipeline.progress import announce
from pipeline.runners.beam_internals import as_submitted, flink_job_server_jar
from pipeline.runners.flink.java import Java, JavaProcess

_MAIN = "org.apache.beam.runners.flink.FlinkPipelineRunner"
_FOLDER = "BEAM-PIPELINE"  # in the jar: where that class looks
_FAILURE = 'Exception in thread "main" '
_POM = Path(__file__).with_name("pom.xml")


class Submitter(PortableRunner, ExitStack):
    """A Beam runner. Leaving its block stops its Java, but not a job on another cluster.

    Files for the workers are copied to `artifacts`. If there is no such folder, they travel inside
    the job.
    """

    def __init__(
        self, java: Java, jars: Sequence[Path], scratch: Path, artifacts: Path | None
    ) -> None:
        ExitStack.__init__(self)
        self._java, self._jars, self._scratch, self._artifacts = java, jars, scratch, artifacts

    def run_portable_pipeline(self, pipeline: Any, options: Any) -> PipelineResult:
        options.view_as(StandardOptions).runner = None  # Java would look for a class of that name
        pipeline, settings = as_submitted(pipeline, options)
        for environment in pipeline.components.environments.values():
            for artifact in environment.dependencies:
                self._place(artifact)
        with zipfile.ZipFile(jar := self._scratch / "pipeline.jar", "w") as archive:
            archive.writestr(
                f"{_FOLDER}/pipeline-manifest.json", json.dumps({"defaultJobName": "job"})
            )
            archive.writestr(f"{_FOLDER}/job/pipeline.json", MessageToJson(pipeline, indent=None))
            archive.writestr(f"{_FOLDER}/job/pipeline-options.json", MessageToJson(settings))
        flags = [*options.view_as(JobServerOptions).job_server_jvm_properties]
        flags += [f"-Djava.io.tmpdir={self._scratch}", "-Dfile.encoding=UTF-8"]
        command = self._java.command(flags, [jar, *self._jars], [_MAIN])
        return _Result(self.enter_context(JavaProcess("client", command, self._scratch)))

    def _place(self, artifact: Any) -> None:
        if artifact.type_urn != common_urns.artifact_types.FILE.urn:
            return
        file = api.ArtifactFilePayload.FromString(artifact.type_payload)
        if self._artifacts:
            name = api.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name
            self._artifacts.mkdir(parents=True, exist_ok=True)
            file.path = str(shutil.copyfile(file.path, self._artifacts / name))
            artifact.type_payload = file.SerializeToString()
        else:
            content = api.EmbeddedFilePayload(data=Path(file.path).read_bytes())
            artifact.type_urn = common_urns.artifact_types.EMBEDDED.urn
            artifact.type_payload = content.SerializeToString()


class _Result(PipelineResult):
    state = PipelineState.RUNNING

    def __init__(self, client: JavaProcess) -> None:
        self._client = client

    def wait_until_finish(self, duration: Any = None) -> None:
        if self._client.process.wait() == 0:
            self.state = PipelineState.DONE
            return
        _, found, failure = self._client.log.read_text(errors="replace").rpartition(_FAILURE)
        if not found:  # it was killed, which says nothing of the job
            self._client.check()
        self.state = PipelineState.FAILED
        raise RuntimeError(failure)


def runner_jars(options: Any) -> list[Path]:
    """Beam's Flink runner: through Maven, which knows the user's mirrors, or as Beam finds it."""
    flink = options.view_as(FlinkRunnerOptions)
    if not flink.flink_job_server_jar and shutil.which("mvn"):
        return maven_jars(flink.flink_version)
    try:
        return [flink_job_server_jar(options)]
    except (ValueError, RuntimeError) as error:
        raise UsageError(
            f"Beam's runner for Flink was not found ({str(error)[:200]}). Install Maven, or pass "
            "--flink_job_server_jar FILE."
        ) from None


def maven_jars(flink_version: str) -> list[Path]:
    recipe = hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]
    jars = cache_folder() / f"beam-{beam.__version__}-flink-{flink_version}-{recipe}"
    if not jars.exists():
        _fetch(flink_version, jars)
    return sorted(jars.iterdir())


def _fetch(flink_version: str, jars: Path) -> None:
    announce(f"Fetching Beam's runner into {jars}. The first time, this takes a few minutes.")
    jars.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        fetched = Path(scratch, "jars")
        pom = shutil.copy(_POM, scratch)
        command = ["mvn", "--batch-mode", "--quiet", "--file", pom, "dependency:copy-dependencies"]
        command += [f"-Dbeam={beam.__version__}", f"-Dflink={flink_version}"]
        command += ["-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = (result.stdout + result.stderr).strip().partition("\n")[0]
            raise CorpusmillError(
                f"Maven could not fetch Beam's runner for Flink {flink_version} ({cause:.500}). "
                "Check its settings, or pass --flink_job_server_jar FILE."
            )
        with suppress(OSError):  # another launcher was faster
            fetched.rename(jars)
