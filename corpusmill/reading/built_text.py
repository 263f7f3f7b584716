"""Reading a folder that `build text` or its recipe wrote. Only its train shards are data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from corpusmill.errors import InputError, warn
from corpusmill.reading.input_file import InputFile
from corpusmill.settings import MB

_MANIFEST = "manifest.json"
_UNLISTED = _MANIFEST, "report.html", "rejected-failed-run.jsonl"
_LOGS = "/dropped.jsonl", "/rejected.jsonl"
_LARGEST_MANIFEST = 100 * MB


def files_beside_built_text(files: Sequence[InputFile]) -> dict[str, str]:
    """The kind of each file that such a folder has besides those shards, by its path."""
    kinds: dict[str, str] = {}
    manifests = [file for file in files if file.path.endswith(f"/{_MANIFEST}")]
    found = {each.path: each for each in files} if manifests else {}  # there may be millions
    for file in manifests:
        if manifest := _text_manifest(file):
            others = _beside_sources if "mixture" in manifest else _others
            kinds |= others(file, manifest, found)
    for file in files:
        if file.path.endswith(_LOGS) and file.path not in kinds:
            shards = f"{file.path.rpartition('/')[0]}/corpus-00000-of-"
            if any(each.path.startswith(shards) for each in files):
                warn(f"{file.path} is read as data. Name its whole folder, and it is left out.")
    return kinds


def _text_manifest(file: InputFile) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        document = json.loads(file.head(min(file.size, _LARGEST_MANIFEST)))
        is_ours = isinstance(document, dict) and "format_version" in document
        is_ours = is_ours and ("shards" in document or "mixture" in document)
        return document if is_ours and document.get("task") == "text" else None
    return None


def _beside_sources(
    manifest_file: InputFile, manifest: dict[str, Any], found: dict[str, InputFile]
) -> Iterator[tuple[str, str]]:
    """In a recipe's folder: its own files, and the datasets that have left the recipe."""
    folder = manifest_file.path.removesuffix(_MANIFEST)
    sources = {each["name"] for each in manifest["mixture"]}
    yield from ((folder + name, "metadata") for name in _UNLISTED if folder + name in found)
    for path, file in found.items():
        name = path.removeprefix(folder).partition("/")[0]
        if file.in_folder and name not in sources and f"{folder}{name}/{_MANIFEST}" in found:
            yield path, "not in the recipe"


def _others(
    manifest_file: InputFile, manifest: dict[str, Any], found: dict[str, InputFile]
) -> Iterator[tuple[str, str]]:
    folder = manifest_file.path.removesuffix(_MANIFEST)
    listed = [each["name"] for key in ("files", "more_files") for each in manifest.get(key, ())]
    yield from ((folder + n, "metadata") for n in (*_UNLISTED, *listed) if folder + n in found)
    held_out = []
    for shard in manifest["shards"]:
        file = found.get(folder + shard["name"])
        if shard["split"] != "train":
            held_out += [file.path] if file and file.in_folder else []
        elif manifest_file.in_folder and (not file or file.size != shard["bytes"]):
            raise InputError(
                f"{folder}{shard['name']} is missing, or not the size that the manifest beside it "
                "gives. Copy the folder again, or name the files to read with a pattern."
            )
    if held_out:
        warn(f"{folder}: its validation split is left out. To read that too, name it in --input.")
    yield from ((path, "validation") for path in held_out)
