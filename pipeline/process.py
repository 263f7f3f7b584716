"""Setting up a process of ours, launcher or worker: its memory, libraries and logging."""

import ctypes
import gc
import importlib
import logging
import os
import platform
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from corpusmill.errors import CorpusmillWarning

S3_VARIABLES = {  # Beam's flags, and the variables in which s3fs looks for the same
    "s3_access_key_id": "AWS_ACCESS_KEY_ID",
    "s3_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "s3_session_token": "AWS_SESSION_TOKEN",
    "s3_endpoint_url": "AWS_ENDPOINT_URL",
    "s3_region_name": "AWS_DEFAULT_REGION",
    "s3_verify": "AWS_CA_BUNDLE",
}

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MOST_KEPT_BYTES = 128 << 20
_LARGEST_KEPT_ARRAY_BYTES = 32 << 20  # glibc allows no more


def configure_process(*, verbose: bool) -> None:
    """For the launcher and each local worker."""
    configure_libraries()
    if verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        logging.basicConfig(handlers=[logging.NullHandler()])
        warnings.simplefilter("ignore")
    warnings.simplefilter("always", CorpusmillWarning)


def import_beam() -> None:
    """Beam imports two libraries if it can, for transforms that we do not use. They would cost each
    process 80 MB, and nearly half of Beam's time. Whoever needs them can still import them later.
    """
    hidden = [name for name in ("pandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("apache_beam")
    finally:
        for name in hidden:
            del sys.modules[name]


def configure_libraries() -> None:
    """Call it before Beam is imported."""
    # Imports make a million objects and no garbage, and collecting took a fifth of their time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _keep_freed_memory()
    # One process a core: the libraries' own thread pools would only compete.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # gRPC would send even the workers' local calls to a configured HTTP proxy.
    exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(filter(None, [exempt, "localhost", "127.0.0.1"]))  # noqa: SIM112


def export_s3_flags(options: Mapping[str, Any]) -> None:
    for flag, variable in S3_VARIABLES.items():
        if options.get(flag):
            os.environ[variable] = options[flag]


def _keep_freed_memory() -> None:
    """Left to itself, glibc gives a batch's arrays back to the system, and the next batch faults
    the same pages in again. That took a tenth of gpt's time with two workers.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_ARRAY_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)


def return_freed_memory() -> None:
    """For after loading a large tokenizer, which frees far more than any batch will reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
