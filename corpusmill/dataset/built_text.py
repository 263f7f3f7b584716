"""Reading a folder that `build text` or its recipe wrote. Only its train shards are data.

A pattern may match a folder's files and miss its manifest, so that is looked for in the folder.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property

from corpusmill.batch import TRAIN
from corpusmill.dataset.manifest import MIXTURE, Manifest, read_manifest
from corpusmill.dataset.mixture_manifest import read_mixture
from corpusmill.dataset.names import (
    DROPPED,
    MANIFEST,
    RECIPE_STATE,
    REJECTED,
    REJECTED_BY_FAILED_RUN,
    REPORT,
    STAGING,
    UNFINISHED,
    is_shard,
)
from corpusmill.errors import DatasetError, InputError, warn
from corpusmill.reading.input_file import InputFile
from corpusmill.shards import formats_holding
from corpusmill.sizes import MB
from corpusmill.storage import Location, entries, exists, location, read_bytes, scheme_of, status_of

_LOGS = DROPPED, REJECTED, REJECTED_BY_FAILED_RUN
_UNLISTED = MANIFEST, REPORT
_LARGEST_MANIFEST = 100 * MB

Kinds = Iterator[tuple[str, str]]  # a file's path, and why it is not data


def files_beside_built_text(files: Sequence[InputFile], names: Sequence[str]) -> dict[str, str]:
    """The kind of each file that is no data, by its path. `names` are what --input was given."""
    given = _Input(files, names)
    kinds: dict[str, str] = {}
    for folder in given.recipes:
        kinds |= _beside_sources(folder, given)
    for folder, found in given.folders.items():
        if not all(file.path in kinds for file in found.values()):
            kinds |= _beside_shards(folder, found, given)
    if kinds and not any(_is_shard(file) and file.path not in kinds for file in files):
        logs = [path for path in kinds if path.endswith(_LOGS)]
        if named := [path for path in logs if _plain(path) in given.names]:
            raise InputError(
                f"{named[0]}: it lists what a build left out, and is not that dataset's data. Pass "
                "its whole folder. To read this very file, copy it out of that folder."
            )
        if len(kinds) == len(files):
            raise _no_data(kinds, given)
    return kinds


class _Input:
    """The files in folders that may be datasets, and how --input came to them."""

    def __init__(self, files: Sequence[InputFile], names: Sequence[str]) -> None:
        self._names, self.keys, self.manifest = names, cache(_manifest_keys), cache(self._manifest)
        self.folders: dict[str, dict[str, InputFile]] = defaultdict(dict)  # files by their names
        telling = (f for f in files if f.path.endswith((MANIFEST, *_LOGS)) or _is_shard(f))
        if folders := {file.path.rpartition("/")[0] for file in telling}:
            for file in files:
                folder, _, name = file.path.rpartition("/")
                if folder in folders:
                    self.folders[_plain(folder)][name] = file

    @cached_property
    def names(self) -> set[str]:
        return {_plain(str(location(name))) for name in self._names}

    @cached_property
    def recipes(self) -> list[str]:
        """The folders of recipes that are read as a whole, and not for some of their sources."""
        listed = {f for f, found in self.folders.items() if MANIFEST in found and self._is_mixed(f)}
        parents = {folder.rpartition("/")[0] for folder in self.folders}
        wholes = (f for f in parents - listed if any(_takes_all_of(n, f) for n in self.names))
        return sorted([*listed, *(f for f in wholes if self._is_mixed(f) or _has(f, RECIPE_STATE))])

    def _is_mixed(self, folder: str) -> bool:
        return MIXTURE in self.keys(folder)

    def _manifest(self, folder: str) -> Manifest | None:
        """None unless the folder is one dataset of ours."""
        return read_manifest(location(folder)) if "shards" in self.keys(folder) else None

    def asks_for(self, held_out: InputFile) -> bool:
        """A shell turns `*.jsonl` into names, but then the train shards are among them."""
        path = _plain(held_out.path)
        if path in self.names:
            return not held_out.in_folder and not self._names_train_shards
        name = path.rpartition("/")[2]
        patterns = (each.rpartition("/")[2] for each in self.names)
        is_matched = any(each.startswith("val") and fnmatchcase(name, each) for each in patterns)
        return is_matched and not held_out.in_folder

    @cached_property
    def _names_train_shards(self) -> bool:
        named = (n for found in self.folders.values() for n, f in found.items() if not f.in_folder)
        return any(name.startswith("corpus-") for name in named)


def _plain(path: str) -> str:
    return path if scheme_of(path) else os.path.normpath(path or "/")


def _is_shard(file: InputFile) -> bool:
    """Of text, and so of no pass and no test split."""
    name = file.path.rpartition("/")[2]
    is_ours = name.startswith(("corpus-", "validation-"))
    return is_ours and any(is_shard(name, each) for each in formats_holding("text"))


def _takes_all_of(name: str, folder: str) -> bool:
    """Whether a path or pattern reaches into every subfolder of this one.

    >>> [_takes_all_of(name, "/a/mix") for name in ("/a", "/a/mix/*/*.jsonl", "/a/mix/wiki")]
    [True, True, False]
    """
    for pattern, part in zip(name.split("/"), [*folder.split("/"), None], strict=False):
        if pattern == "**" or part is None:
            return pattern in ("*", "**")
        if pattern != part and not fnmatchcase(part, pattern):
            return False
    return True


def _has(folder: str, name: str) -> bool:
    with suppress(OSError):  # access may be to the input alone
        return exists(location(f"{folder}/{name}"))
    return False


def _manifest_keys(folder: str) -> set[str]:
    """Empty unless the folder has one of ours. Many a download has a file of that name too."""
    with suppress(OSError, ValueError, RecursionError):
        path = location(f"{folder}/{MANIFEST}")
        document = status_of(path).size <= _LARGEST_MANIFEST and json.loads(read_bytes(path))
        if isinstance(document, dict) and {"format_version", "task"} <= document.keys():
            return {*document}
    return set()


def _check_shards_are_there(folder: Location, manifest: Manifest) -> None:
    sizes = entries(folder)
    for shard in manifest.shards:
        if shard.split == TRAIN and sizes.get(shard.name) != shard.bytes:
            raise InputError(
                f"{folder}/{shard.name} is missing, or not the size that the manifest beside it "
                "gives. Copy the folder again, or name the files to read with a pattern."
            )


def _beside_sources(folder: str, given: _Input) -> Kinds:
    """In a recipe's folder: its own files, and the datasets that have left the recipe."""
    if MIXTURE not in given.keys(folder) or _has(folder, f"{RECIPE_STATE}/{UNFINISHED}"):
        raise InputError(
            f"{folder}: a run of its recipe has not finished, so sources may be missing or out of "
            "date. Wait for that run, or run the recipe again."
        )

    def source_manifest(path: Location) -> Manifest:
        if not (manifest := given.manifest(str(path))):
            raise DatasetError(
                f"{path}: this source is missing. Run the recipe again, or copy its folder again."
            )
        return manifest

    try:
        blend = read_mixture(location(folder), source_manifest)
    except DatasetError as error:
        raise InputError(f"{error} To read only some sources, name their folders.") from None
    if not blend.sources[0].manifest.is_text:
        return
    for each in blend.sources:
        _check_shards_are_there(each.folder, each.manifest)
    own = given.folders.get(folder, {})
    yield from ((own[name].path, "metadata") for name in _UNLISTED if name in own)
    sources = {each.name for each in (*blend.sources, *blend.all_copies)}
    for path, found in given.folders.items():
        parent, _, name = path.rpartition("/")
        if parent == folder and name not in sources and given.keys(path):
            unnamed = (each for each in found.values() if _plain(each.path) not in given.names)
            yield from ((each.path, "not in the recipe") for each in unnamed)


def _beside_shards(folder: str, found: dict[str, InputFile], given: _Input) -> Kinds:
    manifest = given.manifest(folder)
    shards = {name: file for name, file in found.items() if _is_shard(file)}
    if not manifest and shards and _has(folder, STAGING):
        raise InputError(f"{folder}: its build has not finished. Wait for it, or run it again.")
    # A copy of a dataset may lack the manifest, and is then known by its shards.
    if manifest or any(name.startswith("corpus-") for name in shards):
        listed = {each.name for each in manifest.all_files} if manifest else set()
        logs = [name for name in _LOGS if name in listed or name == _LOGS[-1] or not manifest]
        yield from ((found[name].path, "metadata") for name in logs if name in found)
    if not manifest or not manifest.is_text:
        return
    splits = {shard.name: shard.split for shard in manifest.shards}
    others = *_UNLISTED, *sorted(listed - splits.keys())
    yield from ((found[name].path, "metadata") for name in others if name in found)
    if MANIFEST in found and found[MANIFEST].in_folder:
        _check_shards_are_there(location(folder), manifest)
    for name in shards.keys() - splits.keys():
        if name.startswith("corpus-") and (len(shards) > 1 or shards[name].in_folder):
            raise InputError(
                f"{folder}/{name} is a shard of another build than the manifest beside it. Move "
                "it, or copy the dataset into an empty folder."
            )
    held_out = [file for name, file in shards.items() if splits.get(name, TRAIN) != TRAIN]
    if held_out := [file for file in held_out if not given.asks_for(file)]:
        warn(
            f"{folder}: its validation split is left out. To read that too, add the pattern "
            "'validation-*' in that folder to --input, in quotes."
        )
    yield from ((file.path, "validation") for file in held_out)


def _no_data(kinds: dict[str, str], given: _Input) -> InputError:
    for folder in given.folders:
        manifest = given.manifest(folder)
        if manifest and all(each.split != TRAIN for each in manifest.shards):
            return InputError(
                f"{folder} has no text, since its articles copy those of earlier datasets. Pass "
                "its recipe's folder."
            )
    return InputError(f"{next(iter(kinds))}: it describes a dataset. Pass its whole folder.")
