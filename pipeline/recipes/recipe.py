"""Reading a recipe into a job for each source."""

import argparse
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from corpusmill.dataset.mixing import MAX_SOURCES, check_epoch, shares_of
from corpusmill.dataset.names import source_name_problem
from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.flags import changed_fields
from corpusmill.storage import Location, location
from corpusmill.task_traits import mixable_tasks, traits_of
from pipeline.arguments import flag_types, job_flags, job_from
from pipeline.options import Job, RecipeOptions
from pipeline.recipes.document import Document, Entry, is_empty
from pipeline.recipes.values import flag_name, flag_value, from_folder, unknown_key
from pipeline.recipes.weights import Weights, read_weights
from pipeline.tasks import TASKS

_REQUIRED = {"task": "gpt", "output": "out/mix", "sources": "{wiki: {input: corpus/}}"}
_FOR_THE_WHOLE = *_REQUIRED, "weights", "workers"
_FLAG = re.compile(r"--(\w+)")

Keys = Mapping[str, Entry]  # by the flag's name


@dataclass(frozen=True)
class RecipeSource:
    name: str
    job: Job
    line: int
    keys: Keys  # its own, over the shared ones
    document: Document

    def blaming(self, *flags: str) -> AbstractContextManager[None]:
        return _blaming(self.document, self.name, self.line, self.keys, flags)


@dataclass(frozen=True)
class Recipe:
    folder: Location  # the file's, to which its paths are relative
    output: Location
    sources: Sequence[RecipeSource]
    weights: Weights | None
    line: int  # of the weights, or else of the sources

    def shares(self, tokens: Mapping[str, int]) -> list[float]:
        """Those of the sources that have something to train on, given each one's `tokens`."""
        try:
            if not tokens:
                raise UsageError(
                    "every source is all copies of dedup_against, so there is nothing to mix. Add "
                    "new input."
                )
            shares = (
                self.weights.by_source(tokens) if self.weights else shares_of([*tokens.values()])
            )
            check_epoch(shares, tokens)
        except UsageError as error:
            raise self.sources[0].document.error(self.line, str(error)) from None
        return shares


def read_recipe(name: str, options: RecipeOptions, beam_flags: list[str]) -> Recipe:
    path = location(name, "RECIPE")
    document, folder = Document(path, name), path.parent
    shared = _keys(document, document.entries(document.root, "a recipe", "task: gpt"))
    task = _task(document, shared)
    flags = _Flags(document, folder, task)
    values = flags.values(
        {n: e for n, e in shared.items() if n not in ("task", "sources", "weights")}
    )
    for key, example in _REQUIRED.items():
        if key not in shared or is_empty(shared[key].value):
            raise document.error(1, f"the recipe has no {key}. Add it, as in `{key}: {example}`.")
    try:
        output = location(from_folder(folder, "output", values["output"]), "output").resolve()
    except UsageError as error:
        raise document.error(shared["output"].line, str(error)) from None

    sources = []
    for entry in _source_entries(document, shared["sources"]):
        own = _own_keys(document, entry, has_input="input" in shared)
        merged = values | flags.values(own) | changed_fields(options)
        given = {key: value for key, value in merged.items() if value is not None}
        keys = {**shared, **own}
        if "input" not in given:
            raise document.error(entry.line, f"{entry.key} has no input. Add `input: PATH` to it.")
        arguments = argparse.Namespace(**given, job=(task, TASKS[task]), given=given.keys())
        arguments.output = str(output / entry.key)
        with _blaming(document, entry.key, entry.line, keys):
            job = job_from(arguments, beam_flags)
        sources.append(RecipeSource(entry.key, job, entry.line, keys, document))

    weights = None
    if "weights" in shared and not is_empty(shared["weights"].value):
        if traits_of(task).is_text:
            raise document.error(shared["weights"].line, "no loader reads text. Remove weights.")
        weights = read_weights(document, shared["weights"], [each.name for each in sources])
    return Recipe(
        folder, output, sources, weights, shared["weights" if weights else "sources"].line
    )


class _Flags:
    """Those of one task."""

    def __init__(self, document: Document, folder: Location, task: str) -> None:
        self._document, self._folder, self._task = document, folder, task
        self._types = flag_types(TASKS[task])
        flags = {each.name: each.metadata for _, each in job_flags(TASKS[task])}
        self._paths = {name: each["takes_globs"] for name, each in flags.items() if each["is_path"]}
        del self._types["verbose"]  # which must be known before the recipe is read

    def values(self, keys: Keys) -> dict[str, Any]:
        return {name: self._value(name, entry) for name, entry in keys.items()}

    def _value(self, name: str, entry: Entry) -> Any:
        if name == "verbose":
            raise self._document.error(entry.line, "pass --verbose on the command line instead.")
        if name not in self._types:
            known = [*self._types, *_FOR_THE_WHOLE]
            raise self._document.error(entry.line, unknown_key(name, self._task, known))
        value = flag_value(self._document, entry, self._types[name])
        if value is None or name not in self._paths:
            return value
        names = value if isinstance(value, list) else [value]
        if not all(names):
            raise self._document.error(entry.line, f"{name} has an empty path. Write it out.")
        paths = [
            from_folder(self._folder, name, each, takes_globs=self._paths[name]) for each in names
        ]
        return paths if isinstance(value, list) else paths[0]


def _keys(document: Document, entries: Sequence[Entry]) -> Keys:
    keys: dict[str, Entry] = {}
    for entry in entries:
        name = flag_name(entry.key)
        if (first := keys.setdefault(name, entry)) is not entry:
            raise document.error(entry.line, f"{name} is on line {first.line} too. Keep one.")
    return keys


def _task(document: Document, shared: Keys) -> str:
    if "task" not in shared or is_empty(shared["task"].value):
        raise document.error(1, "the recipe has no task. Add it, as in `task: gpt`.")
    entry = shared["task"]
    task: str = flag_value(document, entry, str).lower()
    if task not in mixable_tasks():
        is_known = task in TASKS
        remedy = f"`corpusmill build {task}` takes all the files at once" if is_known else "Mend it"
        tasks = ", ".join(mixable_tasks())
        raise document.error(
            entry.line, f"task must be one of {tasks}, got {task!r:.60}. {remedy}."
        )
    return task


def _source_entries(document: Document, block: Entry) -> list[Entry]:
    entries = document.entries(block.value, "sources", f"sources: {_REQUIRED['sources']}")
    if not 0 < len(entries) <= MAX_SOURCES:
        raise document.error(
            block.line,
            f"a recipe has from 1 to {MAX_SOURCES:,} sources, got {len(entries):,}. One source's "
            "input may be many folders.",
        )
    seen: dict[str, Entry] = {}
    for entry in entries:
        if problem := source_name_problem(entry.key):
            raise document.error(
                entry.line,
                f"the name {entry.key!r:.70} {problem}. Use up to 60 letters, digits, - and _, and "
                "put the path under input.",
            )
        # Some file systems would take both for one folder.
        first = seen.setdefault(unicodedata.normalize("NFC", entry.key.casefold()), entry)
        if first is not entry:
            raise document.error(
                entry.line, f"the name {entry.key} is on line {first.line} too. Rename one."
            )
    return entries


def _own_keys(document: Document, source: Entry, *, has_input: bool) -> Keys:
    if has_input and is_empty(source.value):
        return {}
    example = f"{source.key}: {{input: corpus/}}"
    own = _keys(document, document.entries(source.value, f"the source {source.key}", example))
    for name, entry in own.items():
        if name == "weight":
            raise document.error(
                entry.line, f"move this to the top level, as in `weights: {{{source.key}: 0.7}}`."
            )
        if name in _FOR_THE_WHOLE:
            raise document.error(
                entry.line, f"{name} is for the whole recipe. Move it to the top level."
            )
    return own


@contextmanager
def _blaming(
    document: Document, name: str, line: int, keys: Keys, flags: Sequence[str] = ()
) -> Iterator[None]:
    """Say which source an error is of, with the line of the flag that it names."""
    try:
        yield
    except CorpusmillError as error:
        named = [keys[each].line for each in (*_FLAG.findall(str(error)), *flags) if each in keys]
        raise type(error)(str(document.error([*named, line][0], f"{name}: {error}"))) from error
