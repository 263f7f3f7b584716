"""The report's funnel: how many rows are left after each step, from the records to the tokens."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from corpusmill.dataset.manifest import Manifest
from corpusmill.steps.curating import CURATING
from pipeline.summary import SKIPPED_RECORDS


class Stage(NamedTuple):
    name: str
    lost: int
    left: int
    samples: list[str]


def funnel(manifest: Manifest) -> list[Stage]:
    """The first stage has all that was read."""
    counts = Counter(manifest.counts)
    skipped = sum(counts[f"skipped_{name}"] for name in SKIPPED_RECORDS)
    left = counts["articles_read"] + skipped
    noun = "pages" if _is_of_pages(manifest) else manifest.settings.noun
    stages = [Stage(f"{'records' if skipped else noun} read", 0, left, [])]
    for name, lost in _losses(manifest):
        if lost:
            left -= lost
            stages.append(
                Stage(name, lost, left, manifest.dropped.get(name, {}).get("samples", []))
            )
    return stages


def _is_of_pages(manifest: Manifest) -> bool:
    return "main_text_version" in manifest.settings.input


def _losses(manifest: Manifest) -> Iterator[tuple[str, int]]:
    counts = Counter(manifest.counts)
    for name, what in SKIPPED_RECORDS.items():
        yield f"records {what}", counts[f"skipped_{name}"]
    yield "rejected", counts["articles_rejected"]
    yield "no main text" if _is_of_pages(manifest) else "empty", counts["articles_empty"]
    unclaimed = Counter({reason: each["articles"] for reason, each in manifest.dropped.items()})
    for step in CURATING:
        unclaimed.subtract(drops := step.drops(manifest))
        yield from drops.items()
    yield from unclaimed.items()
    yield "held out", counts["articles_held_out"]
