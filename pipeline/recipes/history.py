"""What each source was built from, which tells the next run whether to build it again.

It has the input's paths, so it is kept apart from the datasets, whose bytes must be the same on any
machine. Each note names a dataset by the digest of its manifest, so no copy or restore misleads it.

OUTPUT/.corpusmill-recipe/
    NAME.built      the ingredients of the dataset in OUTPUT/NAME
    NAME.begun      those of a build that was started
    NAME.made       which dataset that build made, written by the worker that publishes it
    NAME.digests    a cache of the digests of its files
    unfinished      a run has begun to build, and has not yet written the mixture's manifest
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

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
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Ingredients:
    """All that a user can change about a source."""

    input: Mapping[str, str]  # each file's size and digest
    flags: Mapping[str, Any]  # those that are not at their default, and that name no file
    tokenizer: Mapping[str, Any]
    files: Mapping[str, str]  # by flag: a digest of what its files hold
    above: Mapping[str, str]  # the `digest` of each source that it de-duplicates against

    @cached_property
    def digest(self) -> str:
        text = json.dumps([_fields(self), [*self.above]], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def changes_since(self, old: "Ingredients") -> Iterator[str]:
        if self.input != old.input:
            yield f"its input changed ({_differences(old.input, self.input)})"
        if flags := _changed(old.flags, self.flags):
            told = (
                f"{name} from {old.flags.get(name, 'the default')} to "
                f"{self.flags.get(name, 'the default')}"
                for name in flags
            )
            yield f"its flags changed ({', '.join(told)})"
        if self.tokenizer != old.tokenizer:
            yield "its tokenizer changed"
        for flag in _changed(old.files, self.files):
            yield f"its {flag} changed"
        if self.above != old.above:
            yield f"it de-duplicates against {_differences(old.above, self.above)}"
        elif [*self.above] != [*old.above]:
            yield "the sources that it de-duplicates against are in another order"


def _fields(ingredients: Ingredients) -> dict[str, Any]:
    return {each.name: getattr(ingredients, each.name) for each in fields(ingredients)}


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """
    >>> _differences({"a": 1, "b": 1}, {"b": 2, "c": 1})
    'a, which is gone; b, which changed; c, which is new'
    """
    names = _changed(old, new)
    told = [
        f"{name}, which {'is new' if name not in old else 'changed' if name in new else 'is gone'}"
        for name in names[:_NAMES_SHOWN]
    ]
    more = len(names) - len(told)
    return "; ".join(told) + (f"; and {more:,} more" if more else "")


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

    def built_from(self) -> Ingredients | None:
        """Those of the dataset that is there, if a note tells them."""
        digest = self._manifest_digest()
        if found := self._finished_unnoticed():
            return found
        return _read(self._built, lambda note: digest is not None and note["manifest"] == digest)

    def why_build(self, wanted: Ingredients) -> str | None:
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
        if (built := self.built_from()) is None:
            return "nothing says what the dataset there was built from"
        return ", and ".join(wanted.changes_since(built)) or self._altered_file(manifest)

    def note_for_publisher(self, ingredients: Ingredients) -> SourceNote:
        return SourceNote(str(self._made), ingredients.digest)

    def note_begun(self, ingredients: Ingredients) -> None:
        self._write(self._begun, ingredients)
        self.contents.save()

    def note_built(self, ingredients: Ingredients) -> None:
        """For a dataset that this run has just published."""
        self._note_finished(ingredients)
        self.contents.note_written(self._local_files(read_manifest(self._dataset)))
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

    def catch_up(self) -> None:
        """Note a build that was finished, but whose launcher did not live to say so."""
        if ingredients := self._finished_unnoticed():
            self._note_finished(ingredients)

    def _finished_unnoticed(self) -> Ingredients | None:
        """A cluster's job can publish after its launcher is gone."""
        if begun := _read(self._begun, lambda _: True):
            with suppress(FileNotFoundError):
                manifest = read_bytes(self._dataset / MANIFEST)
                if read_bytes(self._made) == self.note_for_publisher(begun).text(manifest).encode():
                    return begun
        return None

    def _note_finished(self, ingredients: Ingredients) -> None:
        self._write(self._built, ingredients, manifest=self._manifest_digest())
        self._forget_begun()

    def _forget_begun(self) -> None:
        with explaining_writes(self._state):
            delete(self._begun)
            delete(self._made)

    def _manifest_digest(self) -> str | None:
        """Of all of it: two datasets may have the same files, and another rule for their masks."""
        with suppress(OSError):
            return hashlib.sha256(read_bytes(self._dataset / MANIFEST)).hexdigest()
        return None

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

    def _write(self, path: Location, ingredients: Ingredients, **more: str | None) -> None:
        with explaining_writes(self._state):
            make_folder(self._state)
            write_atomically(path, json.dumps({"ingredients": _fields(ingredients), **more}))


def _read(path: Location, holds: Callable[[dict[str, Any]], bool]) -> Ingredients | None:
    """None if the note is missing or damaged, or if `holds` is not true of it."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        if holds(note := json.loads(read_bytes(path))):
            return Ingredients(**note["ingredients"])
    return None
