"""The flags that rewrite and drop articles, and their steps. All are off by default."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from etils import epy

from corpusmill.curating.conditions import Condition
from corpusmill.curating.options import (
    DEFAULT_DEDUP_THRESHOLD,
    CleanPolicy,
    EarlierDataset,
    check_dedup,
)
from corpusmill.errors import UsageError
from corpusmill.flags import flag, group
from corpusmill.reading.options import InputOptions
from corpusmill.reuse import reused
from corpusmill.settings import Dedup
from pipeline.tasks.task import shared_paths_flag

with epy.lazy_imports():
    import transforms as t
    from corpusmill import listing
    from corpusmill.building import assets as staged
    from corpusmill.curating import blocklist as blocking
    from corpusmill.curating import cleaner, signatures, user_function
    from corpusmill.dataset import stored_signatures
    from corpusmill.reading import readers
    from transforms import deduplicate

if TYPE_CHECKING:
    from transforms.step import Transform


@dataclass(frozen=True, kw_only=True)
class Curating:
    keep_if: list[str] | None = flag(None, "condition on a row's other fields: 'score >= 3'")
    function: list[str] | None = flag(
        None, "FILE.py:NAME, your own code: it gets a text, and returns one or None", is_path=True
    )
    cleaning: CleanPolicy = group(CleanPolicy)
    blocklist: list[str] | None = flag(
        None, "drop articles with a word of these files", is_path=True
    )
    exclude: list[str] | None = flag(
        None, "drop articles with text from these evaluation sets", is_path=True
    )
    dedup: Dedup | None = flag(None, "drop the articles that copy an earlier one")
    dedup_threshold: float | None = flag(
        None, f"Jaccard similarity of a near copy (default: {DEFAULT_DEDUP_THRESHOLD})"
    )
    dedup_against: list[str] | None = shared_paths_flag(
        None, "datasets built earlier with --dedup, whose copies are dropped too"
    )
    save_dropped: bool = flag(False, "write every dropped article to dropped.jsonl")
    above: tuple[EarlierDataset, ...] = ()  # a recipe's sources, which may be yet to be built

    def __post_init__(self) -> None:
        check_dedup(self.dedup, self.dedup_threshold)
        if self.dedup_against and not self.dedup:
            raise UsageError("--dedup_against needs --dedup, as those datasets had it. Add that.")
        for condition in self.keep_if or ():
            Condition.parse(condition)

    @property
    def fields(self) -> tuple[str, ...]:
        """Those that must be read along with the text."""
        return tuple(dict.fromkeys(Condition.parse(each).path for each in self.keep_if or ()))

    def reader(self, reading: InputOptions, **options: Any) -> readers.Reader:
        return readers.ArticleReader(reading, other_fields=self.fields, **options)

    def load(self) -> staged.Criteria:
        policy, rewrite = self.cleaning, None
        if (policy.normalize or policy.script) and (self.blocklist or self.exclude):
            rewrite = cleaner.Cleaner(policy).rewrite
        earlier = self.dedup_against and stored_signatures.open_earlier(
            self.dedup_against, self.dedup_policy, vars(policy)
        )

        def read(reader: Callable[..., Any], paths: Any) -> Any:
            key = paths, rewrite and (policy.normalize, policy.script)
            return reused(reader, key, partial(reader, paths, rewrite))

        return staged.Criteria(
            tuple(map(user_function.FunctionSource.read, self.function or ())),
            read(blocking.read_blocklists, self.blocklist) if self.blocklist else (),
            read(listing.read_evaluation_sets, self.exclude) if self.exclude else (),
            stored_signatures.named_apart([*(earlier or ()), *self.above]),
        )

    def steps(self, loaded: staged.Loaded, assets: staged.Assets) -> list[Transform]:
        """De-duplication is last, so that the copy which stays is one that all the others keep."""
        criteria = loaded.criteria
        steps: list[Transform] = []
        if self.keep_if:
            steps.append(t.KeepIf(*self.keep_if))
        for number, function in enumerate(criteria.functions, 1):
            steps.append(t.ApplyFunction(function))
            steps[-1].label = f"ApplyFunction{number}"  # Beam wants a name for each
        if self.cleaning != CleanPolicy():
            steps.append(t.CleanArticles(self.cleaning))
        if self.blocklist:
            steps.append(t.DropBlocked(assets.blocked_words))
        if self.exclude:
            steps.append(t.Exclude(assets.evaluation_sets))
        if self.dedup:
            steps.append(deduplicate.DropDuplicates(self.dedup_policy, criteria.earlier))
        if self.save_dropped:
            steps.append(t.SaveDropped())
        return steps

    def folding(self, loaded: staged.Loaded, assets: staged.Assets) -> list[Transform]:
        """It comes after the split, so that the tokenizer has no say in what is kept or held out.

        A vocabulary that is counted lacks no character.
        """
        is_wanted = self.cleaning.normalize and loaded.tokenizer
        return [t.FoldCharacters(assets.tokenizer, self.cleaning.script)] if is_wanted else []

    @property
    def dedup_policy(self) -> signatures.DedupPolicy:
        return signatures.DedupPolicy(self.dedup or "exact", self.dedup_threshold)
