"""What classification must know of all its rows before it writes one: labels, ids, row numbers."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpusmill.arrays import Ragged, text_of
from corpusmill.articles import Articles
from corpusmill.batch import TRAIN, Batch
from corpusmill.errors import InputError, UsageError
from corpusmill.rows import Rows
from corpusmill.steps.step import Prepass, Scratch, Step

MAX_LABELS = 100_000
UNLABELLED = -1


def parse_ids(rows: Articles) -> Ragged:
    """
    >>> parse_ids(Articles.from_texts(["7 30 ", " 5 "]))
    Ragged(values=array([ 7, 30,  5], dtype=int32), offsets=array([0, 2, 3]))
    """
    is_digit = rows.codes != ord(" ")
    ends = np.flatnonzero(is_digit[:-1] & ~is_digit[1:])
    values = np.fromstring(text_of(rows.codes), np.int32, len(ends), sep=" ")
    return Ragged(values, np.searchsorted(ends, rows.offsets))


@dataclass
class LabelCounts:
    labels: Counter[tuple[str, int | str | None]]  # by split
    rows: Counter[tuple[int, str]]  # by unit and its split
    largest_id: int


@dataclass(frozen=True)
class NumberLabels(Step):
    offset: int
    renumber: bool
    unlabelled: int | None

    def prepass(self, scratch: Scratch) -> Prepass:
        return Prepass(_count_labels, self._facts, add=_add_label_counts)

    def _facts(self, counted: LabelCounts) -> dict[str, Any]:
        """Each label with its class, each unit's first row number, and the largest id."""
        first_rows: list[int] = []
        before: Counter[str] = Counter()
        for (_, split), rows in sorted(counted.rows.items()):
            first_rows.append(before[split])
            before[split] += rows
        trained = {label for split, label in counted.labels if split == TRAIN}
        if trained == {None} and self.unlabelled is None:
            raise InputError(
                "no row of --train has a label. Check --label_field or --columns, pass the pickle "
                "of labels too, or pass --unlabelled_value -1 if that is meant."
            )
        classes = [*self._classes(counted, trained).items()]
        return {"classes": classes, "first_rows": first_rows, "largest_id": counted.largest_id}

    def _classes(self, counted: LabelCounts, trained: set[Any]) -> dict[int | str, int]:
        """Labels are numbers if most rows' are. A stray name then has no class, and is rejected."""
        kinds: Counter[type] = Counter()
        for (_, label), rows in counted.labels.items():
            kinds[type(label)] += rows
        labels = {label for _, label in counted.labels if label is not None}
        if UNLABELLED not in trained:  # as published test sets mark the rows whose label they hide
            labels.discard(UNLABELLED)
        if kinds[str] > kinds[int]:
            if self.offset:
                raise UsageError("--label_offset is for labels that are numbers. Leave it out.")
            # The train split's first, so that its classes do not depend on the other splits.
            names = sorted(labels, key=lambda label: (label not in trained, str(label)))
            return {name: index for index, name in enumerate(names)}
        numbers = sorted(label for label in labels if isinstance(label, int))
        if self.renumber:
            numbers.sort(key=lambda label: label not in trained)
            return {number: index for index, number in enumerate(numbers)}
        if numbers and numbers[0] < self.offset:
            raise UsageError(
                f"the label {numbers[0]} would be class {numbers[0] - self.offset}, and classes "
                f"begin at 0. Pass --label_offset {numbers[0]}, or leave the label blank where "
                "there is none."
            )
        return {number: number - self.offset for number in numbers}


def _count_labels(batch: Batch[Rows]) -> LabelCounts:
    rows = batch.data
    ids = parse_ids(rows.where(row.is_ids for row in rows.rows).parts)
    return LabelCounts(
        Counter((batch.split, row.value) for row in rows.rows),
        Counter({(batch.unit, batch.split): batch.ledger.counts["articles_read"]}),
        int(ids.values.max(initial=-1)),
    )


def _add_label_counts(total: LabelCounts, part: LabelCounts) -> LabelCounts:
    total.labels.update(part.labels)
    total.rows.update(part.rows)
    total.largest_id = max(total.largest_id, part.largest_id)
    if len(total.labels) > MAX_LABELS and len({label for _, label in total.labels}) > MAX_LABELS:
        raise InputError(f"over {MAX_LABELS:,} different labels. Check --label_field.")
    return total
