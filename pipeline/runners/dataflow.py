"""Google Cloud Dataflow."""

from importlib.util import find_spec
from typing import Any

from corpusmill.errors import UsageError
from corpusmill.storage import scheme_of
from pipeline.options import Job
from pipeline.progress import announce
from pipeline.runners.remote import RemoteRunner

_REQUIRED = {"project": "my-project", "region": "us-central1", "temp_location": "gs://bucket/tmp"}


class DataflowRunner(RemoteRunner):
    translates_dry_runs = True

    def check(self, job: Job) -> None:
        for flag, example in _REQUIRED.items():
            if not getattr(self.cloud, flag):
                raise UsageError(f"Dataflow needs --{flag}, as in --{flag} {example}.")
        for flag in "temp_location", "staging_location":
            if (url := getattr(self.cloud, flag)) and scheme_of(url) != "gs":
                raise UsageError(f"--{flag} must be a gs:// URL, got {url!r}")
        for flag, name in *job.task.paths_for_workers, ("--output", job.output):
            if not scheme_of(name):
                raise UsageError(
                    f"{flag} {name} is a local path, which Dataflow's workers cannot reach. Pass "
                    "a gs:// URL."
                )
        if job.run.workers:
            raise UsageError("--workers counts local processes. For Dataflow, pass --num_workers.")
        if self.cloud.template_location:
            raise UsageError("a job is planned for its input, so it cannot be a template.")
        if not find_spec("apitools"):
            raise UsageError("Dataflow needs Google's clients. Use ./run_dataflow.sh.")

    def note_submitted(self, result: Any) -> None:
        if not self.is_dry_run:
            announce(
                "Dataflow job: https://console.cloud.google.com/dataflow/jobs/"
                f"{self.cloud.region}/{result.job_id()}?project={self.cloud.project}"
            )
