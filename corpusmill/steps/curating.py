"""The steps that rewrite and drop rows, for every task. Each runs only if its flags ask for it."""

from collections.abc import Sequence
from dataclasses import make_dataclass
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
    "text_filters:FilterTexts",
    "blocklist:DropBlocked",
    "exclude:Exclude",
    "dedup:DropDuplicates",
    "save_dropped:SaveDropped",
]

CURATING: Sequence[type[Step]] = [resolve_name(f"corpusmill.steps.{each}") for each in _ORDER]

# A group of flags that holds one of each, under its class's name.
Curating: Any = make_dataclass(
    "Curating", [(step.__name__, step, group(step)) for step in CURATING], frozen=True
)
Curating.__module__ = __name__
