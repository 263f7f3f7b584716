"""The way out to other Beam sinks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam

from corpusmill.batch import TRAIN, Batch, FilePart, Reject
from corpusmill.errors import InputError, warn
from corpusmill.flags import check_range
from corpusmill.records.packing import as_table
from corpusmill.shards import tfrecord
from corpusmill.shards.options import OutputOptions
from transforms.adapter import Collection, Transform


class SerializeExamples(Transform):
    """One serialized `tf.train.Example` for each record of a split, as `WriteToTFRecord` takes.

    It reports rejected articles, and fails the pipeline if their share is over `max_rejected`.
    """

    def __init__(
        self, *, split: str = TRAIN, max_rejected: float = OutputOptions.max_rejected
    ) -> None:
        super().__init__()
        check_range("max_rejected", max_rejected, 0, 1)
        self._split, self._max_rejected = split, max_rejected

    def expand(self, records: Collection) -> Collection:
        rejects = records | beam.Map(_rejects_of) | beam.CombineGlobally(_add)
        rejects | beam.Map(_report, self._max_rejected)
        return records | beam.FlatMap(_serialize, self._split)


def _serialize(batch: Any, split: str) -> list[bytes]:
    return tfrecord.encode(as_table(batch.data)) if batch.split == split else []


class _Rejects(NamedTuple):
    read: int = 0
    rejected: int = 0
    example: tuple[Reject, FilePart | None] | None = None


def _rejects_of(batch: Batch[Any]) -> _Rejects:
    rejects, parts = batch.ledger.rejects, {part.path: part for part in batch.files.values()}
    example = (rejects[0], parts.get(rejects[0].file)) if rejects else None
    return _Rejects(batch.ledger.counts["articles_read"], len(rejects), example)


def _add(parts: Iterable[Any]) -> Any:
    total = _Rejects()
    for read, rejected, example in parts:
        total = _Rejects(total.read + read, total.rejected + rejected, total.example or example)
    return total


def _report(total: Any, limit: float) -> None:
    if total.example:
        reject, part = total.example
        reject = replace(reject, line=reject.line + (part.count_lines_above() if part else 0))
        message = f"{total.rejected:,} of {total.read:,} articles were rejected, such as {reject}"
        if total.rejected > limit * total.read:
            raise InputError(f"{message} Mend them, or raise max_rejected ({limit:g}).")
        warn(message)
