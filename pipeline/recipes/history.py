"""What each source was built from, which tells the next run whether to build it again.

It has the input's modification times, so it is kept apart from the datasets, whose bytes must be
the same on any machine.

OUTPUT/.corpusmill-recipe/
    NAME.built    the ingredients of the dataset in OUTPUT/NAME, and its digest
    NAME.begun    those of a build that was started, and the manifest that was there before it
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.names import MANIFEST, RECIPE_STATE, STAGING
from corpusmill.errors import DatasetError
from corpusmill.storage import (
    Location,
    delete,
    exists,
    explaining_writes,
    make_folder,
    read_bytes,
    statuses,
    write_atomically,
)

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Ingredients:
    """All that a user can change about a source."""

    input: Mapping[str, str]  # each file's size and revision
    flags: Mapping[str, Any]  # those that are not at their default, and that name no file
    tokenizer: Mapping[str, Any]
    files: Mapping[str, str]  # by flag: a digest of what its files hold
    above: Mapping[str, str]  # the `digest` of each source that it de-duplicates against

    @property
    def digest(self) -> str:
        text = json.dumps([vars(self), [*self.above]], sort_keys=True)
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


class History:
    """That of one source."""

    def __init__(self, output: Location, name: str) -> None:
        self._state, self._dataset = output / RECIPE_STATE, output / name
        self._built, self._begun = self._state / f"{name}.built", self._state / f"{name}.begun"

    def is_known(self) -> bool:
        """Whether a recipe has built in that folder."""
        return exists(self._built) or exists(self._begun)

    def why_build(self, wanted: Ingredients) -> str | None:
        """None if the dataset that is there will do."""
        found = statuses(self._dataset)
        if MANIFEST not in found:
            if STAGING in found:
                return "its build is unfinished"
            return "its dataset is gone" if exists(self._built) else "it is new"
        try:
            manifest = read_manifest(self._dataset)
        except DatasetError:
            return "its manifest is damaged"
        for file in manifest.all_files:
            if not (status := found.get(file.name)) or status.size != file.bytes:
                return f"its {file.name} is missing or cut short"
        built = self._finished_unnoticed()
        built = built or _read(self._built, lambda note: note["digest"] == manifest.digest)
        if built is None:
            return "nothing says what the dataset there was built from"
        return ", and ".join(wanted.changes_since(built)) or None

    def note_begun(self, ingredients: Ingredients) -> None:
        self._write(self._begun, ingredients, replaces=self._revision())

    def note_built(self, ingredients: Ingredients) -> None:
        self._write(self._built, ingredients, digest=read_manifest(self._dataset).digest)
        delete(self._begun)

    def catch_up(self) -> None:
        """Note a build that was finished, but whose launcher did not live to say so."""
        with suppress(DatasetError):
            if ingredients := self._finished_unnoticed():
                self.note_built(ingredients)

    def _finished_unnoticed(self) -> Ingredients | None:
        """A cluster's job can publish after its launcher is gone."""
        return _read(self._begun, lambda note: self._revision() not in (None, note["replaces"]))

    def _revision(self) -> str | None:
        status = statuses(self._dataset).get(MANIFEST)
        return status.revision if status else None

    def _write(self, path: Location, ingredients: Ingredients, **more: str | None) -> None:
        with explaining_writes(self._state):
            make_folder(self._state)
            write_atomically(path, json.dumps({"ingredients": vars(ingredients), **more}))


def _read(path: Location, holds: Callable[[dict[str, Any]], bool]) -> Ingredients | None:
    """None if the note is missing or damaged, or if `holds` is not true of it."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        if holds(note := json.loads(read_bytes(path))):
            return Ingredients(**note["ingredients"])
    return None
