"""What a source's manifest cannot say of its identity: which input files it was built from.

That has their paths and, in a store, its tags for them, so it is kept apart from the datasets,
whose bytes must be the same on any machine. A note names its dataset, so no restore misleads it.

OUTPUT/.corpusmill-recipe/
    NAME.notes/BUILD      the input of the build of that identity, written before it starts
    NAME.notes/DATASET    the build that made the dataset of that identity. The worker that
                          publishes it writes this, since a job can outlive its launcher.
    NAME.digests          a cache of the digests of its files
    unfinished            a run has begun to build, and not yet written the mixture's manifest
"""

import json
from contextlib import suppress
from pathlib import Path

from corpusmill import storage
from corpusmill.building.identity import Identity
from corpusmill.building.resuming import abandon
from corpusmill.dataset.manifest import Manifest, read_manifest
from corpusmill.dataset.names import MANIFEST, RECIPE_STATE, STAGING
from corpusmill.errors import DatasetError
from corpusmill.reading.input_file import InputFile
from corpusmill.storage import Location
from pipeline.recipes.contents import Contents

_NOTES = ".notes"


def known_sources(output: Location) -> set[str]:
    """The folders in which a recipe has built, whether or not they are still in it."""
    names = storage.entries(output / RECIPE_STATE)
    return {name.removesuffix(_NOTES) for name in names if name.endswith(_NOTES)}


class History:
    """That of one source."""

    def __init__(self, output: Location, name: str) -> None:
        self.notes, self._dataset = output / RECIPE_STATE / f"{name}{_NOTES}", output / name
        self.contents = Contents(output / RECIPE_STATE / f"{name}.digests")

    def is_known(self) -> bool:
        """Whether a recipe has built in that folder."""
        return bool(storage.entries(self.notes))

    def built_from(self, manifest: Manifest | None = None) -> Identity | None:
        """That of the build which made the dataset that is there, if the notes tell it."""
        with suppress(DatasetError, OSError, ValueError, TypeError):
            manifest = manifest or read_manifest(self._dataset)
            build = storage.read_bytes(self.notes / manifest.identity).decode()
            rest = json.loads(storage.read_bytes(self.notes / build))
            return Identity(**manifest.settings.made_from, **rest)
        return None

    def why_build(self, wanted: Identity) -> str | None:
        """None if the dataset that is there will do."""
        found = storage.entries(self._dataset)
        if MANIFEST not in found:
            if STAGING in found:
                return "its build is unfinished"
            return "its dataset is gone" if self.is_known() else "it is new"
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

    def note_begun(self, identity: Identity) -> None:
        with storage.explaining_writes(self.notes):
            storage.make_folder(self.notes)
            rest = {"input": identity.input, "datasets": identity.datasets}
            storage.write_atomically(self.notes / identity.digest, json.dumps(rest))
        self.contents.save()

    def note_built(self, identity: Identity, manifest: Manifest) -> None:
        """For a dataset that this run has just published."""
        self.contents.note_written(self._local_files(manifest))
        self._keep_only(identity.digest, manifest.identity)

    def note_up_to_date(self, identity: Identity) -> None:
        """A rebuild that was begun is no longer wanted, so its work goes."""
        if len(storage.entries(self.notes)) > 2:  # more than this dataset's note and its build's
            abandon(self._dataset)
            self._keep_only(identity.digest, read_manifest(self._dataset).identity)
        self.contents.save()

    def note_failed(self, identity: Identity) -> None:
        """For when no worker is left. Its note stays beside its dataset, or work to resume."""
        if not storage.exists(self._dataset / STAGING) and self.built_from() != identity:
            self._keep_only(*storage.entries(self.notes).keys() - {identity.digest})

    def _keep_only(self, *names: str) -> None:
        with storage.explaining_writes(self.notes):
            storage.delete_files(self.notes, storage.entries(self.notes).keys() - {*names})
            if not names:
                storage.delete_folder(self.notes)
        self.contents.save()

    def _local_files(self, manifest: Manifest) -> dict[InputFile, str]:
        """Each with the digest that the manifest gives. Objects would have to be fetched."""
        found = storage.statuses(self._dataset) if isinstance(self._dataset, Path) else {}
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
