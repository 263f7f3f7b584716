"""Parsing the command line. This imports nothing heavy, so that --help answers at once."""

import argparse
import difflib
from collections.abc import Collection, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from itertools import chain
from typing import Any, Literal, NoReturn, get_args, get_origin

import corpusmill
from corpusmill.errors import UsageError
from corpusmill.flags import flags_of, hints, without_none
from corpusmill.reading.options import InputOptions
from corpusmill.shards import spec_of
from corpusmill.shards.options import ExportOptions, OutputOptions
from corpusmill.steps.curating import Curating
from pipeline.options import InspectOptions, Job, RecipeOptions, ReportOptions, RunOptions
from pipeline.tasks import TASKS
from pipeline.tasks.task import Task
from pipeline.tasks.windows import CountVocab

_ADD_UP = "text_field", "columns", "keep_fields", "language"
COMMA_SEPARATED = *_ADD_UP, "mask_split"  # lists, in one string
_GROUPS: dict[str, Any] = {"reading": InputOptions, "writing": OutputOptions, "run": RunOptions}
_NOT_FOR_VOCAB = (
    *("seed", "shard_size_mb", "num_shards", "compression", "shuffle", "output_format"),
    *(each.name for _, each in flags_of(Curating)),
)
# --help begins with --output, and the first nine of these that the task has.
_MOST_NEEDED = (
    *("input", "train", "valid", "test", "vocab", "text_field", "label_field", "sequence_length"),
    *("token", "max_size", "keep_fields", "output_format", "validation_fraction", "dedup"),
    *("normalize", "overwrite", "workers", "encoding", "min_freq", "format"),
)
_DATASET_COMMANDS: dict[str, tuple[str, Any]] = {
    "export": ("write a dataset or mixture out as its loader gives it", ExportOptions),
    "inspect": ("print a dataset's summary and some of its records", InspectOptions),
    "report": ("write an HTML page about a dataset", ReportOptions),
    "verify": ("check every shard against the manifest", None),
}
_PASSED_ON = (
    "--dry_run writes nothing: it checks all this, and estimates the tokens, records, disk and "
    "time from a sample. Beam's own flags, such as --runner, pass through."
)


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, and reports a mistake in one line."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


class _AddUp(argparse.Action):
    """Given twice, a flag with commas has the names of both."""

    def __call__(self, _: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        earlier = vars(namespace).setdefault("added_up", {}).setdefault(self.dest, [])
        earlier += [values] * (values not in earlier)
        setattr(namespace, self.dest, ",".join(earlier))


def parse_arguments(argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Our arguments, and those left over for Beam."""
    parser = Parser(prog="corpusmill", description="Raw text to training-ready datasets.")
    parser.add_argument("--version", action="version", version=corpusmill.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="build a dataset")
    tasks = build.add_subparsers(dest="task", required=True)
    for name, task in TASKS.items():
        _add_job(tasks, name, task, output=("DIR", "folder or URL to write to"))
    summary = "build each source of a recipe, and mix them"
    run = commands.add_parser("run", help=summary, description=summary, epilog=_PASSED_ON)
    run.add_argument("recipe", metavar="RECIPE.yaml")
    _add_flags(run, RecipeOptions)
    _add_job(commands, "vocab", CountVocab, ("FILE", "such as vocab.json"), _NOT_FOR_VOCAB)
    for name, (summary, group) in _DATASET_COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("dataset", metavar="DIR")
        _add_flags(command, group)

    arguments, rest = parser.parse_known_args(_with_recipe_first(argv))
    if rest and arguments.command in _DATASET_COMMANDS:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.given = {each[2:].partition("=")[0] for each in argv if each.startswith("--")}
    return arguments, rest


def _with_recipe_first(argv: Sequence[str]) -> Sequence[str]:
    """argparse does not know Beam's flags, so it would take the first one's value for the recipe.

    >>> _with_recipe_first(["run", "--runner", "DirectRunner", "mix.yaml", "--dry_run"])
    ['run', 'mix.yaml', '--runner', 'DirectRunner', '--dry_run']
    """
    switches = ["--dry_run", *(f"--{f.name}" for f in fields(RecipeOptions) if f.default is False)]

    def likelihood(at: int) -> tuple[bool, ...]:
        before = argv[at - 1]
        is_no_value = "=" in before or not before.startswith("-") or before in switches
        return is_no_value, argv[at].lower().endswith((".yaml", ".yml", ".json"))

    places = [at for at, word in enumerate(argv) if at and not word.startswith("-")]
    if not places or argv[0] != "run" or not any(likelihood(at := max(places, key=likelihood))):
        return argv
    return [argv[0], argv[at], *argv[1:at], *argv[at + 1 :]]


def options_from(arguments: argparse.Namespace, group: Any) -> Any:
    """A dataclass of flags, with the groups that it holds, filled from the command line."""
    values = {}
    for each in fields(group):
        if is_dataclass(each.default_factory):
            values[each.name] = options_from(arguments, each.default_factory)
        elif each.name in arguments:
            values[each.name] = getattr(arguments, each.name)
    return group(**values)


def job_from(arguments: argparse.Namespace, beam_flags: list[str]) -> Job:
    name, task = arguments.job
    groups = {title: options_from(arguments, group) for title, group in _GROUPS.items()}
    output_format = groups["writing"].output_format
    if output_format and output_format not in task.output_formats:
        raise UsageError(
            f"{spec_of(output_format).limit}, so {name} cannot write it. Choose "
            f"--output_format {' or '.join(task.output_formats)}."
        )
    task = options_from(arguments, task)
    task.check_given(arguments.given)
    return Job(name=name, task=task, output=arguments.output, beam_flags=beam_flags, **groups)


def unknown_flag(argument: str) -> UsageError:
    name = argument.partition("=")[0]
    own = {task: {f"--{f.name}" for _, f in flags_of(kind)} for task, kind in TASKS.items()}
    if owners := [task for task in own if name in own[task]]:
        return UsageError(f"{name} is for {', '.join(owners)} only. Leave it out.")
    known = {f"--{f.name}" for kind in TASKS.values() for _, f in job_flags(kind)}
    if name in known:
        return UsageError(f"{name} is for corpusmill build only. Leave it out.")
    close = difflib.get_close_matches(name, known, n=1)
    advice = f"Did you mean {close[0]}?" if close else "See corpusmill build TASK --help."
    return UsageError(f"neither corpusmill nor Beam knows {name}. {advice}")


def job_flags(task: type[Task]) -> list[tuple[Any, Field[Any]]]:
    """Each flag that `corpusmill build` takes for the task, with the group that declares it."""
    return [pair for group in (task, *_GROUPS.values()) for pair in flags_of(group)]


def flag_types(task: type[Task]) -> dict[str, Any]:
    """The annotation of each flag that `corpusmill build` takes for the task."""
    found = job_flags(task)
    return {"output": str} | {each.name: hints(holder)[each.name] for holder, each in found}


def _add_job(
    commands: Any, name: str, task: type[Task], output: tuple[str, str], skip: Collection[str] = ()
) -> None:
    flags = {each.name: (holder, each) for holder, each in job_flags(task) if each.name not in skip}
    required = "".join(f"--{n} PATH... " for n, (_, f) in flags.items() if f.default is MISSING)
    usage = f"%(prog)s {required}--output {output[0]} [flags]"
    parser = commands.add_parser(
        name, help=task.__doc__, description=task.__doc__, usage=usage, epilog=_PASSED_ON
    )
    parser.set_defaults(job=(name, task))
    sections = {"most needed": [each for each in _MOST_NEEDED if each in flags][:9]}
    for title, group in {"curating": Curating, **_GROUPS, name: task}.items():
        placed = {*chain(*sections.values()), *skip}
        sections[title] = [each.name for _, each in flags_of(group) if each.name not in placed]
    for title in "most needed", name, "curating", *_GROUPS:
        section = parser.add_argument_group(title)
        for holder, each in map(flags.__getitem__, sections[title]):
            default = task.default_text_field if each.name == "text_field" else each.default
            _add_flag(section, each, hints(holder)[each.name], default)
            if default is MISSING:  # the input
                section.add_argument("--output", required=True, metavar=output[0], help=output[1])


def _add_flags(parser: Any, group: Any) -> None:
    for holder, each in flags_of(group) if group else ():
        _add_flag(parser, each, hints(holder)[each.name], each.default)


def _add_flag(section: Any, field: Field[Any], annotation: Any, default: Any) -> None:
    name, help = field.name, field.metadata["help"]
    kind = without_none(annotation)
    if kind is bool:
        section.add_argument(f"--{name}", action="store_true", default=default, help=help)
        if kind is not annotation:
            section.add_argument(f"--no_{name}", action="store_false", dest=name, default=default)
        return
    options: dict[str, Any] = {"required": True} if default is MISSING else {"default": default}
    help += "" if default in (None, MISSING) else f" (default: {default})"
    if get_origin(kind) is Literal:
        options["choices"] = get_args(kind)
    elif get_origin(kind) is list:
        is_all_path = field.metadata["is_path"] and field.metadata["path_pattern"] == "(.*)"
        metavar = "PATH" if is_all_path else "TEXT"
        options |= {"nargs": "+", "action": "extend", "metavar": metavar}
    elif name in _ADD_UP:
        options["action"] = _AddUp
    else:
        options |= {"type": kind, "metavar": {int: "N", float: "X"}.get(kind)}
    section.add_argument(f"--{name}", help=help, **options)
