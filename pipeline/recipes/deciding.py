"""Which of a recipe's sources must be built, and why."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from corpusmill.curating.signatures import VERSION
from corpusmill.dataset.mixture_manifest import listed_sources
from corpusmill.dataset.stored_signatures import warn_of_other_rewriting
from corpusmill.errors import DatasetError, warn
from corpusmill.reading.plan import Plan
from corpusmill.settings import EarlierDataset, flags_of
from corpusmill.versions import __version__
from pipeline.launch import check_way_is_free, checked_build
from pipeline.options import Build, Job
from pipeline.recipes.checks import planned, tokenizer_of
from pipeline.recipes.history import History, Ingredients
from pipeline.recipes.recipe import Recipe, RecipeSource

_CHANGE_NO_DATA = "max_rejected", "overwrite"


@dataclass(frozen=True)
class Decision:
    source: RecipeSource
    ingredients: Ingredients
    history: History
    why: str | None = None  # it must be built
    build: Build | None = None


def decide(recipe: Recipe) -> list[Decision]:
    """It changes nothing, and refuses a source that could be seen to fail."""
    listed: set[str] = set()
    with suppress(DatasetError):
        listed = {entry["name"] for entry in listed_sources(recipe.output)}
    decisions: list[Decision] = []
    for source in recipe.sources:
        plan, above = planned(recipe, source), _above(source, decisions)
        ingredients = _ingredients(recipe, source, plan, above)
        decision = Decision(source, ingredients, History(recipe.output, source.name))
        if why := decision.history.why_build(ingredients):
            is_ours = source.name in listed or decision.history.is_known()
            with source.blaming():
                build = checked_build(_job(source.job, above, is_ours=is_ours), plan)
                check_way_is_free(build)
            decision = replace(decision, why=why, build=build)
        decisions.append(decision)
    return decisions


def _above(source: RecipeSource, earlier: Sequence[Decision]) -> list[EarlierDataset]:
    """The sources that it de-duplicates against."""
    curating = _curating(source.job)
    if not curating.dedup:
        return []
    fitting, others, cleaning = [], [], {}
    for each in earlier:
        name, job = each.source.name, each.source.job
        if _curating(job).dedup and _curating(job).dedup_policy.fits(curating.dedup_policy):
            fitting.append(EarlierDataset(name, job.output, each.ingredients.digest, True))
            cleaning[name] = vars(_curating(job).cleaning)
        else:
            others.append(name)
    warn_of_other_rewriting(source.name, vars(curating.cleaning), cleaning)
    if others:
        warn(
            f"{source.name} is not de-duplicated against {', '.join(others):.200}, which has no "
            "dedup or another kind. Set dedup once, at the top level, to compare them all."
        )
    return fitting


def _curating(job: Job) -> Any:
    """Every task that a recipe takes has those flags."""
    return vars(job.task)["curating"]


def _job(job: Job, above: Sequence[EarlierDataset], *, is_ours: bool) -> Job:
    writing = replace(job.writing, overwrite=job.writing.overwrite or is_ours)
    changes: Any = {"curating": replace(_curating(job), above=tuple(above))}
    return replace(job, task=replace(job.task, **changes) if above else job.task, writing=writing)


def _ingredients(
    recipe: Recipe, source: RecipeSource, plan: Plan, above: Sequence[EarlierDataset]
) -> Ingredients:
    """Paths are from the recipe's folder, so that moving it changes nothing."""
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
        {f.path.removeprefix(f"{recipe.folder}/"): f"{f.size} {f.revision}" for f in plan.files},
        flags,
        tokenizer_of(source),
        {n: hashlib.sha256(ascii(held).encode()).hexdigest() for n, held in named.items() if held},
        {each.name: each.digest for each in above},
    )
