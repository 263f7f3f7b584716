"""Reading a folder that `build text` or its recipe wrote. Only its train shards are data.

A pattern may match a folder's files and miss its manifest, so that is looked for in the folder.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from corpusmill.errors import InputError, warn
from corpusmill.reading.input_file import InputFile
from corpusmill.sizes import MB
from corpusmill.storage import entries, exists, location, read_bytes, scheme_of, status_of

UNFINISHED = "unfinished"  # a file in a recipe's state, while its run is

_MANIFEST, _STAGING, _RECIPE_STATE = "manifest.json", ".corpusmill-staging", ".corpusmill-recipe"
_LOGS = "dropped.jsonl", "rejected.jsonl", "rejected-failed-run.jsonl"
_UNLISTED = _MANIFEST, "report.html"
_SHARD = re.compile(r"(corpus|validation)-\d{5,}-of-\d{5,}\.(jsonl(\.gz)?|parquet)")
_LARGEST_MANIFEST = 100 * MB

Document = dict[str, Any]
Kinds = Iterator[tuple[str, str]]  # a file's path, and why it is not data


def files_beside_built_text(files: Sequence[InputFile], names: Sequence[str]) -> dict[str, str]:
    """The kind of each file that is no data, by its path. `names` are what --input was given."""
    given = _Input(files, names)
    kinds: dict[str, str] = {}
    for folder in given.recipes:
        _check_recipe(folder, given)
        kinds |= _beside_sources(folder, given)
    for folder, found in given.folders.items():
        if not all(file.path in kinds for file in found.values()):
            kinds |= _beside_shards(folder, found, given)
    if kinds and not any(_is_shard(file) and file.path not in kinds for file in files):
        logs = [path for path in kinds if path.endswith(_LOGS)]
        if named := [path for path in logs if _plain(path) in given.names]:
            raise _log_is_no_data(named[0])
        if len(kinds) == len(files):
            raise _no_data(kinds, given)
    return kinds


class _Input:
    """The files in folders that may be datasets, and how --input came to them."""

    def __init__(self, files: Sequence[InputFile], names: Sequence[str]) -> None:
        self._names, self.manifest = names, cache(_manifest)
        self.folders: dict[str, dict[str, InputFile]] = defaultdict(dict)  # files by their names
        telling = (
            file for file in files if file.path.endswith((_MANIFEST, *_LOGS)) or _is_shard(file)
        )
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
        listed = {
            f for f, found in self.folders.items() if _MANIFEST in found and self._is_mixed(f)
        }
        parents = {folder.rpartition("/")[0] for folder in self.folders}
        wholes = (f for f in parents - listed if any(_takes_all_of(n, f) for n in self.names))
        return sorted(
            [*listed, *(f for f in wholes if self._is_mixed(f) or _has(f, _RECIPE_STATE))]
        )

    def _is_mixed(self, folder: str) -> bool:
        return "mixture" in self.manifest(folder)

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
    return "-of-" in file.path and bool(_SHARD.fullmatch(file.path.rpartition("/")[2]))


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


def _manifest(folder: str) -> Document:
    """Empty unless the folder has one of ours."""
    with suppress(OSError, ValueError, RecursionError):
        path = location(f"{folder}/{_MANIFEST}")
        document = status_of(path).size <= _LARGEST_MANIFEST and json.loads(read_bytes(path))
        if isinstance(document, dict) and "format_version" in document:
            return document if "shards" in document or "mixture" in document else {}
    return {}


def _listed(manifest: Document) -> list[Document]:
    return [each for key in ("files", "more_files", "shards") for each in manifest.get(key, ())]


def _check_recipe(folder: str, given: _Input) -> None:
    mixture = given.manifest(folder)
    if not mixture or _has(folder, f"{_RECIPE_STATE}/{UNFINISHED}"):
        raise InputError(
            f"{folder}: a run of its recipe has not finished, so sources may be missing or out of "
            "date. Wait for that run, or run the recipe again."
        )
    for entry in mixture["mixture"]:
        source = f"{folder}/{entry['name']}"
        # The digest is as docs/format.md defines it.
        lines = sorted(f"{f['name']} {f['sha256']}\n" for f in _listed(given.manifest(source)))
        if hashlib.sha256("".join(lines).encode()).hexdigest() != entry["digest"]:
            problem = "not the dataset that the mixture was made of" if lines else "missing"
            raise InputError(
                f"{source}: this source is {problem}. Run the recipe again, or copy its folder "
                "again. To read only some sources, name their folders."
            )
        if mixture["task"] == "text":
            _check_shards_are_there(source, given.manifest(source))


def _check_shards_are_there(folder: str, manifest: Document) -> None:
    sizes = entries(location(folder))
    for shard in manifest["shards"]:
        if shard["split"] == "train" and sizes.get(shard["name"]) != shard["bytes"]:
            raise InputError(
                f"{folder}/{shard['name']} is missing, or not the size that the manifest beside it "
                "gives. Copy the folder again, or name the files to read with a pattern."
            )


def _beside_sources(folder: str, given: _Input) -> Kinds:
    """In a recipe's folder: its own files, and the datasets that have left the recipe."""
    mixture, own = given.manifest(folder), given.folders.get(folder, {})
    if mixture["task"] != "text":
        return
    yield from ((own[name].path, "metadata") for name in _UNLISTED if name in own)
    sources = {each["name"] for each in (*mixture["mixture"], *mixture.get("all_copies", ()))}
    for path, found in given.folders.items():
        parent, _, name = path.rpartition("/")
        if parent == folder and name not in sources and given.manifest(path):
            unnamed = (each for each in found.values() if _plain(each.path) not in given.names)
            yield from ((each.path, "not in the recipe") for each in unnamed)


def _beside_shards(folder: str, found: dict[str, InputFile], given: _Input) -> Kinds:
    manifest = given.manifest(folder)
    shards = {name: file for name, file in found.items() if _is_shard(file)}
    if not manifest and shards and _has(folder, _STAGING):
        raise InputError(f"{folder}: its build has not finished. Wait for it, or run it again.")
    # A copy of a dataset may lack the manifest, and is then known by its shards.
    if manifest or any(name.startswith("corpus-") for name in shards):
        listed = {each["name"] for each in _listed(manifest)}
        logs = [name for name in _LOGS if name in listed or name == _LOGS[-1] or not manifest]
        yield from ((found[name].path, "metadata") for name in logs if name in found)
    if manifest.get("task") != "text" or "mixture" in manifest:
        return
    splits = {shard["name"]: shard["split"] for shard in manifest["shards"]}
    others = *_UNLISTED, *sorted(listed - splits.keys())
    yield from ((found[name].path, "metadata") for name in others if name in found)
    if _MANIFEST in found and found[_MANIFEST].in_folder:
        _check_shards_are_there(folder, manifest)
    for name in shards.keys() - splits.keys():
        if name.startswith("corpus-") and (len(shards) > 1 or shards[name].in_folder):
            raise InputError(
                f"{folder}/{name} is a shard of another build than the manifest beside it. Move "
                "it, or copy the dataset into an empty folder."
            )
    held_out = [file for name, file in shards.items() if splits.get(name, "train") != "train"]
    if held_out := [file for file in held_out if not given.asks_for(file)]:
        warn(
            f"{folder}: its validation split is left out. To read that too, add the pattern "
            "'validation-*' in that folder to --input, in quotes."
        )
    yield from ((file.path, "validation") for file in held_out)


def _log_is_no_data(path: str) -> InputError:
    return InputError(
        f"{path}: it lists what a build left out, and is not that dataset's data. Pass its whole "
        "folder. To read this very file, copy it out of that folder."
    )


def _no_data(kinds: dict[str, str], given: _Input) -> InputError:
    for folder in given.folders:
        manifest = given.manifest(folder)
        if "shards" in manifest and all(each["split"] != "train" for each in manifest["shards"]):
            return InputError(
                f"{folder} has no text, since its articles copy those of earlier datasets. Pass "
                "its recipe's folder."
            )
    return InputError(f"{next(iter(kinds))}: it describes a dataset. Pass its whole folder.")
