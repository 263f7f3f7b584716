"""The flags and steps that clean and de-duplicate articles. All are off by default."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from corpusmill.settings import (
    DEFAULT_DEDUP_THRESHOLD,
    CleanPolicy,
    Dedup,
    changed_fields,
    check_dedup,
    flag,
)
from pipeline.tasks.tokenizing import TokenizingTask

if TYPE_CHECKING:
    from corpusmill.dataset.staging import Staging


@dataclass(frozen=True, kw_only=True)
class CuratingTask(CleanPolicy, TokenizingTask):
    dedup: Dedup | None = flag(None, "drop the articles that copy an earlier one")
    dedup_threshold: float | None = flag(
        None, f"Jaccard similarity of a near copy (default: {DEFAULT_DEDUP_THRESHOLD})"
    )

    def __post_init__(self) -> None:
        CleanPolicy.__post_init__(self)
        TokenizingTask.__post_init__(self)
        check_dedup(self.dedup, self.dedup_threshold)

    def cleaning(self, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_tokenizer
        from transforms import CleanArticles

        if not (changed := changed_fields(self, CleanPolicy)):
            return None
        # A vocabulary that is counted from the cleaned text lacks nothing.
        return CleanArticles(
            CleanPolicy(**changed), staged_tokenizer(staging) if self.vocab else None
        )

    def local_check(self) -> Any:
        from transforms.copies import CheckLocalLimit

        return self.dedup and CheckLocalLimit(self._policy())

    def surveys(self, staging: Staging) -> list[Any]:
        from transforms.copies import FindCopies
        from transforms.staged_copies import StageCopies

        finding = [FindCopies(self._policy()) | StageCopies(staging)] if self.dedup else []
        return super().surveys(staging) + finding

    def deduplicated(self, rows: Any, staging: Staging) -> Any:
        from transforms.copies import DropCopies
        from transforms.staged_copies import LoadCopies

        return rows | LoadCopies(staging) | DropCopies(self._policy()) if self.dedup else rows

    def _policy(self) -> Any:
        from corpusmill.curating.copies import DedupPolicy

        return DedupPolicy(self.dedup or "exact", self.dedup_threshold)
