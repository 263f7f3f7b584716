"""The running package as a wheel and pinned requirements. It needs no setup.py and no network."""

import base64
import hashlib
import zipfile
from collections.abc import Collection
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement

import corpusmill
from corpusmill.storage import CLIENTS
from corpusmill.versions import source_files

# Beam comes with the worker's image, and only the launcher and the loaders use the others.
_NOT_FOR_WORKERS = {
    "apache-beam",
    "huggingface-hub",
    "jinja2",
    "joblib",
    "ml-dtypes",
    "packaging",
    "protobuf",
    "pyyaml",
    "requests",
    "tqdm",
}


def pinned_requirements(schemes: Collection[str]) -> list[str]:
    """For workers that read or write URLs of these schemes."""
    declared = map(Requirement, requires("corpusmill") or [])
    names = {each.name for each in declared if not each.marker or each.marker.evaluate()}
    names |= {client for scheme, client in CLIENTS.items() if scheme in schemes}
    return [f"{name}=={version(name)}" for name in sorted(names - _NOT_FOR_WORKERS)]


def write_wheel(folder: Path) -> Path:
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
