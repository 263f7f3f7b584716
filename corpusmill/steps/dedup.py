"""--dedup: dropping the rows that copy an earlier one.

The input is read twice, so that only signatures are spilled: the prepass finds each unit's copies,
and the second reading drops them. `curating/duplicates.py` has the search.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.errors import UsageError
from corpusmill.flags import flag
from corpusmill.rounds import Round
from corpusmill.settings import DEFAULT_DEDUP_THRESHOLD, SIGNATURE_VERSION, Dedup
from corpusmill.steps.rewrite import AfterRewriting, Rewrite
from corpusmill.steps.step import Prepass, Scratch, Step

with epy.lazy_imports():
    from corpusmill.curating import copies, duplicates, signatures
    from corpusmill.dataset import stored_signatures as stored


@dataclass(frozen=True)
class DropDuplicates(AfterRewriting):
    reasons: ClassVar[Sequence[str]] = "in_earlier_dataset", "exact_duplicate", "near_duplicate"
    version: ClassVar[int] = SIGNATURE_VERSION
    keeps_state: ClassVar[bool] = True

    dedup: Dedup | None = flag(None, "drop the articles that copy an earlier one")
    dedup_threshold: float | None = flag(
        None,
        f"Jaccard similarity of a near copy (default: {DEFAULT_DEDUP_THRESHOLD})",
        within=(0.5, 1),
    )
    dedup_against: list[str] | None = flag(
        None,
        "datasets built earlier with --dedup, whose copies are dropped too",
        is_path=True,
        for_workers=True,
    )
    # The sources above this one in a recipe, which may be yet to be built.
    above: tuple[Any, ...] = field(default=(), kw_only=True)

    def check(self) -> None:
        if self.dedup_threshold is not None and self.dedup != "near":
            raise UsageError("--dedup_threshold is for --dedup near. Add that, or leave it out.")
        if self.dedup_against and not self.dedup:
            raise UsageError("--dedup_against needs --dedup, as those datasets had it. Add that.")

    @property
    def policy(self) -> signatures.DedupPolicy:
        return signatures.DedupPolicy(self.dedup or "exact", self.dedup_threshold)

    def load(self) -> list[copies.EarlierDataset]:
        rewriting = vars(self.rewriting or Rewrite())
        earlier = stored.open_earlier(self.dedup_against or (), self.policy, rewriting)
        return stored.named_apart([*earlier, *self.above])

    def contents(self) -> dict[str, Any]:
        return {}

    def datasets(self) -> dict[str, str]:
        return {each.name: each.identity for each in self.loaded}

    def prepass(self, scratch: Scratch) -> Prepass:
        earlier = self.loaded
        search = duplicates.Search(scratch.folder, self.policy, own=len(earlier))
        tasks, enter = partial(stored.to_enter, search, earlier), partial(stored.enter, search)
        return Prepass(
            count=partial(_stored_blocks, copies.Signer(self.policy), search, scratch),
            rounds=[Round("EnterEarlier", tasks, enter)] * bool(earlier) + search.rounds,
            conclude=search.finish,
            value=(search, earlier),
            tidy_up=search.tidy_up,
            drops_rows=True,
        )

    def prepare(self, value: tuple[Any, Any]) -> copies.CopyDropper:
        return copies.CopyDropper(*value)

    def process(self, batch: Batch[Any], dropper: copies.CopyDropper) -> Batch[Any]:
        return dropper(batch)

    def for_sample(self) -> Step:
        return _SignOnly(self.policy)

    def unknown_from_sample(self, *, is_whole: bool) -> str:
        return "the duplicates, which no sample shows. The figures are as if there were none."

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        for name in manifest.settings.dedup_against:
            yield "against", f"{name}: {manifest.dropped_by('in_earlier_dataset', name):,} copies"


def _stored_blocks(
    signer: copies.Signer, search: duplicates.Search, scratch: Scratch, batch: Batch[Any]
) -> list[duplicates.Block]:
    return [search.add(each) for each in signer.add(batch) if scratch.is_wanted()]


@dataclass(frozen=True)
class _SignOnly(Step):
    """Takes the two readings and the disk that de-duplication does, and drops nothing."""

    policy: signatures.DedupPolicy

    def prepass(self, scratch: Scratch) -> Prepass:
        return Prepass(count=lambda _: 0, conclude=int)

    def process(self, batch: Batch[Any], _: int) -> Batch[Any]:
        rows = self.policy.sign(copies.compared(batch, self.policy))
        return copies.signed(batch, self.policy, rows if len(rows) else None)
