"""Reading a recipe into a job for each source."""

import argparse
import difflib
import glob
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from yaml import Node, ScalarNode, SequenceNode

from corpusmill.dataset.mixing import MAX_SOURCES, check_epoch, shares_of
from corpusmill.dataset.names import source_name_problem
from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.flags import changed_fields, without_none
from corpusmill.reading.files import WILDCARD
from corpusmill.steps.score import is_hub_model
from corpusmill.storage import Location, exists, location, scheme_of
from corpusmill.task_traits import mixable_tasks, traits_of
from corpusmill.tokens.sources import is_hub_name
from pipeline.arguments import COMMA_SEPARATED, flag_types, job_flags, job_from
from pipeline.options import Job, RecipeOptions
from pipeline.recipes.document import Document, Entry, described, is_empty, line_of
from pipeline.recipes.weights import Weights, read_weights, shares_by_source
from pipeline.tasks import TASKS

_REQUIRED = {"task": "gpt", "output": "out/mix", "sources": "{wiki: {input: corpus/}}"}
_FOR_THE_WHOLE = "output", "sources", "weights", "workers"
_FLAG = re.compile(r"--(\w+)")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "one value"}

Keys = Mapping[str, Entry]  # by the flag's name, which is also each entry's key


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
    shared_out_by: Entry  # that of the weights, or else of the sources

    def shares(self, tokens: Mapping[str, int]) -> list[float]:
        """Those of the sources that have something to train on, given each one's `tokens`."""
        if not tokens:
            raise self.shared_out_by.error(
                "every source is all copies of dedup_against, so there is nothing to mix. Add new "
                "input."
            )
        try:
            weights = self.weights
            shares = shares_by_source(weights, tokens) if weights else shares_of([*tokens.values()])
            check_epoch(shares, tokens)
        except UsageError as error:
            raise self.shared_out_by.error(str(error)) from None
        return shares


def read_recipe(name: str, options: RecipeOptions, beam_flags: list[str]) -> Recipe:
    path = location(name, "RECIPE")
    document, folder = Document(path, name), path.parent
    shared = _keys(document.entries(document.root, "a recipe", "task: gpt"))
    task = _task(_required(document, shared, "task"))
    flags = {key: each for key, each in shared.items() if key not in ("task", "sources", "weights")}
    output_entry, block = (_required(document, shared, key) for key in ("output", "sources"))
    entries = _source_entries(block)
    owns = [_own_keys(entry, has_input="input" in shared) for entry in entries]
    tasks = [_task(own["task"]) if "task" in own else task for own in owns]
    values = _values(_for_task(flags, task, tasks), task, folder)
    try:
        output = location(_from_folder(folder, "output", values["output"]), "output").resolve()
    except UsageError as error:
        raise output_entry.error(str(error)) from None

    sources = []
    for entry, own, its_task in zip(entries, owns, tasks, strict=True):
        if its_task != task:
            merged = _values(_for_task(flags, its_task, [task, *tasks]), its_task, folder)
        else:
            merged = values
        its_flags = {key: each for key, each in own.items() if key != "task"}
        merged = merged | _values(its_flags, its_task, folder) | changed_fields(options)
        given = {key: value for key, value in merged.items() if value is not None}
        keys = {**shared, **own}
        if "input" not in given:
            raise entry.error(f"{entry.key} has no input. Add `input: PATH` to it.")
        arguments = argparse.Namespace(**given, job=(its_task, TASKS[its_task]), given=given.keys())
        arguments.output = str(output / entry.key)
        arguments.text_field = given.get("text_field", TASKS[its_task].default_text_field)
        with _blaming(document, entry.key, entry.line, keys):
            job = job_from(arguments, beam_flags)
        sources.append(RecipeSource(entry.key, job, entry.line, keys, document))

    if "weights" not in shared or is_empty(shared["weights"].value):
        return Recipe(folder, output, sources, None, block)
    if traits_of(task).is_text:
        raise shared["weights"].error("no loader reads text. Remove weights.")
    weights = read_weights(shared["weights"], [each.name for each in sources])
    return Recipe(folder, output, sources, weights, shared["weights"])


def _for_task(shared: Keys, task: str, others: Sequence[str]) -> Keys:
    """Without the keys that only the recipe's other tasks have."""
    foreign = {name for each in {*others} for name in flag_types(TASKS[each])}
    foreign -= flag_types(TASKS[task]).keys()
    return {key: each for key, each in shared.items() if key not in foreign}


def _keys(entries: Sequence[Entry]) -> Keys:
    keys: dict[str, Entry] = {}
    for entry in entries:
        if (name := _flag_name(entry.key)) in keys:
            raise entry.error(f"{name} is on line {keys[name].line} too. Keep one.")
        keys[name] = entry._replace(key=name)
    return keys


def _flag_name(key: str) -> str:
    """
    >>> _flag_name("--Sequence-Length")
    'sequence_length'
    """
    return re.sub("[- ]", "_", key.strip().lower().removeprefix("--"))


def _required(document: Document, shared: Keys, key: str) -> Entry:
    if key not in shared or is_empty(shared[key].value):
        raise document.error(
            1, f"the recipe has no {key}. Add it, as in `{key}: {_REQUIRED[key]}`."
        )
    return shared[key]


def _task(entry: Entry) -> str:
    task: str = _value(entry, str).lower()
    if task not in mixable_tasks():
        is_known = task in TASKS
        remedy = f"`corpusmill build {task}` takes all the files at once" if is_known else "Mend it"
        tasks = ", ".join(mixable_tasks())
        raise entry.error(f"task must be one of {tasks}, got {task!r:.60}. {remedy}.")
    return task


def _source_entries(block: Entry) -> list[Entry]:
    entries = block.document.entries(block.value, "sources", f"sources: {_REQUIRED['sources']}")
    if not 0 < len(entries) <= MAX_SOURCES:
        raise block.error(
            f"a recipe has from 1 to {MAX_SOURCES:,} sources, got {len(entries):,}. One source's "
            "input may be many folders."
        )
    seen: dict[str, Entry] = {}
    for entry in entries:
        if problem := source_name_problem(entry.key):
            raise entry.error(
                f"the name {entry.key!r:.70} {problem}. Use up to 60 letters, digits, - and _, and "
                "put the path under input."
            )
        # Some file systems would take both for one folder.
        first = seen.setdefault(unicodedata.normalize("NFC", entry.key.casefold()), entry)
        if first is not entry:
            raise entry.error(f"the name {entry.key} is on line {first.line} too. Rename one.")
    return entries


def _own_keys(source: Entry, *, has_input: bool) -> Keys:
    if has_input and is_empty(source.value):
        return {}
    example = f"{source.key}: {{input: corpus/}}"
    own = _keys(source.document.entries(source.value, f"the source {source.key}", example))
    for name, entry in own.items():
        if name == "weight":
            raise entry.error(
                f"move this to the top level, as in `weights: {{{source.key}: 0.7}}`."
            )
        if name in _FOR_THE_WHOLE:
            raise entry.error(f"{name} is for the whole recipe. Move it to the top level.")
    return own


def _values(keys: Keys, task: str, folder: Location) -> dict[str, Any]:
    """Each flag's value, with its paths as the recipe in that folder means them."""
    types, values = flag_types(TASKS[task]), {}
    paths = {f.name: f.metadata for _, f in job_flags(TASKS[task]) if f.metadata["is_path"]}
    for flag, entry in keys.items():
        if flag == "verbose":  # which must be known before the recipe is read
            raise entry.error("pass --verbose on the command line instead.")
        if flag not in types:
            raise entry.error(_unknown_key(flag, task))
        value = values[flag] = _value(entry, types[flag])
        if value is not None and flag in paths:
            names = value if isinstance(value, list) else [value]
            if not all(names):
                raise entry.error(f"{flag} has an empty path. Write it out.")
            found = [_with_path_from(folder, flag, name, paths[flag]) for name in names]
            values[flag] = found if isinstance(value, list) else found[0]
    return values


def _unknown_key(name: str, task: str) -> str:
    if owners := [other for other, kind in TASKS.items() if name in flag_types(kind)]:
        return f"{name} is for {', '.join(owners)}, and the task is {task}. Remove it."
    known = {*flag_types(TASKS[task]), *_FOR_THE_WHOLE, "task"} - {"verbose"}
    if close := difflib.get_close_matches(name, known, n=1, cutoff=0.7):
        return f"unknown key {name!r:.60}. Did you mean {close[0]}?"
    return (
        f"unknown key {name!r:.60}. The keys are the flags of `corpusmill build {task} --help`. "
        "Beam's flags and --dry_run go on the command line."
    )


def _value(entry: Entry, annotation: Any) -> Any:
    """None for an empty value, which leaves the flag at its default."""
    node, kind = entry.value, without_none(annotation)
    if is_empty(node):
        return None
    is_list = get_origin(kind) is list
    if not (is_list or entry.key in COMMA_SEPARATED):
        return _scalar(entry, node, kind, is_optional=kind is not annotation)
    items = node.value if isinstance(node, SequenceNode) else [node]
    texts = [_scalar(entry, item, str) for item in items]
    return (texts if is_list else ",".join(texts)) or None


def _scalar(entry: Entry, node: Node, kind: Any, is_optional: bool = False) -> Any:
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    if isinstance(node, ScalarNode) and not is_empty(node):
        word = node.value.strip().lower()
        with suppress(ValueError, KeyError):
            if word in choices:
                return word
            if choices and is_optional and word in ("none", "false", "no", "off"):
                return None
            if kind is bool:
                return _TRUTHS[word]
            if kind is str or (kind in (int, float) and math.isfinite(float(word))):
                return kind(node.value)
    wanted = f"one of {', '.join(choices)}" if choices else _KINDS[kind]
    raise entry.document.error(
        line_of(node), f"{entry.key} must be {wanted}, got {described(node)}. Change the value."
    )


def _with_path_from(folder: Location, flag: str, value: str, about: Mapping[str, Any]) -> str:
    """The path may be only part of the value, as in --score FIELD=MODEL:LABEL."""
    if not (parts := re.fullmatch(about["path_pattern"], value, re.DOTALL)):
        return value
    path = _from_folder(folder, flag, parts[1], takes_globs=about["takes_globs"])
    return value[: parts.start(1)] + path + value[parts.end(1) :]


def _from_folder(folder: Location, flag: str, name: str, *, takes_globs: bool = False) -> str:
    """A path as the recipe in that folder means it."""
    if scheme_of(name) or name.startswith(("/", "~")):
        return name
    path = folder / name
    may_be_on_hub = {"vocab": is_hub_name, "score": is_hub_model}.get(flag)
    if may_be_on_hub and may_be_on_hub(name) and not exists(path):
        return name
    is_pattern = takes_globs and WILDCARD.search(name)
    if is_pattern and isinstance(folder, Path) and not exists(path):
        return f"{glob.escape(str(folder))}/{name}"
    return str(path)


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
