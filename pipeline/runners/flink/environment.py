"""How a TaskManager gets its Python workers, and what to say if it cannot."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import PortableOptions, WorkerOptions

from corpusmill.building.staging import SHARING_ADVICE
from corpusmill.errors import UsageError
from pipeline.runners.flink.worker import POOL_PORT

_WORKER = "corpusmill-worker"
_POOL = f"localhost:{POOL_PORT}"
_NO_POOL = "ExternalEnvironmentFactory.createEnvironment"
_NO_WORKER = ("Process died with exit code", "Cannot run program", "No container running", _NO_POOL)


def choose_environment(options: Any, *, is_here: bool) -> bool:
    """Fills in what the flags leave open. Gives whether the workers need corpusmill from the job.

    `is_here` says that the TaskManagers are on this machine.
    """
    portable = options.view_as(PortableOptions)
    image = options.view_as(WorkerOptions).sdk_container_image
    if not portable.environment_type:
        _refuse_flags_of_other_types(portable, image)
        portable.environment_type = "PROCESS"
    if not (portable.environment_config or portable.environment_options):
        if portable.environment_type == "PROCESS":
            portable.environment_config = json.dumps({"command": _worker_command(is_here)})
            return False
        if portable.environment_type == "EXTERNAL":
            portable.environment_config = _POOL
        elif portable.environment_type == "DOCKER":
            portable.environment_config = image
    return bool(portable.environment_type != "LOOPBACK")


def _refuse_flags_of_other_types(portable: Any, image: str | None) -> None:
    """A PROCESS worker would ignore an image, and fail late on an address."""
    config = portable.environment_config
    misfits = [f"--sdk_container_image {image}"] if image else []
    if config and not config.lstrip().startswith("{"):  # a process's is a JSON object
        misfits.append(f"--environment_config {config}")
    for option in portable.environment_options or ():
        if not option.startswith("process_"):
            misfits.append(f"--environment_options {option}")
    if misfits:
        raise UsageError(
            f"{misfits[0]} needs --environment_type, whose default is PROCESS. Pass "
            "--environment_type DOCKER for an image, or EXTERNAL for a worker pool."
        )


def _worker_command(is_here: bool) -> str:
    """Elsewhere, it is up to the TaskManagers' PATH."""
    scripts = f"{sysconfig.get_path('scripts')}:{Path(sys.argv[0]).absolute().parent}"
    return (is_here and shutil.which(_WORKER, path=scripts)) or _WORKER


def is_lack_of_workers(failure: str) -> bool:
    return "corpusmill.errors." not in failure and any(sign in failure for sign in _NO_WORKER)


def advice_on_workers(failure: str, options: Any) -> str:
    portable = options.view_as(PortableOptions)
    if _NO_POOL in failure:
        pool = portable.environment_config or portable.lookup_environment_option(
            "external_service_address"
        )
        return (
            f"no worker pool answers at {pool}, as a TaskManager sees it. Start one beside each "
            f"TaskManager with `{_WORKER} --pool`, or name its address with --environment_config."
        )
    if "Cannot run program" in failure:
        return (
            f"a TaskManager cannot start the program for a {portable.environment_type} worker. "
            f"Install corpusmill there, with {_WORKER} on the PATH, and pass --environment_type "
            "PROCESS. Or run a worker pool beside it, and pass --environment_type EXTERNAL."
        )
    return (
        f"a Python worker ({portable.environment_type}) did not start, and the TaskManager's log "
        "says why. Check --environment_type, and that the workers share --output and any "
        f"--artifacts_dir. {SHARING_ADVICE}"
    )
