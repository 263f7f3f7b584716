"""Finding the jars of Beam's Flink runner, which is written in Java."""

import hashlib
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import FlinkRunnerOptions

from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.user_cache import cache_folder
from pipeline.progress import announce
from pipeline.runners.beam_internals import flink_job_server_jar

_POM = Path(__file__).with_name("pom.xml")


def runner_jars(options: Any) -> list[Path]:
    """Through Maven, which knows the user's mirrors. Failing that, the one jar that Beam finds."""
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
