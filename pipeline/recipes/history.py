"""What a source's manifest cannot say of its identity: which input files it was built from.

That has their paths and, in a store, its tags for them, so it is kept apart from the datasets,
whose bytes must be the same on any machine. A note names its dataset, so no restore misleads it.

OUTPUT/.corpusmill-recipe/
    NAME.built      the input of the dataset in OUTPUT/NAME
    NAME.begun      that of a build that was started
    NAME.made       which dataset that build made, written by the worker that publishes it
    NAME.digests    a cache of the digests of its files
    unfinished      a run has begun to build, and has not yet written the mixture's manifest
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from corpusmill.building.identity import Identity
from corpusmill.building.resuming import abandon
from corpusmill.building.staging import SourceNote
from corpusmill.dataset.manifest import Manifest, read_manifest
from corpusmill.dataset.names import MANIFEST, RECIPE_STATE, STAGING
from corpusmill.errors import DatasetError
from corpusmill.reading.input_file import InputFile
from corpusmill.storage import (
    Location,
    delete,
    entries,
    exists,
    explaining_writes,
    make_folder,
    read_bytes,
    statuses,
    write_atomically,
)
from pipeline.recipes.contents import Contents

_BUILT, _BEGUN = ".built", ".begun"


def known_sources(output: Location) -> set[str]:
    """The folders in which a recipe has built, whether or not they are still in it."""
    notes = entries(output / RECIPE_STATE)
    return {name.rpartition(".")[0] for name in notes if name.endswith((_BUILT, _BEGUN))}


class History:
    """That of one source."""

    def __init__(self, output: Location, name: str) -> None:
        self._state, self._dataset = output / RECIPE_STATE, output / name
        self._built, self._begun = self._state / f"{name}{_BUILT}", self._state / f"{name}{_BEGUN}"
        self._made = self._state / f"{name}.made"
        self.contents = Contents(self._state / f"{name}.digests")

    def is_known(self) -> bool:
        """Whether a recipe has built in that folder."""
        return exists(self._built) or exists(self._begun)

    def built_from(self, manifest: Manifest | None = None) -> Identity | None:
        """That of the build which made the dataset that is there, if a note tells it."""
        with suppress(DatasetError, OSError, ValueError, LookupError, TypeError):
            manifest = manifest or read_manifest(self._dataset)
            note = self._finished_unnoticed(manifest) or json.loads(read_bytes(self._built))
            if note["dataset"] == manifest.identity:
                made_from = manifest.settings.made_from
                return Identity(**made_from, input=note["input"], datasets=note["datasets"])
        return None

    def why_build(self, wanted: Identity) -> str | None:
        """None if the dataset that is there will do."""
        found = entries(self._dataset)
        if MANIFEST not in found:
            if STAGING in found:
                return "its build is unfinished"
            return "its dataset is gone" if exists(self._built) else "it is new"
        try:
            manifest = read_manifest(self._dataset)
        except DatasetError:
            return "its manifest is damaged"
        for file in manifest.all_files:
            if found.get(file.name) != file.bytes:
                return f"its {file.name} is missing or cut short"
        if (built := self.built_from(manifest)) is None:
            return "nothing says what the dataset there was built from"
        if built.digest != wanted.digest:
            return ", and ".join(wanted.changes_since(built)) or "its steps changed"
        return self._altered_file(manifest)

    def note_for_publisher(self, identity: Identity) -> SourceNote:
        return SourceNote(str(self._made), identity.digest)

    def note_begun(self, identity: Identity) -> None:
        note = {"build": identity.digest, "input": identity.input, "datasets": identity.datasets}
        self._write(self._begun, note)
        self.contents.save()

    def note_built(self, manifest: Manifest) -> None:
        """For a dataset that this run has just published."""
        self.catch_up(manifest)
        self.contents.note_written(self._local_files(manifest))
        self.contents.save()

    def note_up_to_date(self) -> None:
        """A rebuild that was begun is no longer wanted, so its work goes."""
        if exists(self._begun):
            abandon(self._dataset)
            self._forget_begun()
        self.contents.save()

    def note_failed(self) -> None:
        """For when no worker is left. The note stays only beside work that can be resumed."""
        self.catch_up()
        if not exists(self._dataset / STAGING):
            self._forget_begun()

    def catch_up(self, manifest: Manifest | None = None) -> None:
        """Note that the build which was begun is finished, if it is."""
        with suppress(DatasetError):
            if note := self._finished_unnoticed(manifest or read_manifest(self._dataset)):
                self._write(self._built, note)
                self._forget_begun()

    def _finished_unnoticed(self, manifest: Manifest) -> dict[str, Any] | None:
        """The publisher tells, since a cluster's job can go on after its launcher is gone."""
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
            note = json.loads(read_bytes(self._begun))
            made = SourceNote(str(self._made), note["build"]).text(manifest.identity)
            if read_bytes(self._made) == made.encode():
                return {**note, "dataset": manifest.identity}
        return None

    def _forget_begun(self) -> None:
        with explaining_writes(self._state):
            delete(self._begun)
            delete(self._made)

    def _local_files(self, manifest: Manifest) -> dict[InputFile, str]:
        """Each with the digest that the manifest gives. Objects would have to be fetched."""
        found = statuses(self._dataset) if isinstance(self._dataset, Path) else {}
        return {
            InputFile(str(self._dataset / file.name), *status): file.sha256
            for file in manifest.all_files
            if (status := found.get(file.name))
        }

    def _altered_file(self, manifest: Manifest) -> str | None:
        stated = self._local_files(manifest)
        for file, digest in zip(stated, self.contents.digests([*stated]), strict=True):
            if digest != stated[file]:
                return f"its {Path(file.path).name} is not the file that was built"
        return None

    def _write(self, path: Location, note: dict[str, Any]) -> None:
        with explaining_writes(self._state):
            make_folder(self._state)
            write_atomically(path, json.dumps(note))
