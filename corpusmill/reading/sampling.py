"""A sample of the input, from which a dry run estimates the whole.

Lay the files end to end, and spread points evenly over their bytes. Around each point, read the
smallest piece that can be read by itself: some lines, some small files, a row group, or the head of
a compressed file. Each piece then stands for its points' share of the input.
"""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple, cast

from corpusmill.arrays import GOLDEN
from corpusmill.batch import Batch
from corpusmill.reading.heads import HeadReader
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.plan import Plan, Unit
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice, open_source
from corpusmill.reading.units import read_unit
from corpusmill.settings import MB
from corpusmill.storage import scheme_of

_PIECE_BYTES = 1 << 19
_FILES_IN_A_PIECE, _OBJECTS_IN_A_PIECE = 1024, 16  # an object takes several requests
_LEAST_HEAD_BYTES = 2 * MB
_MOST_POINTS = 2000
_LEAST_POINTS = 16


class Weighted(NamedTuple):
    batch: Batch[Any]
    weight: float  # how many such the input has


@dataclass(frozen=True)
class Sample:
    batches: Sequence[Weighted]
    stored_bytes: float
    reading_seconds: float = 0  # that all the input would take
    is_whole: bool = False
    has_heads: bool = False  # of pieces that were too long to read


class _Piece(NamedTuple):
    batches: list[Batch[Any]]
    # Lines seldom begin and end where a piece does, so the two differ.
    meant_bytes: float
    stored_bytes: float
    is_head: bool
    seconds: float

    @property
    def text_bytes(self) -> float:
        characters = sum(batch.ledger.counts["characters"] for batch in self.batches)
        return max(self.stored_bytes, 2 * characters)


def sample_input(plan: Plan, budget: int, seconds: float) -> Sample:
    """About `budget` bytes of text, or what can be read in that time."""
    size, is_remote = plan.size, any(scheme_of(file.path) for file in plan.files)
    most_files = _OBJECTS_IN_A_PIECE if is_remote else _FILES_IN_A_PIECE
    # A quarter, since it may be compressed.
    if size <= max(budget // 4, _LEAST_HEAD_BYTES) and len(plan.files) <= most_files:
        whole = Batch(None, unit_count=plan.unit_count)
        batches = (each for unit in plan.units for each in read_unit(unit, plan.reader, whole))
        return Sample([Weighted(batch, 1) for batch in batches], size, is_whole=True)

    points: Counter[Unit] = Counter()
    pieces: dict[Unit, _Piece] = {}
    spent, deadline = 0.0, time.monotonic() + seconds
    for unit in _around_points(plan, most_files):
        if (spent > budget or time.monotonic() > deadline) and points.total() >= _LEAST_POINTS:
            break
        points[unit] += 1
        if unit not in pieces:
            pieces[unit] = _read(unit, plan.reader, budget / size)
            spent += pieces[unit].text_bytes
    shares = [(piece, points[unit] / piece.meant_bytes) for unit, piece in pieces.items()]
    scale = size / max(sum(share * piece.stored_bytes for piece, share in shares), 1)
    return Sample(
        [Weighted(batch, share * scale) for piece, share in shares for batch in piece.batches],
        stored_bytes=sum(piece.stored_bytes for piece, _ in shares),
        # The median, since the first piece also loads kernels.
        reading_seconds=size * median(piece.seconds / piece.meant_bytes for piece, _ in shares),
        has_heads=any(piece.is_head for piece, _ in shares),
    )


def _read(unit: Unit, reader: Reader, fraction: float) -> _Piece:
    planned = sum(part.end - part.start for part in unit.slices)
    head = HeadReader(reader, max(int(fraction * planned), _LEAST_HEAD_BYTES))
    started = time.perf_counter()
    batches = [*read_unit(unit, reader if unit.slices[1:] else cast(Reader, head), Batch(None))]
    stored = planned if head.stored_bytes is None else head.stored_bytes
    meant = stored if head.stopped_short else planned
    return _Piece(batches, meant, stored, head.stopped_short, time.perf_counter() - started)


def _around_points(plan: Plan, most_files: int) -> Iterator[Unit]:
    """The piece around each point. However many are taken, they are spread evenly."""
    places = [(unit, number) for unit in plan.units for number in range(len(unit.slices))]
    slices = [unit.slices[number] for unit, number in places]
    starts = [0, *accumulate(part.end - part.start for part in slices)]

    @cache
    def cuts_in(file: InputFile) -> Sequence[int]:
        with open_source(Slice.whole(file), plan.reader.options, peek=True) as source:
            return plan.reader.cut_points(source, _PIECE_BYTES)

    for point in range(_MOST_POINTS):
        position = int((0.5 + point * GOLDEN) % 1 * starts[-1])
        index = bisect_right(starts, position) - 1
        (unit, number), (file, start, _) = places[index], slices[index]
        if file.size <= _PIECE_BYTES:
            neighbours = unit.slices[number : number + most_files]
            fitting = bisect_right(starts, starts[index] + _PIECE_BYTES) - 1 - index
            yield replace(unit, slices=neighbours[:fitting])
        else:
            cuts = cuts_in(file)
            after = bisect_right(cuts, start + position - starts[index])
            low = cuts[after - 1] if after else 0
            high = cuts[after] if after < len(cuts) else file.size
            yield replace(unit, slices=(Slice(file, low, high),))
