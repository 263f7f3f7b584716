"""--dedup_lines: removing the lines that many rows have. `curating/line_search.py` finds them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import SAMPLE_CHARACTERS, Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.flags import flag
from corpusmill.rounds import Round
from corpusmill.steps.step import Prepass, Scratch, Step

with epy.lazy_imports():
    import numpy as np

    from corpusmill import arrays, histograms
    from corpusmill.curating import filters, line_search, lines

_REASON = "only_repeated_lines"
_EXAMPLES = 20  # of a batch


@dataclass(frozen=True)
class RemoveRepeatedLines(Step):
    """Removes each line that so many rows have, from all of them but the first."""

    keeps_state: ClassVar[bool] = True
    reasons: ClassVar[Sequence[str]] = (_REASON,)

    dedup_lines: int | None = flag(
        None, "remove a line that is in this many articles, from all but the first", within=(2,)
    )

    def prepass(self, scratch: Scratch) -> Prepass:
        search = line_search.LineSearch(scratch.folder, self.dedup_lines or 0)
        return Prepass(
            count=_GatherLines(search, scratch),
            rounds=[Round("CountLines", search.tasks, search.count)],
            conclude=search.finish,
            value=search,
            tidy_up=search.tidy_up,
            drops_rows=True,
            is_exact=True,
        )

    def prepare(self, search: line_search.LineSearch) -> tuple[_Numbering, line_search.Findings]:
        return _Numbering(), line_search.Findings(search)

    def process(self, batch: Batch[Any], prepared: tuple[_Numbering, Any]) -> Batch[Any]:
        (numbering, findings), parts = prepared, batch.data.parts
        found, rows = numbering.lines_of(batch)
        batch = batch.noting(dedup_lines=self.dedup_lines)
        repeats = np.flatnonzero(findings.are_repeats(batch.unit, found.hashes, rows))
        _, firsts, kinds = np.unique(found.hashes[repeats], return_index=True, return_inverse=True)
        texts = [lines.text_of_line(parts, found, line) for line in repeats[firsts].tolist()]
        is_boilerplate = ~np.array([*map(lines.is_code, texts)], bool)
        unwanted = np.zeros(len(rows), bool)
        unwanted[repeats] = is_boilerplate[kinds]
        if not unwanted.any():
            return batch

        examples: Counter[str] = Counter()
        for text, count in zip(texts, (np.bincount(kinds) * is_boilerplate).tolist(), strict=True):
            examples[text[:SAMPLE_CHARACTERS]] += count
        tally = {histograms.REPEATED_LINES: dict((+examples).most_common(_EXAMPLES))}
        left = lines.without(parts, found, unwanted)
        counts = {"lines_removed": int(unwanted.sum())}
        counts["line_characters_removed"] = len(parts.codes) - len(left.codes)
        is_emptied = (filters.visible_characters(left) == 0) & (left.lengths < parts.lengths)
        batch = batch.counting(counts).with_histograms(tally)
        return batch.rewriting(left, "articles_shortened", (is_emptied, _REASON))

    def for_sample(self) -> Step:
        return _ReadOnly()

    def unknown_from_sample(self, *, is_whole: bool) -> str:
        return "the repeated lines. The figures are as if there were none."

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        if manifest.settings.dedup_lines:
            counts = Counter(manifest.counts)
            characters = counts["line_characters_removed"]
            yield "lines", f"{counts['lines_removed']:,} removed, with {characters:,} characters"


class _Numbering:
    """Numbers the rows of each unit, alike in both readings."""

    def __init__(self) -> None:
        self.following = 0

    def lines_of(self, batch: Batch[Any]) -> tuple[lines.Lines, arrays.IntArray]:
        """The lines that may be removed, and the number of each one's row."""
        first = 0 if batch.first else self.following
        self.following = first + len(batch.data)
        found = lines.lines_of(batch.data.parts)
        rows = batch.data.row_of_each_part[found.texts]
        is_judged = batch.judged.lengths[rows] > 0
        return lines.Lines(*(each[is_judged] for each in found)), first + rows[is_judged]


@dataclass(frozen=True)
class _GatherLines(Step):
    keeps_state: ClassVar[bool] = True
    search: Any
    scratch: Any

    def prepare(self, _: None) -> tuple[_Numbering, list[line_search.Gatherer]]:
        return _Numbering(), []

    def outputs(self, batch: Batch[Any], state: tuple[_Numbering, list[Any]]) -> Iterator[Any]:
        numbering, gatherers = state
        if batch.first:
            gatherers[:] = [line_search.Gatherer(self.search)] * self.scratch.is_wanted()
        found, rows = numbering.lines_of(batch)
        arguments = batch.unit, found.hashes, rows, numbering.following
        yield [block for each in gatherers for block in each.add(*arguments, last=batch.last)]


@dataclass(frozen=True)
class _ReadOnly(Step):
    """Takes the time of one more reading."""

    def prepass(self, scratch: Scratch) -> Prepass:
        return Prepass(count=lambda _: 0, conclude=int)
