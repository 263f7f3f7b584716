"""Leaving articles out on purpose: each is counted by its reason, and the first few are quoted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from corpusmill.arrays import BoolArray, text_of
from corpusmill.articles import Articles
from corpusmill.batch import Batch, Dropped, Removal

_SAMPLES = 10
_SAMPLE_CHARACTERS = 200


def dropping(
    batch: Batch[Articles],
    unwanted: BoolArray,
    reason: str,
    *,
    by: Mapping[str, int] | None = None,
    details: Sequence[Mapping[str, Any]] = (),
) -> Batch[Articles]:
    """`by` breaks the count down, as by condition or file. `details` has, for each unwanted
    article, what --save_dropped should add to its line.
    """
    if not unwanted.any():
        return batch
    gone = batch.data.where(unwanted)
    samples = [
        text_of(gone.between(index, index + 1).codes[:_SAMPLE_CHARACTERS])
        for index in range(min(len(gone), _SAMPLES))
    ]
    entry = {"articles": len(gone), "samples": samples, "by": by or {}}
    ledger = replace(
        batch.ledger,
        dropped=sum_dropped([batch.ledger.dropped, {reason: entry}]),
        removals=[*batch.ledger.removals, Removal(reason, gone, details)],
    )
    return replace(batch, data=batch.data.where(~unwanted), ledger=ledger)


def place_of(batch: Batch[Articles], index: int) -> str:
    """An article's file and line, to begin an error's message with."""
    origins = batch.data.known_origins
    part = batch.files.get(int(origins.files[index]))
    return f"{part.path}:{part.count_lines_above() + origins.lines[index]}: " if part else ""


def dropped_text(dropped: Dropped) -> str:
    return ", ".join(f"{each['articles']:,} {reason}" for reason, each in dropped.items())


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
