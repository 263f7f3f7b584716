"""Any runner whose workers are not this machine's processes."""

import base64
import hashlib
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PortableOptions,
    SetupOptions,
    SparkRunnerOptions,
    StandardOptions,
    WorkerOptions,
)
from apache_beam.runners.direct.direct_runner import SwitchingDirectRunner
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import PipelineState, create_runner
from packaging.requirements import Requirement

import corpusmill
from corpusmill.building.staging import Staging
from corpusmill.errors import UsageError
from corpusmill.extras import package_of
from corpusmill.storage import CLIENTS, read_text, scheme_of
from corpusmill.versions import source_files
from pipeline.options import Build, Job
from pipeline.progress import announce
from pipeline.runners.beam_internals import confine_all_servers
from pipeline.runners.runner import Runner

# Beam comes with the worker's image, and only the launcher and the loaders use the others.
_NOT_FOR_WORKERS = {
    "apache-beam",
    "huggingface-hub",
    "joblib",
    "ml-dtypes",
    "packaging",
    "protobuf",
    "pyyaml",
    "requests",
    "tqdm",
}


class RemoteRunner(Runner):
    builds_at_once = 20  # starting a job takes up to minutes, and its graph has a size limit

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.cloud = self.options.view_as(GoogleCloudOptions)
        self.portable = self.options.view_as(PortableOptions)
        name = self.options.view_as(StandardOptions).runner
        try:
            self.beam_runner = create_runner(name)
        except (ValueError, ImportError) as error:
            raise UsageError(f"--runner {name}: {error}") from None
        self.refuse_open_ports(name)
        confine_all_servers()
        setup = self.options.view_as(SetupOptions)
        setup.beam_plugins = [*(setup.beam_plugins or []), "pipeline.runners.worker_plugin"]
        if not job.has_beam_flag("save_main_session"):
            setup.save_main_session = False  # nothing in the graph comes from __main__

    def refuse_open_ports(self, name: str) -> None:
        """Beam's job servers are programs of their own, with no setting for their address."""
        runner, kind = self.beam_runner, type(self.beam_runner).__name__
        if isinstance(runner, SwitchingDirectRunner) or kind == "InteractiveRunner":
            raise UsageError(
                f"--runner {name} would start Prism, which listens on all interfaces and runs code "
                "for anyone. To build on this machine, leave out --runner."
            )
        spark = self.options.view_as(SparkRunnerOptions)
        needs_server = isinstance(runner, PortableRunner) and not (
            kind == "SparkRunner" and spark.spark_submit_uber_jar
        )
        if needs_server and not self.portable.job_endpoint:
            raise UsageError(
                f"--runner {name} needs a job server, and corpusmill starts none, since Beam's "
                "listen on all interfaces and run code for anyone. Pass --job_endpoint HOST:PORT "
                "for one of your own. To build on this machine, leave out --runner."
            )

    def for_next_pipeline(self) -> Runner:
        """A pipeline leaves its name, its scratch files and its servers in the options."""
        return type(self)(self.job)

    @contextmanager
    def new_pipeline(self, builds: Sequence[Build]) -> Iterator[Any]:
        with tempfile.TemporaryDirectory(prefix="corpusmill-") as scratch:
            if self.portable.environment_type != "LOOPBACK":
                self.ship_package(builds, Path(scratch))
            self.name_job(builds[0].staging)
            try:
                yield self.checked_pipeline()
            finally:
                if self.left_running:
                    announce("The job may still be running, and will then publish the dataset.")

    def execute(self, pipeline: Any) -> None:
        self.left_running = True  # from the first byte of the submission
        result = None
        try:
            result = pipeline.run()
            self.note_submitted(result)
            result.wait_until_finish()
        finally:
            with suppress(Exception):  # the connection may be what failed
                self.left_running = bool(result and not PipelineState.is_terminal(result.state))

    def note_submitted(self, result: Any) -> None:
        """Tell the user where the job can be watched."""

    def name_job(self, staging: Staging) -> str:
        name: str = self.cloud.job_name or f"corpusmill-{self.job.name}-{staging.launch[:8]}"
        self.cloud.job_name = name
        return name

    def checked_pipeline(self) -> beam.Pipeline:
        try:
            return beam.Pipeline(self.beam_runner, self.options)
        except ValueError as error:  # from Beam's own check of its flags
            raise UsageError(" ".join(str(error).split())) from None

    def ship_package(self, builds: Sequence[Build], scratch: Path) -> None:
        """Have Beam stage this package, and its requirements at the versions installed here.

        An image of the user's own has those already, and may have no route to a package index.
        """
        setup = self.options.view_as(SetupOptions)
        setup.extra_packages = [*(setup.extra_packages or []), str(_write_wheel(scratch))]
        # Or Beam would download them all here, and upload them with every job.
        setup.requirements_cache = setup.requirements_cache or "skip"
        schemes = {
            scheme_of(name) for each in builds for _, name in each.job.task.paths_for_workers
        }
        schemes.add(scheme_of(self.job.output))
        has_image = self.options.view_as(WorkerOptions).sdk_container_image
        lines = [] if has_image else _pinned_requirements(schemes, _extra_packages(builds))
        if setup.requirements_file:
            lines.append(read_text(Path(setup.requirements_file), "--requirements_file"))
        if lines:
            requirements = scratch / "requirements.txt"
            requirements.write_text("\n".join(lines) + "\n")
            setup.requirements_file = str(requirements)


def _extra_packages(builds: Sequence[Build]) -> set[str]:
    modules = {name for each in builds for step in each.job.task.steps for name in step.modules}
    if any(each.input.reader.reads_pages(each.input.files) for each in builds):
        modules.add("resiliparse")
    return {*filter(None, map(package_of, modules))}


def _pinned_requirements(schemes: Collection[str], more: Collection[str] = ()) -> list[str]:
    """For workers that read or write URLs of these schemes."""
    declared = map(Requirement, requires("corpusmill") or [])
    names = {each.name for each in declared if not each.marker or each.marker.evaluate()}
    names |= {client for scheme, client in CLIENTS.items() if scheme in schemes}
    return [f"{name}=={version(name)}" for name in sorted(names.union(more) - _NOT_FOR_WORKERS)]


def _write_wheel(folder: Path) -> Path:
    """The running package as a wheel. It needs no setup.py and no network."""
    stem = f"corpusmill-{corpusmill.__version__}"
    files = source_files()
    metadata = f"Metadata-Version: 2.1\nName: corpusmill\nVersion: {corpusmill.__version__}\n"
    tags = "Wheel-Version: 1.0\nGenerator: corpusmill\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{stem}.dist-info/METADATA"] = metadata.encode()
    files[f"{stem}.dist-info/WHEEL"] = tags.encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()

    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
