"""The steps that rewrite and drop rows, for every task. Each runs only if its flags ask for it."""

from collections.abc import Iterable, Sequence
from dataclasses import make_dataclass, replace
from pkgutil import resolve_name
from typing import Any

from corpusmill.flags import group
from corpusmill.steps.step import Step

# In the order in which they run. De-duplication follows the filters, so that the copy which stays
# is one that they all keep.
_ORDER = [
    "keep_if:KeepIf",
    "function:ApplyFunction",
    "rewrite:Rewrite",
    "language:KeepLanguages",
    "text_filters:FilterTexts",
    "rules:ApplyRules",
    "score:Score",
    "keep_if:KeepIfScored",
    "blocklist:DropBlocked",
    "exclude:Exclude",
    "dedup:DropDuplicates",
    "dedup_lines:RemoveRepeatedLines",
    "mask_pii:MaskPii",
    "save_dropped:SaveDropped",
]

CURATING: Sequence[type[Step]] = [resolve_name(f"corpusmill.steps.{each}") for each in _ORDER]

# A group of flags that holds one of each, under its class's name.
Curating: Any = make_dataclass(
    "Curating", [(step.__name__, step, group(step)) for step in CURATING], frozen=True
)
Curating.__module__ = __name__


def asked_for(curating: Any) -> list[Step]:
    """The steps of a `Curating` that will run."""
    early, late = curating.KeepIf.parted(written_by(vars(curating).values()))
    steps = vars(replace(curating, KeepIf=early, KeepIfScored=late)).values()
    return [step for step in steps if step.is_asked_for]


def written_by(steps: Iterable[Step]) -> set[str]:
    """Their fields' names, in lower case."""
    return {name.casefold() for step in steps for name in step.fields_written}
