"""The indexes that trainers keep beside Megatron's shards.

Each is named by a shard's path and not by its content, so one that outlived its shard would give
the next run a part of the new data, or an IndexError.
"""

import re
from contextlib import suppress
from pathlib import Path

from corpusmill.dataset.names import SHARD_STEM
from corpusmill.storage import Location, delete, delete_folder

_NEMOS = re.compile(rf"{SHARD_STEM}_\w+_indexmap_.*\.npy")
_PADDLE_NLPS = "index-cache"


def clear_index_caches(output: Location) -> None:
    """A store has none: there, a trainer must be given a folder for them."""
    for path in output.iterdir() if isinstance(output, Path) else ():
        if re.fullmatch(SHARD_STEM, path.name):  # Megatron's: PREFIX/cache/GPTDataset_indices
            for cache in path.glob("cache/*_indices"):
                delete_folder(cache)
            _remove_if_empty(path / "cache", path)
        elif _NEMOS.fullmatch(path.name):
            delete(path)
        elif path.name == _PADDLE_NLPS:
            for file in *path.glob("*_idx.npy"), *path.glob("*.dsc"):
                delete(file)
            _remove_if_empty(path)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
