"""Reading one work unit into batches, and counting every one of its articles or rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray, join_offsets, offsets_of
from corpusmill.articles import Articles, Origins
from corpusmill.batch import Batch, Ledger, Reject
from corpusmill.concurrency import ahead, fitting
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.input_plan import SMALL_FILE_BYTES, Unit
from corpusmill.reading.readers import ArticleReader, Reader
from corpusmill.reading.room import Room
from corpusmill.reading.source import Article, Slice, Source
from corpusmill.rows import Row, Rows
from corpusmill.sizes import MB
from corpusmill.storage import in_store

# Masks depend on where batches end, so changing these changes the bytes of a dataset.
_BATCH_CHARACTERS = 400_000
_BATCH_ARTICLES = 20_000
# Where no shard depends on it, a batch of ASCII is this many times as large. Other text has more
# tokens to a character, and so weighs more. An article is judged by the character in its middle.
_LARGE, _WIDE_WEIGHT = 5, 3

_FETCHED_AHEAD_BYTES = 32 * MB

Read = Callable[[Source], Iterator[Any]]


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


def read_unit(
    unit: Unit, reader: Reader, whole: Batch[None], read: Read | None = None
) -> Iterator[Batch[Any]]:
    """Children of `whole`: at least one, so that a unit with no text still gets its receipt.

    `read` takes the place of the reader's `read_in_bulk`, for a dry run that stops early.
    """
    whole = replace(whole, unit=unit.index, split=unit.split)
    for batch in _batches(unit, reader, whole, read or reader.read_in_bulk):
        numbers = np.unique(batch.data.origins.files).tolist()
        yield replace(batch, files={n: _FilePart(unit.slices[n], reader) for n in numbers})


def _batches(unit: Unit, reader: Reader, whole: Batch[None], read: Read) -> Iterator[Batch[Any]]:
    if isinstance(reader, ArticleReader):
        batcher: Any = Batcher(
            whole, reader.other_fields, keep_empty=reader.keep_empty, is_large=reader.large_batches
        )
    else:
        batcher = _RowBatcher(whole, reader.other_fields)
    first, contents = 0, _small_objects(unit.slices)
    for parts in _neighbours(unit.slices):
        if (articles := reader.read_small_files(parts, first)) is None:
            for number, part in enumerate(parts, first):
                with reader.open(part, number=number, content=next(contents)) as source:
                    yield from _read_slice(source, read, batcher)
        else:
            deque(islice(contents, len(parts)), maxlen=0)
            batcher.ledger.counts["input_bytes"] += sum(part.end for part in parts)
            yield from batcher.add([articles])
        first += len(parts)
    yield batcher.take(last=True)


def _read_slice(source: Source, read: Read, batcher: Any) -> Iterator[Batch[Any]]:
    part, reported, batcher.file, source.room = source.part, 0, source.number, batcher.room
    for batch in batcher.add(read(source)):
        position = max(source.bytes_read, reported)
        yield batch.counting({"input_bytes": position - reported})
        reported = position
    batcher.ledger.counts.update(source.counts, input_bytes=part.end - part.start - reported)
    if part.end < part.file.size:
        batcher.ledger.lines_before_cut[part.file.path] = source.line_count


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


class Batcher:
    """Makes the children of `unit`, an otherwise empty batch that stands for the whole unit."""

    def __init__(
        self,
        unit: Batch[None],
        fields: Sequence[str] = (),
        *,
        keep_empty: bool = False,
        is_large: bool = False,
    ) -> None:
        self._unit, self._keep_empty, self._fields = unit, keep_empty, fields
        self._index, self._most = 0, _BATCH_CHARACTERS * (_LARGE if is_large else 1)
        self._wide_weight, self.room = _WIDE_WEIGHT if is_large else 1, Room(self._most)
        self._start_batch()

    def _start_batch(self) -> None:
        self._parts: list[tuple[IntArray, Origins]] = []  # whose code points are in the room
        self._singles: list[Article] = []  # that follow the parts
        self._characters = self._weight = self._empty = self._places = 0
        self.ledger = Ledger()

    def add(self, articles: Iterable[Articles | Article | Reject]) -> Iterator[Batch[Articles]]:
        """Gives each batch that they fill. The rest wait for more, or for the last `take`."""
        for article in articles:
            if isinstance(article, Articles):
                yield from self._add_many(article)
            elif isinstance(article, Reject):
                self.ledger.rejects.append(article)
                self._places += 1
            elif article.text and not article.text.isspace():
                self._singles.append(article)
                size, is_ascii = len(article.text), article.text[len(article.text) // 2].isascii()
                self._characters += size
                self._weight += size * (1 if is_ascii else self._wide_weight)
                self._places += 1
            else:
                self._empty += 1
                if self._keep_empty:
                    self._singles.append(article._replace(text=""))
                    self._places += 1
            if self._weight >= self._most or self._places >= _BATCH_ARTICLES:
                yield self.take(last=False)

    def _add_many(self, articles: Articles) -> Iterator[Batch[Articles]]:
        """Batches end where they would if these came one by one. None of them is empty."""
        if self._singles:  # which would be put where these may have been decoded
            articles = replace(articles, codes=articles.codes.copy())
            self._close_singles()
        weights = articles.offsets
        if self._wide_weight > 1:
            is_wide = articles.codes[weights[1:] + weights[:-1] >> 1] > 0x7F
            weights = offsets_of(
                (weights[1:] - weights[:-1]) * np.where(is_wide, self._wide_weight, 1)
            )
        while True:
            room, places = self._most - self._weight, _BATCH_ARTICLES - self._places
            if weights[-1] < room and len(articles) <= places:
                break
            taken = min(int(weights.searchsorted(room)), places)
            self._add_part(articles.between(0, taken))
            yield self.take(last=False)
            articles, weights = (
                articles.between(taken, len(articles)),
                weights[taken:] - weights[taken],
            )
        self._add_part(articles)
        self._weight += int(weights[-1])

    def _add_part(self, articles: Articles) -> None:
        self._hold(articles)
        self._characters += len(articles.codes)
        self._places += len(articles)

    def _close_singles(self) -> None:
        if self._singles:
            self._hold(_together(self._singles, self._fields))
            self._singles = []

    def _hold(self, articles: Articles) -> None:
        self.room.add(articles.codes)
        self._parts.append((articles.offsets, articles.known_origins))

    def take(self, *, last: bool) -> Batch[Articles]:
        self._close_singles()
        if not self._parts:
            self._hold(_together([], self._fields))
        (offsets, origins), ledger = zip(*self._parts, strict=True), self.ledger
        articles = Articles(self.room.take(), join_offsets(offsets), Origins.join(origins))
        used = len(articles) - (self._empty if self._keep_empty else 0)
        read = used + self._empty + len(ledger.rejects)
        ledger.count_reading(read, used, self._characters, len(articles.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(articles)
        self._index += 1
        self._start_batch()
        return batch


def _together(articles: Sequence[Article], fields: Sequence[str]) -> Articles:
    texts, files, lines, values = zip(*articles, strict=True) if articles else ((), (), (), ())
    columns = {
        name: np.fromiter((row[number] for row in values), object, len(values))
        for number, name in enumerate(fields)
    }
    origins = Origins(np.array(files, np.int64), np.array(lines, np.int64), columns)
    return replace(Articles.from_texts(texts), origins=origins)


class _RowBatcher:
    """A `Batcher` for rows."""

    def __init__(self, unit: Batch[None], fields: Sequence[str]) -> None:
        self._unit, self._fields = unit, fields
        self._index = self._before = 0
        self.file = 0  # the number of the one that is being read
        self.room = None
        self._start_batch()

    def _start_batch(self) -> None:
        self._rows = Rows([], [], [], self._fields)
        self._characters = self._read = 0
        self.ledger = Ledger()

    def add(self, rows: Iterable[Row | Reject]) -> Iterator[Batch[Rows]]:
        for row in rows:
            if isinstance(row, Reject):
                self.ledger.rejects.append(row)
            elif row.texts:
                self._rows.rows.append(row)
                self._rows.numbers.append(self._before + self._read)
                self._rows.files.append(self.file)
                self._characters += sum(map(len, row.texts))
            self._read += 1
            if self._characters >= _BATCH_CHARACTERS or self._read >= _BATCH_ARTICLES:
                yield self.take(last=False)

    def take(self, *, last: bool) -> Batch[Rows]:
        rows, ledger = self._rows, self.ledger
        ledger.count_reading(self._read, len(rows), self._characters, len(rows.parts.codes))
        batch = replace(self._unit.child(self._index, last=last), ledger=ledger).holding(rows)
        self._index, self._before = self._index + 1, self._before + self._read
        self._start_batch()
        return batch
