"""Reading one work unit."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Any

import numpy as np

from corpusmill.batch import Batch
from corpusmill.concurrency import ahead, fitting
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.input_plan import SMALL_FILE_BYTES, Unit
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice
from corpusmill.sizes import MB
from corpusmill.storage import in_store

_FETCHED_AHEAD_BYTES = 32 * MB


@dataclass(frozen=True)
class _FilePart:
    part: Slice
    reader: Reader

    @property
    def path(self) -> str:
        return self.part.file.path

    def count_lines_above(self) -> int:
        if not self.part.start:
            return 0
        with self.reader.open(Slice(self.part.file, 0, self.part.start)) as source:
            deque(self.reader.read_in_bulk(source), maxlen=0)
        return source.line_count


def read_unit(unit: Unit, reader: Reader, whole: Batch[None]) -> Iterator[Batch[Any]]:
    """Children of `whole`: at least one, so that a unit with no text still gets its receipt."""
    whole = replace(whole, unit=unit.index, split=unit.split)
    for batch in _batches(unit, reader, reader.batcher(whole)):
        numbers = np.unique(batch.data.origins.files).tolist()
        yield replace(batch, files={n: _FilePart(unit.slices[n], reader) for n in numbers})


def _batches(unit: Unit, reader: Reader, batcher: Any) -> Iterator[Batch[Any]]:
    first, contents = 0, _small_objects(unit.slices)
    for parts in _neighbours(unit.slices):
        if (articles := reader.read_small_files(parts, first)) is None:
            for number, part in enumerate(parts, first):
                yield from _read_slice(part, number, next(contents), reader, batcher)
        else:
            deque(islice(contents, len(parts)), maxlen=0)
            batcher.ledger.counts["input_bytes"] += sum(part.end for part in parts)
            rows = iter([articles])
            while batcher.fill(rows):
                yield batcher.take(last=False)
        first += len(parts)
    yield batcher.take(last=True)


def _neighbours(parts: Sequence[Slice]) -> Iterator[Sequence[Slice]]:
    """Runs that fit a chunk together. A larger part is a run by itself."""
    first = size = 0
    for index, part in enumerate(parts):
        if index > first and size + part.file.size > CHUNK_BYTES:
            yield parts[first:index]
            first, size = index, 0
        size += part.file.size
    yield parts[first:]


def _small_objects(parts: Sequence[Slice]) -> Iterator[bytes | None]:
    """For each part, its content if it is a small object in a store. Many are fetched at once."""
    if not (sizes := [part.file.size for part in parts if _is_small_object(part)]):
        return repeat(None)
    return ahead(_fetch, parts, fitting(_FETCHED_AHEAD_BYTES, max(sizes)))


def _is_small_object(part: Slice) -> bool:
    return part.file.size < SMALL_FILE_BYTES and in_store(part.file.path)


def _fetch(part: Slice) -> bytes | None:
    if not _is_small_object(part):
        return None
    with part.file.unchanged():
        return part.file.head(part.file.size)


def _read_slice(
    part: Slice, number: int, content: bytes | None, reader: Reader, batcher: Any
) -> Iterator[Batch[Any]]:
    reported, batcher.file = 0, number
    with reader.open(part, number=number, content=content) as source:
        rows = reader.read_in_bulk(source)
        while batcher.fill(rows):
            position = max(source.bytes_read, reported)
            batcher.ledger.counts["input_bytes"] += position - reported
            reported = position
            yield batcher.take(last=False)
    batcher.ledger.counts.update(source.counts, input_bytes=part.end - part.start - reported)
    if part.end < part.file.size:
        batcher.ledger.lines_before_cut[part.file.path] = source.line_count
