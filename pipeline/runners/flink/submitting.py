"""Submitting a pipeline with the main class of Beam's Flink runner, which reads it from a jar.

Beam's usual way is a job server. That listens on all interfaces, runs programs for anyone who asks,
and insists on handing the workers their files through a folder that the TaskManagers share.
"""

import json
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import JobServerOptions, StandardOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import PipelineResult, PipelineState
from google.protobuf.json_format import MessageToJson

from pipeline.runners.beam_internals import as_submitted
from pipeline.runners.flink.java import Java, JavaProcess

_MAIN = "org.apache.beam.runners.flink.FlinkPipelineRunner"
_FOLDER = "BEAM-PIPELINE"  # in the jar: where that class looks
_FAILURE = 'Exception in thread "main" '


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
