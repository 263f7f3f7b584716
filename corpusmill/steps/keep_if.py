"""--keep_if: dropping the rows whose other fields do not meet a condition."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from etils import epy

from corpusmill.batch import Batch
from corpusmill.curating.conditions import INCOMPARABLE, OBJECTIONS, AmbiguousValueError, Condition
from corpusmill.dataset.manifest import Manifest
from corpusmill.errors import InputError, UsageError
from corpusmill.flags import flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    import numpy as np


@dataclass(frozen=True)
class KeepIf(Step):
    """Keeps the rows that meet all the conditions."""

    keep_if: list[str] | None = flag(None, "condition on a row's other fields: 'score >= 3'")

    def check(self) -> None:
        self.prepare(None)

    @property
    def fields(self) -> list[str]:
        return [*dict.fromkeys(each.path for each in self.prepare(None))]

    def parted(self, written: Collection[str]) -> "tuple[KeepIf, KeepIfScored]":
        """The conditions on the rows' own fields, and those that must wait for a step's."""
        late = [each.text for each in self.prepare(None) if each.path.casefold() in written]
        early = [each.text for each in self.prepare(None) if each.text not in late]
        return KeepIf(early or None), KeepIfScored(late)

    def prepare(self, _: None) -> list[Condition]:
        return [*map(Condition.parse, self.keep_if or ())]

    def process(self, batch: Batch[Any], conditions: list[Condition]) -> Batch[Any]:
        texts = [*batch.settings.keep_if, *(each.text for each in conditions)]
        for condition in conditions:
            batch = _keeping_if(batch, condition)
        return batch.noting(keep_if=texts)

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        for condition in dict.fromkeys(manifest.settings.keep_if):
            failed, lacked, others = (manifest.dropped_by(each, condition) for each in OBJECTIONS)
            more = f", {others:,} had another kind of value" if others else ""
            yield "keep if", f"{condition}: {failed:,} failed, {lacked:,} lacked the field{more}"

    @classmethod
    def drops(cls, manifest: Manifest) -> Mapping[str, int]:
        late = manifest.settings.keep_if_scored
        return _drops(manifest, {*manifest.settings.keep_if} - {*late})

    @staticmethod
    def warning(manifest: Manifest) -> str | None:
        if INCOMPARABLE not in manifest.dropped:
            return None
        return (
            "--keep_if dropped rows whose field is of another kind than the condition's value. A "
            "number must stand alone, and a date or a string needs quotes in the condition."
        )


@dataclass(frozen=True)
class KeepIfScored(Step):
    """The conditions of --keep_if on the fields that --language and --score write."""

    conditions: Sequence[str] = ()

    @property
    def is_asked_for(self) -> bool:
        return bool(self.conditions)

    def prepare(self, _: None) -> list[Condition]:
        return [*map(Condition.parse, self.conditions)]

    def process(self, batch: Batch[Any], conditions: list[Condition]) -> Batch[Any]:
        return KeepIf().process(batch, conditions).noting(keep_if_scored=[*self.conditions])

    @classmethod
    def drops(cls, manifest: Manifest) -> Mapping[str, int]:
        return _drops(manifest, {*manifest.settings.keep_if_scored})


def _drops(manifest: Manifest, conditions: Collection[str]) -> dict[str, int]:
    counts = {r: sum(manifest.dropped_by(r, each) for each in conditions) for r in OBJECTIONS}
    return {reason: count for reason, count in counts.items() if count}


def _keeping_if(batch: Batch[Any], condition: Condition) -> Batch[Any]:
    articles = batch.data.as_articles
    origins = articles.known_origins
    values = origins.values_of(condition.path)
    if values is None:
        raise UsageError(
            f"KeepIf needs the field {condition.path!r}, which was not read. Pass "
            f"fields=[{condition.path!r}] to ReadArticles."
        )
    objections = np.empty(len(values), object)
    # Each file has its own way to spell dates and numbers.
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(origins.files)) + 1, len(values)]):
        try:
            objections[start:stop] = condition.objections(values[start:stop].tolist())
        except AmbiguousValueError as error:
            raise InputError(f"{batch.place_of(start + error.index)}{error}") from None
    objections[articles.lengths == 0] = None  # these only hold a place, and count as empty
    for reason in OBJECTIONS:
        unwanted = objections == reason
        count, objections = int(unwanted.sum()), objections[~unwanted]
        details = [{"condition": condition.text}] * count
        batch = batch.dropping(unwanted, reason, by={condition.text: count}, details=details)
    return batch
