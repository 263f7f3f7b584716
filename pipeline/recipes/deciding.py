"""Which of a recipe's sources must be built, and why."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from corpusmill.curating.options import EarlierDataset
from corpusmill.curating.signatures import VERSION
from corpusmill.dataset.mixture_manifest import listed_sources
from corpusmill.dataset.stored_signatures import REWRITING
from corpusmill.errors import DatasetError, warn
from corpusmill.flags import flags_of
from corpusmill.reading.input_plan import InputPlan
from corpusmill.versions import __version__
from pipeline.launch import check_way_is_free, checked_build
from pipeline.options import Build, Job
from pipeline.recipes.checks import planned, tokenizer_of
from pipeline.recipes.history import History, Ingredients, known_sources
from pipeline.recipes.recipe import Recipe, RecipeSource

_CHANGE_NO_DATA = "max_rejected", "overwrite"


@dataclass(frozen=True)
class Decision:
    source: RecipeSource
    ingredients: Ingredients
    history: History
    why: str | None = None  # it must be built
    build: Build | None = None


def decide(recipe: Recipe, *, is_dry_run: bool = False) -> list[Decision]:
    """It changes nothing, and refuses a source that could be seen to fail."""
    listed: set[str] = set()
    with suppress(DatasetError):
        listed = {entry["name"] for entry in listed_sources(recipe.output)}
    built_here = {*listed, *known_sources(recipe.output), *(each.name for each in recipe.sources)}
    compared = _compared(recipe.sources)
    decisions: list[Decision] = []
    datasets: dict[str, EarlierDataset] = {}
    for source in recipe.sources:
        plan, history = planned(recipe, source, built_here), History(recipe.output, source.name)
        above = [datasets[name] for name in compared[source.name]]
        with source.blaming("input"):
            files = _input_digests(recipe, plan, history, is_dry_run=is_dry_run)
        ingredients = _ingredients(source, files, above)
        decision = Decision(source, ingredients, history)
        if why := history.why_build(ingredients):
            is_ours = source.name in listed or history.is_known()
            with source.blaming():
                build = checked_build(_job(source.job, above, is_ours=is_ours), plan)
                check_way_is_free(build)
            staging = replace(build.staging, source_note=history.note_for_publisher(ingredients))
            decision = replace(decision, why=why, build=replace(build, staging=staging))
        decisions.append(decision)
        datasets[source.name] = EarlierDataset(
            source.name, source.job.output, ingredients.digest, True
        )
    return decisions


def _compared(sources: Sequence[RecipeSource]) -> dict[str, list[str]]:
    """The sources that each de-duplicates against. It warns once of each kind of gap."""
    curating = {each.name: _curating(each.job) for each in sources}
    policies = {name: each.dedup_policy for name, each in curating.items() if each.dedup}
    compared: dict[str, list[str]] = {}
    gaps: dict[str, dict[str, list[str]]] = {flag: {} for flag in ("dedup", *REWRITING)}
    for name, own in curating.items():
        above = [*compared] if own.dedup else []
        fits = {each: each in policies and policies[each].fits(policies[name]) for each in above}
        compared[name] = [each for each in above if fits[each]]
        gaps["dedup"][name] = [each for each in above if not fits[each]]
        for flag in REWRITING:
            ours = getattr(own.cleaning, flag)
            others = (n for n in compared[name] if getattr(curating[n].cleaning, flag) != ours)
            gaps[flag][name] = [*others]
    for flag, others_of in gaps.items():
        if names := [name for name, others in others_of.items() if others]:
            _warn_of_gap(flag, names, ", ".join(others_of[names[0]]))
    return compared


def _warn_of_gap(flag: str, names: Sequence[str], others: str) -> None:
    gap = (
        f"is not de-duplicated against {others:.200}, which has no dedup or another kind."
        if flag == "dedup"
        else f"differs in --{flag} from {others:.200}, so a copy is missed where that flag "
        "rewrites only one side."
    )
    more = f" The like goes for {', '.join(names[1:]):.200}." if names[1:] else ""
    warn(f"{names[0]} {gap}{more} Set {flag} once, at the top level, to compare them all.")


def _input_digests(
    recipe: Recipe, plan: InputPlan, history: History, *, is_dry_run: bool
) -> dict[str, str]:
    """Paths are from the recipe's folder, so that moving it changes nothing."""
    files = {file.path.removeprefix(f"{recipe.folder}/"): file for file in plan.files}
    to_read = files
    if is_dry_run:  # which notes nothing, so it reads no file that its size shows to be another
        old = built.input if (built := history.built_from()) else {}
        to_read = {n: f for n, f in files.items() if old.get(n, "").startswith(f"{f.size} ")}
    digests = dict(zip(to_read, history.contents.digests([*to_read.values()]), strict=True))
    return {name: f"{file.size} {digests.get(name, 'unread')}" for name, file in files.items()}


def _curating(job: Job) -> Any:
    """Every task that a recipe takes has those flags."""
    return vars(job.task)["curating"]


def _job(job: Job, above: Sequence[EarlierDataset], *, is_ours: bool) -> Job:
    writing = replace(job.writing, overwrite=job.writing.overwrite or is_ours)
    changes: Any = {"curating": replace(_curating(job), above=tuple(above))}
    return replace(job, task=replace(job.task, **changes) if above else job.task, writing=writing)


def _ingredients(
    source: RecipeSource, input: dict[str, str], above: Sequence[EarlierDataset]
) -> Ingredients:
    job, loaded = source.job, source.job.task.loaded
    flags = {"task": job.name} | {
        each.name: value
        for group in (job.task, job.reading, job.writing)
        for holder, each in flags_of(group)
        if (value := getattr(holder, each.name)) != each.default
        and not (each.metadata["is_path"] or each.name in _CHANGE_NO_DATA)
    }
    criteria = loaded.criteria
    named = {
        "version of corpusmill": __version__,  # a release may correct a result
        "tokenizer's settings": loaded.tokenizer and loaded.tokenizer.kept_settings,
        "user_dict": loaded.segmenter and loaded.segmenter.user_dict_sha256,
        "function": [each.settings for each in criteria.functions],
        "blocklist": criteria.blocked_words,
        "exclude": [*map(vars, criteria.evaluation_sets)],
        "dedup_against": [each.digest for each in criteria.earlier],
        "kind of signature": _curating(job).dedup and VERSION,
    }
    return Ingredients(
        input,
        flags,
        tokenizer_of(source),
        {n: hashlib.sha256(ascii(held).encode()).hexdigest() for n, held in named.items() if held},
        {each.name: each.digest for each in above},
    )
