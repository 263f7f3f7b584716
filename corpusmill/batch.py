"""The element that flows through a pipeline: data, its place in the input, and its accounts."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar, cast

from corpusmill.settings import Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from corpusmill.arrays import BoolArray
    from corpusmill.articles import Articles
    from corpusmill.histograms import Histograms

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"

Data = TypeVar("Data")
Result = TypeVar("Result")
Dropped = dict[str, dict[str, Any]]  # by reason: see "dropped" in docs/format.md

_SAMPLES, SAMPLE_CHARACTERS = 10, 200  # of the rows that are dropped for one reason


@dataclass(frozen=True)
class Reject:
    """An article that could not be read. `line` is a row number in Parquet."""

    file: str
    line: int
    reason: str
    message: str
    excerpt: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Removal(NamedTuple):
    """Articles that one step dropped from one batch."""

    reason: str
    articles: "Articles"
    details: Sequence[Mapping[str, Any]]  # for each of them, or empty


class FilePart(Protocol):
    """A work unit's part of one input file."""

    @property
    def path(self) -> str: ...

    def count_lines_above(self) -> int:
        """This reads all of the file before the part, so it is only for an error's message."""


@dataclass
class Ledger:
    """What was counted on the way to a batch. The writer sums these into the unit's receipt."""

    counts: Counter[str] = field(default_factory=Counter)
    histograms: "Histograms" = field(default_factory=dict)
    rejects: list[Reject] = field(default_factory=list)
    dropped: Dropped = field(default_factory=dict)
    removals: list[Removal] = field(default_factory=list)
    signatures: "NDArray[Any] | None" = None  # of the articles that reached de-duplication
    # By file: lines read from one that goes on in the next unit, which numbers its own from 1.
    lines_before_cut: Counter[str] = field(default_factory=Counter)

    def count_reading(self, read: int, used: int, characters_read: int, characters: int) -> None:
        self.counts.update(
            articles_read=read,
            articles_used=used,
            articles_empty=read - used - len(self.rejects),
            articles_rejected=len(self.rejects),
            characters=characters,
            broken_characters=characters_read - characters,
        )


@dataclass(frozen=True)
class Batch(Generic[Data]):
    """About a megabyte of text from one work unit, at some stage of its way to a shard."""

    data: Data
    unit: int = 0
    unit_count: int = 1
    path: tuple[int, ...] = ()  # index among its siblings, at each step that made several
    last: bool = True  # of its unit
    split: str = TRAIN
    pass_index: int | None = None
    ledger: Ledger = field(default_factory=Ledger)
    settings: Settings = field(default_factory=Settings)  # of the steps so far
    files: Mapping[int, FilePart] = field(default_factory=dict)  # those that its origins name

    @property
    def first(self) -> bool:
        return not any(self.path)

    def holding(self, data: Result, counts: Mapping[str, int] | None = None) -> "Batch[Result]":
        """This batch after a step: new data, and the step's counts added."""
        ledger = _changed(self.ledger, counts=self.ledger.counts + Counter(counts))
        return _changed(cast("Batch[Result]", self), data=data, ledger=ledger)

    def counting(self, counts: Mapping[str, int]) -> "Batch[Data]":
        return self.holding(self.data, counts)

    def rejecting(self, rejects: list[Reject]) -> "Batch[Data]":
        """This batch with some of the articles that were counted as used rejected after all."""
        counts = self.ledger.counts.copy()
        counts.update(articles_used=-len(rejects), articles_rejected=len(rejects))
        ledger = _changed(self.ledger, counts=counts, rejects=self.ledger.rejects + rejects)
        return _changed(self, ledger=ledger)

    @property
    def judged(self: "Batch[Any]") -> "Articles":
        """One text for each row, for a filter to judge. It must spare those that are empty."""
        articles: Articles = self.data.judged_in(self.split)
        return articles

    def dropping(
        self: "Batch[Any]",
        unwanted: "BoolArray",
        reason: str,
        *,
        by: Mapping[str, int] | None = None,
        details: Sequence[Mapping[str, Any]] = (),
    ) -> "Batch[Any]":
        """This batch without some rows, which are counted under the reason, and a few quoted.

        `by` breaks the count down, as by condition or file. `details` has, for each unwanted row,
        what --save_dropped should add to its line.
        """
        if not unwanted.any():
            return self
        gone = self.data.as_articles.where(unwanted)
        samples = gone.openings(_SAMPLES, SAMPLE_CHARACTERS)
        entry = {"articles": len(gone), "samples": samples, "by": by or {}}
        ledger = _changed(
            self.ledger,
            dropped=sum_dropped([self.ledger.dropped, {reason: entry}]),
            removals=[*self.ledger.removals, Removal(reason, gone, details)],
        )
        return _changed(self, data=self.data.where(~unwanted), ledger=ledger)

    def dropping_each(self: "Batch[Any]", reasons: Sequence[str]) -> "Batch[Any]":
        """This batch without the rows that have a reason. The others' is empty."""
        import numpy as np  # which --help does not wait for

        batch, left = self, np.array(reasons, object)
        for reason in sorted({*reasons} - {""}):
            batch, left = batch.dropping(left == reason, reason), left[left != reason]
        return batch

    def rewriting(
        self: "Batch[Any]",
        parts: "Articles",
        count: str,
        refused: "tuple[BoolArray, str] | None" = None,
    ) -> "Batch[Any]":
        """This batch with new texts for its data's `parts`. `count` takes the rows that changed.

        A row with a part that is `refused` is dropped as it was, for the reason given with that.
        """
        batch = self
        if refused and refused[0].any():
            unwanted = self.data.rows_with(refused[0])
            parts = parts.where(~unwanted[self.data.row_of_each_part])
            batch = self.dropping(unwanted, refused[1])
        data = batch.data.rewritten(parts)
        changed = data.rows_with(data.parts.differs_from(batch.data.parts))
        return batch.holding(data, {count: int(changed.sum())})

    def place_of(self: "Batch[Any]", row: int) -> str:
        """A row's file and line, to begin an error's message with."""
        origins = self.data.origins
        part = self.files.get(int(origins.files[row]))
        return f"{part.path}:{part.count_lines_above() + origins.lines[row]}: " if part else ""

    def with_histograms(self, histograms: "Histograms") -> "Batch[Data]":
        """This batch with the distributions that a step found."""
        ledger = _changed(self.ledger, histograms={**self.ledger.histograms, **histograms})
        return _changed(self, ledger=ledger)

    def noting(self, **settings: Any) -> "Batch[Data]":
        """This batch with a step's settings on record, for the manifest."""
        return _changed(self, settings=self.settings.noting(**settings))

    def child(self, index: int, *, last: bool, **changes: Any) -> "Batch[Data]":
        """One of several batches made from this one. The first inherits the ledger."""
        return _changed(
            self,
            path=(*self.path, index),
            last=self.last and last,
            ledger=self.ledger if index == 0 else Ledger(),
            **changes,
        )

    def children(self, items: Iterable[Result]) -> "Iterator[tuple[Batch[Data], Result]]":
        """A child for each item, of which there must be at least one."""
        iterator = iter(items)
        index, item = 0, next(iterator)
        for following in iterator:
            yield self.child(index, last=False), item
            index, item = index + 1, following
        yield self.child(index, last=True), item

    def passes(self, count: int) -> "Iterator[Batch[Data]]":
        """A child for each pass. Only the train split has more than one."""
        count = count if self.split == TRAIN else 1
        return (self.child(n, last=n == count - 1, pass_index=n) for n in range(count))

    def random_state(self, seed: int) -> int:
        """63 bits that depend on the seed and this batch's place, and on nothing else."""
        place = repr((seed, self.unit, self.pass_index, self.split, self.path))
        return int.from_bytes(hashlib.blake2b(place.encode(), digest_size=8).digest()) >> 1


def _changed(old: Data, **changes: Any) -> Data:
    """`dataclasses.replace`, in a fraction of its time. Each batch needs dozens."""
    new = object.__new__(type(old))
    vars(new).update(vars(old), **changes)
    return new


def sum_dropped(parts: Iterable[Dropped]) -> Dropped:
    total: Dropped = {}
    for part in parts:
        for reason, each in part.items():
            entry = total.setdefault(reason, {"articles": 0, "samples": []})
            entry["articles"] += each["articles"]
            entry["samples"] += each["samples"][: _SAMPLES - len(entry["samples"])]
            if each.get("by"):
                by: Counter[str] = Counter(entry.get("by")) + Counter(each["by"])
                entry["by"] = dict(sorted(by.items()))
    return dict(sorted(total.items()))


def dropped_text(dropped: Dropped) -> str:
    return ", ".join(f"{each['articles']:,} {reason}" for reason, each in dropped.items())
