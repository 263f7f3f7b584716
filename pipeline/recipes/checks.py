"""What is checked of all a recipe's sources before any is built."""

from collections.abc import Iterable, Sequence, Set

from corpusmill.building.ownership import own_output
from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.mixing import first_difference
from corpusmill.dataset.mixture_manifest import is_mixture
from corpusmill.dataset.names import MANIFEST, RECIPE_STATE, REPORT, VOCABULARIES
from corpusmill.errors import DatasetError, UsageError
from corpusmill.reading.input_file import OwnOutput
from corpusmill.reading.input_plan import InputPlan
from corpusmill.settings import Settings
from corpusmill.steps.vocabulary import Tokenizing
from corpusmill.storage import Location, entries, location, reason
from pipeline.recipes.recipe import Recipe, RecipeSource

_OWN_FILES = MANIFEST, RECIPE_STATE, REPORT, *VOCABULARIES
_TOKENIZER_FLAGS = "vocab", "lower_case", "eos_token", "bos_token", "pad_token", "compat"


def check_mixture_folder(output: Location) -> None:
    try:
        found = entries(output)
    except OSError as error:
        raise UsageError(f"{output}: {reason(error)}. Check output, and access to it.") from None
    if MANIFEST not in found or is_mixture(output):
        return
    try:
        read_manifest(output)
    except DatasetError:
        if RECIPE_STATE in found:  # then it is our own, and damaged
            return
        raise
    raise UsageError(f"{output} holds one dataset, and a recipe needs a folder of its own.")


def check_alike(sources: Sequence[RecipeSource]) -> None:
    """Loads each one's tokenizer, and refuses sources whose records could not be mixed."""
    first = sources[0]
    for source in sources:
        with source.blaming():
            steps, settings = source.job.task.steps, _expected(source)
        if sources[1:] and any(isinstance(each, Tokenizing) and each.is_counted for each in steps):
            raise source.document.error(
                source.line,
                f"{source.name} has no vocab, so it would count one that fits no other source. "
                "Add `vocab: NAME` at the top level.",
            )
        if found := first_difference(_expected(first), settings):
            flag, values = found
            if flag in ("tokenizer", "special tokens"):
                raise _differing(first, source, "tokenizer", _TOKENIZER_FLAGS)
            raise _differing(first, source, f"{flag} ({values})", [flag])


def _expected(source: RecipeSource) -> Settings:
    return source.job.task.expected.noting(task=source.job.name)


def _differing(
    first: RecipeSource, other: RecipeSource, what: str, flags: Sequence[str]
) -> UsageError:
    """The line is that of a key which only one of them has."""
    own = [
        one.keys[flag].line
        for one, another in ((other, first), (first, other))
        for flag in flags
        if flag in one.keys and one.keys[flag] is not another.keys.get(flag)
    ]
    return other.document.error(
        max(own, default=other.line),
        f"{first.name} and {other.name} differ in {what}, so their records cannot be mixed. Set it "
        "once, at the top level.",
    )


def planned(recipe: Recipe, source: RecipeSource, built_here: Set[str]) -> InputPlan:
    """No source reads what the recipe writes. `built_here` are its sources, past and present.

    Other files in the mixture's folder are read only by an input that is named within that.
    """
    job, output = source.job, f"{str(recipe.output).rstrip('/')}/"

    def refuse_other_sources(paths: Iterable[str]) -> None:
        for path in paths:
            name = path.removeprefix(output).partition("/")[0]
            if path.startswith(output) and name != source.name and name in built_here:
                raise UsageError(f"its input is where {name} is built. Move one of them.")

    with source.blaming("input"):
        inputs = [str(location(name).resolve()) for name in job.task.inputs]
        refuse_other_sources(inputs)
        if not _has_any(job.output, inputs):
            own = OwnOutput(recipe.output, lambda name: name in built_here or name in _OWN_FILES)
            return job.task.plan_input(job.reading, job.writing, own)
        own = own_output(location(job.output), job.output_format)
        plan = job.task.plan_input(job.reading, job.writing, own)
        refuse_other_sources(str(location(file.path).resolve()) for file in plan.files)
        return plan


def _has_any(folder: str, paths: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for path in paths)
