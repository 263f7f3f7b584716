"""Which of a recipe's sources must be built, and why."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from corpusmill.building.identity import Identity
from corpusmill.curating.copies import EarlierDataset
from corpusmill.dataset.mixture_manifest import listed_sources
from corpusmill.dataset.stored_signatures import REWRITING
from corpusmill.errors import DatasetError, warn
from corpusmill.reading.input_plan import InputPlan
from pipeline.launch import check_way_is_free, checked_build
from pipeline.options import Build, Job
from pipeline.recipes.checks import planned
from pipeline.recipes.history import History, known_sources
from pipeline.recipes.recipe import Recipe, RecipeSource


@dataclass(frozen=True)
class Decision:
    source: RecipeSource
    identity: Identity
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
        job = _compared_with(source.job, above)
        with source.blaming():
            identity = Identity.of(job.task.steps, job.flags, files)
        decision = Decision(source, identity, history)
        if why := history.why_build(identity):
            if source.name in listed or history.is_known():
                job = replace(job, writing=replace(job.writing, overwrite=True))
            with source.blaming():
                build = checked_build(job, plan, identity)
                check_way_is_free(build)
            staging = replace(build.staging, source_note=(history.notes, identity.digest))
            decision = replace(decision, why=why, build=replace(build, staging=staging))
        decisions.append(decision)
        datasets[source.name] = EarlierDataset(source.name, job.output, identity.digest, True)
    return decisions


def _compared(sources: Sequence[RecipeSource]) -> dict[str, list[str]]:
    """The sources that each de-duplicates against. It warns once of each kind of gap."""
    curating = {each.name: each.job.task.curating for each in sources}
    dedups = {name: each.DropDuplicates for name, each in curating.items()}
    policies = {name: each.policy for name, each in dedups.items() if each.is_asked_for}
    compared: dict[str, list[str]] = {}
    gaps: dict[str, dict[str, list[str]]] = {flag: {} for flag in ("dedup", *REWRITING)}
    for name, own in curating.items():
        above = [*compared] if name in policies else []
        fits = {each: each in policies and policies[each].fits(policies[name]) for each in above}
        compared[name] = [each for each in above if fits[each]]
        gaps["dedup"][name] = [each for each in above if not fits[each]]
        for flag in REWRITING:
            ours = getattr(own.Rewrite, flag)
            others = (n for n in compared[name] if getattr(curating[n].Rewrite, flag) != ours)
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


def _compared_with(job: Job, above: Sequence[EarlierDataset]) -> Job:
    if not above:
        return job
    curating = job.task.curating
    dedup = replace(curating.DropDuplicates, above=tuple(above))
    return replace(job, task=replace(job.task, curating=replace(curating, DropDuplicates=dedup)))
