"""Arrays that are slow to make, kept in ~/.cache/corpusmill. Nothing depends on that."""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_KEPT = 12  # of one name


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "corpusmill").expanduser()


def cached_arrays(
    name: str, sources: Iterable[Path | bytes], make: Callable[[], Sequence[NDArray[Any]]]
) -> Sequence[NDArray[Any]]:
    """`sources` are all the files or contents, code included, that what `make` gives depends on."""
    try:
        digest = hashlib.sha256()
        for source in sources:
            digest.update(
                hashlib.sha256(
                    source if isinstance(source, bytes) else source.read_bytes()
                ).digest()
            )
        path = cache_folder() / f"{name}-{digest.hexdigest()[:16]}.npz"
    except (OSError, RuntimeError):  # the latter, for a user who has no home
        return make()
    # The archive's checksums catch damage, and it cannot hold objects.
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as archive:
        return [*archive.values()]
    arrays = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.savez(unfinished := Path(scratch, path.name), *arrays)
            unfinished.replace(path)
        by_age = sorted(path.parent.glob(f"{name}-*.npz"), key=os.path.getmtime)
        for old in by_age[:-_MOST_KEPT]:
            old.unlink()
    return arrays
