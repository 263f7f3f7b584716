"""`corpusmill run`: build the sources that changed, and then write the mixture's manifest."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from corpusmill import storage
from corpusmill.building.mixture_tokenizer import copy_tokenizer, refuse_foreign_tokenizer
from corpusmill.building.ownership import is_our_report, locked
from corpusmill.concurrency import Item
from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.mixing import Blend, SourceDataset
from corpusmill.dataset.mixture_manifest import mixture_document
from corpusmill.dataset.names import MANIFEST, RECIPE_STATE, REPORT, STAGING, UNFINISHED
from corpusmill.dataset.stored_tokenizer import vocabulary_files
from corpusmill.errors import CorpusmillError, UsageError, printable
from corpusmill.reuse import reusing
from corpusmill.storage import Location
from corpusmill.task_traits import traits_of
from pipeline.arguments import flag_types
from pipeline.estimating import dry_run
from pipeline.launch import choose_runner, run_builds, translate
from pipeline.mixture_summary import all_copies_rows, print_mixture, print_portions
from pipeline.options import RecipeOptions
from pipeline.recipes.checks import check_alike, check_mixture_folder
from pipeline.recipes.deciding import Decision, decide
from pipeline.recipes.history import known_sources
from pipeline.recipes.recipe import Recipe, read_recipe
from pipeline.runners.runner import Runner
from pipeline.summary import print_rows, print_summary


def run(name: str, options: RecipeOptions, beam_flags: list[str]) -> None:
    started = time.monotonic()
    recipe = read_recipe(name, options, beam_flags)
    first = recipe.sources[0].job
    for flag in flag_types(type(first.task)):
        if first.has_beam_flag(flag):
            raise UsageError(f"--{flag} is a key of the recipe. Put it in {name}.")
    runner = choose_runner(first)
    for source in recipe.sources:
        runner.check(source.job)
    check_mixture_folder(recipe.output)
    with reusing(), nullcontext() if runner.is_dry_run else locked(recipe.output):
        check_alike(recipe.sources)
        jobs = [source.job for source in recipe.sources]
        if tokenizer := max(jobs, key=lambda job: traits_of(job.name).has_replies).task.tokenizer:
            files = {name: text.encode() for name, text in tokenizer.files.items()}
            refuse_foreign_tokenizer(recipe.output, files)
        decisions = decide(recipe, is_dry_run=runner.is_dry_run)
        _tell(recipe, decisions)
        if runner.is_dry_run:
            return _dry_run(recipe, decisions, runner, time.monotonic() - started)
        with _marked_unfinished(recipe.output, decisions):
            _build(decisions, runner)
            blend = _blend(recipe)
            _publish(recipe.output, blend)
    print_mixture(
        blend, f"Built mixture {recipe.output}", recipe.output, time.monotonic() - started
    )
    return None


@contextmanager
def _marked_unfinished(output: Location, decisions: Sequence[Decision]) -> Iterator[None]:
    """Until the mark is gone, no build takes the folder as its input."""
    state = output / RECIPE_STATE
    is_first_run = not storage.exists(state)
    if any(each.build for each in decisions):
        with storage.explaining_writes(state):
            storage.make_folder(state)
            storage.write_atomically(state / UNFINISHED, "")
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if is_first_run and not known_sources(output):
                storage.delete_folder(state)
        raise
    with storage.explaining_writes(state):
        if storage.exists(state / UNFINISHED):
            storage.delete(state / UNFINISHED)


def _tell(recipe: Recipe, decisions: Sequence[Decision]) -> None:
    for each in decisions:
        state = f"to build, since {each.why}" if each.why else "up to date"
        print(printable(f"{each.source.name}: {state}"), flush=True)
    names = {source.name for source in recipe.sources}
    for name, size in sorted(storage.entries(recipe.output).items()):
        folder = recipe.output / name
        if (
            size is None
            and name not in names
            and {MANIFEST, STAGING} & storage.entries(folder).keys()
        ):
            print(printable(f"{name}: not in the recipe, so not mixed. It is kept in {folder}"))


def _build(decisions: Sequence[Decision], runner: Runner) -> None:
    for each in decisions:
        if not each.build:
            each.history.note_up_to_date(each.identity)
    stale = [(each, each.build) for each in decisions if each.build]
    with runner.getting_ready([build.input for _, build in stale]):
        for its_runner, group in _pipelines(stale, runner):
            for each, _ in group:
                each.history.note_begun(each.identity)
            try:
                run_builds(its_runner, [build for _, build in group])
            except BaseException as error:
                for each, _ in () if its_runner.left_running else group:
                    with suppress(OSError, CorpusmillError):
                        each.history.note_failed(each.identity)
                if not isinstance(error, CorpusmillError):
                    raise
                unfinished = [each for each, _ in group if each.history.why_build(each.identity)]
                with unfinished[0].source.blaming() if unfinished else nullcontext():
                    raise
            for each, build in group:
                manifest = read_manifest(build.staging.output)
                each.history.note_built(each.identity, manifest)
                print_summary(manifest, f"Built {each.source.name}", None)


def _pipelines(builds: Sequence[Item], runner: Runner) -> Iterator[tuple[Runner, Sequence[Item]]]:
    """The builds that go into each pipeline, with a runner for it."""
    for first in range(0, len(builds), runner.builds_at_once):
        runner = runner.for_next_pipeline() if first else runner
        yield runner, builds[first : first + runner.builds_at_once]


def _stored(recipe: Recipe, name: str) -> SourceDataset:
    return SourceDataset(name, recipe.output / name, read_manifest(recipe.output / name))


def _blend(recipe: Recipe) -> Blend:
    sources = [_stored(recipe, source.name) for source in recipe.sources]
    mixed = [each for each in sources if not each.manifest.is_all_copies]
    shares = recipe.shares({each.name: each.tokens for each in mixed})
    return Blend.of(mixed, shares, [each for each in sources if each.manifest.is_all_copies])


def _publish(output: Location, blend: Blend) -> None:
    text = json.dumps(mixture_document(blend), indent=1, ensure_ascii=False) + "\n"
    with storage.explaining_writes(output):
        # A chat's has the template, and the token that ends a turn.
        first = max(blend.sources, key=lambda each: traits_of(each.manifest.task).has_replies)
        copy_tokenizer(output, vocabulary_files(first.folder, first.manifest))
    with suppress(FileNotFoundError):
        if storage.read_bytes(output / MANIFEST) == text.encode():
            return
    with storage.explaining_writes(output):
        if is_our_report(output / REPORT):  # it describes the old mixture
            storage.delete(output / REPORT)
        storage.make_folder(output / RECIPE_STATE)
        storage.write_atomically(output / MANIFEST, text, via=output / RECIPE_STATE)


def _dry_run(recipe: Recipe, decisions: Sequence[Decision], runner: Runner, took: float) -> None:
    builds = [each.build for each in decisions if each.build]
    for its_runner, group in _pipelines(builds, runner):
        translate(its_runner, group)
    estimates = iter(dry_run.print_dry_run(builds, took) if builds else ())
    stored = [_stored(recipe, each.source.name) for each in decisions if not each.build]
    all_copies = [each for each in stored if each.manifest.is_all_copies]
    known = {each.name: each.size for each in stored if not each.manifest.is_all_copies}
    sizes = {
        each.source.name: next(estimates) if each.build else known[each.source.name]
        for each in decisions
        if each.build or each.source.name in known
    }
    print(printable(f"Dry run: the mixture would go to {recipe.output}"))
    # A source of which the sample kept nothing has been warned of, and has no epoch to tell.
    if all(size.records for size in sizes.values()):
        shares = recipe.shares({name: size.tokens for name, size in sizes.items()})
        print_portions(sizes, shares, is_text=traits_of(recipe.sources[0].job.name).is_text)
    print_rows(all_copies_rows(all_copies))
