"""A sample of the input, from which a dry run estimates the whole.

Lay the files end to end, and spread points evenly over their bytes. Around each point, read the
smallest piece that can be read by itself: some lines, some small files, a row group, or the head of
a compressed file. Each piece then stands for its points' share of the input.

A packed file, which is a compressed or a columnar one, may hold a thousand times its size. So files
are first sorted into groups of like density, each with its own points. A group of only a few packed
pieces needs no points: each is read for as long as there is time, and some of its batches are kept.
"""

import math
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise
from statistics import median
from typing import Any, NamedTuple

from corpusmill.arrays import GOLDEN
from corpusmill.batch import Batch
from corpusmill.reading.chunks import compression_of
from corpusmill.reading.formats.columnar import Columnar
from corpusmill.reading.heads import HeadReader
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_plan import InputPlan, Unit
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice
from corpusmill.reading.units import read_unit
from corpusmill.sizes import MB
from corpusmill.storage import in_store

_PIECE_BYTES = 1 << 19
_FILES_IN_A_PIECE, _OBJECTS_IN_A_PIECE = 1024, 16  # an object takes several requests
_LEAST_HEAD_BYTES = 2 * MB
_GLANCE_BYTES = 1 << 16
_MOST_POINTS = 2000
_LEAST_POINTS = _FEW_PIECES = 16
_OVERSPENT = 4  # times the budget, which a few huge articles may take
_DENSER = 16  # times as much text in a stored byte makes another group
_PLAIN = -1  # the group of the files that are not packed

Cuts = Callable[[InputFile], Sequence[int]]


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
    text_error: float = 0  # the standard error of the amount of text that it stands for
    unseen_files: int = 0  # packed ones, whose density there was no time to look at

    @property
    def text(self) -> float:
        """That of all the input."""
        return sum(weight * _text_in(batch) for batch, weight in self.batches)


class _Piece(NamedTuple):
    batches: list[Batch[Any]]  # those that are kept
    text: int  # in all that were read
    # Lines seldom begin and end where a piece does, so the two differ.
    meant_bytes: float
    stored_bytes: float
    head: HeadReader
    seconds: float

    @property
    def kept_text(self) -> int:
        return sum(map(_text_in, self.batches))


def _text_in(batch: Batch[Any]) -> int:
    """About its bytes, unpacked. Rows that are empty, or hold only ids, count too."""
    return 2 * batch.ledger.counts["characters"] + batch.ledger.counts["articles_read"]


def sample_input(plan: InputPlan, budget: int, seconds: float) -> Sample:
    """About `budget` bytes of text, or what can be read in that time."""
    is_remote = in_store(*(file.path for file in plan.files))
    most_files = _OBJECTS_IN_A_PIECE if is_remote else _FILES_IN_A_PIECE
    # A quarter, since it may be compressed.
    most_bytes = max(budget // 4, _LEAST_HEAD_BYTES)
    is_small = not plan.size or (plan.size <= most_bytes and len(plan.files) <= most_files)
    if is_small and (whole := _whole(plan, 2 * _OVERSPENT * most_bytes)):
        return whole

    @cache
    def cuts_in(file: InputFile) -> Sequence[int]:
        if file.size <= _PIECE_BYTES and not isinstance(plan.reader.format_of(file.path), Columnar):
            return ()
        return plan.reader.cut_points(file, _PIECE_BYTES)

    groups, unseen = _by_density(plan, seconds / 2)
    samples = []
    for density, files in sorted(groups.items()):
        part, shares = _only(plan, files), (budget // len(groups), seconds / len(groups))
        if density != _PLAIN and (pieces := _few_pieces(part, cuts_in)):
            samples.append(_from_each(pieces, plan.reader, *shares))
        else:  # Many dense files in one piece would be too much text.
            points = _around_points(part, most_files if density <= 0 else 1, cuts_in)
            samples.append(_from_points(points, part, *shares))
    return Sample(
        [batch for each in samples for batch in each.batches],
        stored_bytes=sum(each.stored_bytes for each in samples),
        reading_seconds=sum(each.reading_seconds for each in samples),
        has_heads=any(each.has_heads for each in samples),
        text_error=math.hypot(*(each.text_error for each in samples)),
        unseen_files=unseen,
    )


def _whole(plan: InputPlan, most_text: int) -> Sample | None:
    batches, whole = [], Batch(None, unit_count=plan.unit_count)
    for unit in plan.units:
        for batch in read_unit(unit, plan.reader, whole):
            batches.append(Weighted(batch, 1))
            if (most_text := most_text - _text_in(batch)) < 0:
                return None
    return Sample(batches, plan.size, is_whole=True)


def _by_density(plan: InputPlan, seconds: float) -> tuple[dict[int, set[InputFile]], int]:
    """The groups, and how many packed files are in the first for want of time to look at them."""
    groups: dict[int, set[InputFile]] = defaultdict(set)
    packed = []
    for file in (each for each in plan.files if each.size):
        if compression_of(file.path) or isinstance(plan.reader.format_of(file.path), Columnar):
            packed.append(file)
        else:
            groups[_PLAIN].add(file)
    deadline, unseen = time.monotonic() + seconds, 0
    # Points find the large files anyway.
    for file in sorted(packed, key=lambda file: file.size):
        density = 1.0
        if time.monotonic() > deadline:
            unseen += 1
        elif packed[1:]:
            unit = Unit(0, (Slice.whole(file),))
            glance = _read(unit, plan.reader, 0, lambda given: given > _GLANCE_BYTES)
            density = max(glance.text / max(glance.stored_bytes, 1), 1)
        groups[int(math.log(density, _DENSER))].add(file)
    return groups, unseen


def _only(plan: InputPlan, files: set[InputFile]) -> InputPlan:
    units = [replace(u, slices=tuple(s for s in u.slices if s.file in files)) for u in plan.units]
    listing = replace(plan.listing, files=[file for file in plan.files if file in files])
    return InputPlan(plan.reader, listing, units)


def _few_pieces(plan: InputPlan, cuts_in: Cuts) -> list[Unit] | None:
    """All its pieces, unless they are many."""
    pieces = []
    for unit in plan.units:
        for file, start, end in unit.slices:
            bounds = [start, *(cut for cut in cuts_in(file) if start < cut < end), end]
            pieces += [replace(unit, slices=(Slice(file, *each),)) for each in pairwise(bounds)]
            if len(pieces) > _FEW_PIECES:
                return None
    return pieces


def _from_each(units: Sequence[Unit], reader: Reader, budget: int, seconds: float) -> Sample:
    """The smallest come first, and leave the others the time that they do not need."""
    pieces: list[tuple[_Piece, float]] = []
    end, most = time.monotonic() + seconds, budget // len(units)
    for done, unit in enumerate(sorted(units, key=_size)):
        deadline = time.monotonic() + max(end - time.monotonic(), 0) / (len(units) - done)
        piece = _read(unit, reader, most, partial(_is_late, max(most, _LEAST_HEAD_BYTES), deadline))
        pieces.append((piece, _size(unit) / piece.stored_bytes))
    return _sample(pieces, sum(piece.seconds * weight for piece, weight in pieces), 0)


def _is_late(least: int, deadline: float, given: int) -> bool:
    return given > least and time.monotonic() > deadline


def _from_points(around: Iterable[Unit], plan: InputPlan, budget: int, seconds: float) -> Sample:
    points: Counter[Unit] = Counter()
    pieces: dict[Unit, _Piece] = {}
    size, spent, deadline = plan.size, 0.0, time.monotonic() + seconds
    for unit in around:
        is_over = spent > budget or time.monotonic() > deadline
        is_huge = spent > _OVERSPENT * max(budget, _LEAST_POINTS * _LEAST_HEAD_BYTES)
        if is_huge or (is_over and points.total() >= _LEAST_POINTS):
            break
        points[unit] += 1
        if unit not in pieces:
            most = max(int(budget / size * _size(unit)), _LEAST_HEAD_BYTES)
            pieces[unit] = piece = _read(unit, plan.reader, 2 * most, most.__lt__)
            spent += max(piece.stored_bytes, piece.kept_text)
    shares = [(piece, points[unit] / piece.meant_bytes) for unit, piece in pieces.items()]
    scale = size / max(sum(share * piece.stored_bytes for piece, share in shares), 1)
    weighted = [(piece, share * scale) for piece, share in shares]
    density = sum(piece.text * weight for piece, weight in weighted) / size
    variance = sum(
        max(weight * (weight - 1), 0) * (piece.text - density * piece.stored_bytes) ** 2 / count
        for (piece, weight), count in zip(weighted, points.values(), strict=True)
    )
    # The median, since the first piece also loads kernels.
    reading_seconds = size * median(piece.seconds / piece.meant_bytes for piece, _ in shares)
    return _sample(weighted, reading_seconds, variance)


def _sample(pieces: Sequence[tuple[_Piece, float]], seconds: float, variance: float) -> Sample:
    """Each piece comes with how many such the input has."""
    batches, stored = [], 0.0
    for piece, weight in pieces:
        kept = piece.kept_text / piece.text if piece.text else 1
        batches += [Weighted(batch, weight / kept) for batch in piece.batches]
        stored += piece.stored_bytes * kept
    # What follows an uneven head is anybody's guess.
    guessed = sum(
        piece.text * max(weight - 1, 0) for piece, weight in pieces if piece.head.is_uneven
    )
    has_heads = any(piece.head.stopped_short for piece, _ in pieces)
    error = math.hypot(math.sqrt(variance), guessed)
    return Sample(batches, stored, seconds, has_heads=has_heads, text_error=error)


def _size(unit: Unit) -> int:
    return sum(part.end - part.start for part in unit.slices)


def _read(unit: Unit, reader: Reader, most_kept: int, is_enough: Callable[[int], bool]) -> _Piece:
    """The batches that it keeps are spread evenly over all that it reads."""
    head, started = HeadReader(reader, is_enough), time.perf_counter()
    kept: dict[float, Batch[Any]] = {}
    text = held = 0
    batches = read_unit(unit, reader, Batch(None), None if unit.slices[1:] else head.read)
    for number, batch in enumerate(batches):
        if (size := _text_in(batch)) or not kept:
            kept[(0.5 + number * GOLDEN) % 1], text, held = batch, text + size, held + size
        while kept and held - _text_in(kept[max(kept)]) > most_kept:
            held -= _text_in(kept.pop(max(kept)))
    stored = _size(unit) if head.stored_bytes is None else head.stored_bytes
    meant = stored if head.stopped_short else _size(unit)
    return _Piece([*kept.values()], text, meant, stored, head, time.perf_counter() - started)


def _around_points(plan: InputPlan, most_files: int, cuts_in: Cuts) -> Iterator[Unit]:
    """The piece around each point. However many are taken, they are spread evenly."""
    places = [(unit, number) for unit in plan.units for number in range(len(unit.slices))]
    slices = [unit.slices[number] for unit, number in places]
    starts = [0, *accumulate(part.end - part.start for part in slices)]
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
