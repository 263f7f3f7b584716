"""The code that shapes the data, and checking that a worker has the launcher's."""

import hashlib
import unicodedata
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.shards import DEFAULT, spec_of

__version__ = "0.3.0"

ROOT = Path(__file__).parents[1]  # the folder that holds the packages
_PACKAGES = "corpusmill", "transforms", "pipeline"


def library_versions(output_format: str | None = None) -> dict[str, str]:
    """Of everything that can change a shard's bytes."""
    from importlib.metadata import version  # which `import corpusmill` should not wait for

    return {
        "corpusmill": __version__,
        "jieba": version("jieba"),
        "sentencepiece": version("sentencepiece"),
        "tokenizers": version("tokenizers"),
        "unicode": unicodedata.unidata_version,
        "zlib": zlib.ZLIB_RUNTIME_VERSION,
    } | {name: version(name) for name in spec_of(output_format or DEFAULT).libraries}


@cache
def required_versions() -> Mapping[str, str]:
    """zlib is left out: it comes with the system, and changes no record."""
    versions = library_versions()
    del versions["zlib"]
    # An image built from another commit may bear the same version.
    sources = sorted(source_files().values())
    versions["corpusmill"] += f" (source {hashlib.sha256(b''.join(sources)).hexdigest()[:12]})"
    return versions


def check_versions(launchers: Mapping[str, str]) -> None:
    for name, found in required_versions().items():
        if found != launchers.get(name):
            raise CorpusmillError(
                f"a worker has {name} {found} and the launcher has {launchers.get(name)}, which "
                "could change the records. Install the same on both."
            )


def source_files() -> dict[str, bytes]:
    paths = (path for package in _PACKAGES for path in sorted((ROOT / package).rglob("*.py")))
    return {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}
