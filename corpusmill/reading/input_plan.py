"""Cutting the input into work units, by a rule that knows nothing of workers or runners.

Lay the files end to end in path order, aim for equal parts, and move each cut to the nearest
place where one is allowed: between two files, or inside a large one of a format that can be cut.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray, offsets_of
from corpusmill.batch import TRAIN
from corpusmill.errors import UsageError
from corpusmill.reading.input_file import InputFile, for_each_file, short_names
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice
from corpusmill.sizes import MB

SMALL_FILE_BYTES = 4 << 20  # never cut
_COMPANIONS_NAMED = 1000  # in a manifest
_MAX_UNIT_BYTES = 200 * MB  # what gives a shard just under the default size limit
_MIN_GRAIN = 1 << 14


@dataclass(frozen=True)
class Unit:
    index: int
    slices: tuple[Slice, ...]
    split: str = TRAIN


@dataclass(frozen=True)
class Listing:
    files: Sequence[InputFile]
    hidden: int  # files and markers that folders held
    companions: Mapping[str, str]  # each one's kind, by its path

    def __add__(self, other: "Listing") -> "Listing":
        files, companions = [*self.files, *other.files], {**self.companions, **other.companions}
        return Listing(files, self.hidden + other.hidden, companions)

    def without(self, kinds: Mapping[str, str]) -> "Listing":
        files = [file for file in self.files if file.path not in kinds] if kinds else self.files
        return Listing(files, self.hidden, {**kinds, **self.companions})

    def summary(self) -> dict[str, Any]:
        """For the manifest, which holds no absolute path."""
        summary: dict[str, Any] = {"files": len(self.files), "files_skipped": self.hidden}
        if kinds := self.companions:
            # A folder may have a picture for each row, and those must not crowd out the rest.
            paths = sorted(kinds, key=lambda path: kinds[path] in ("picture", "media"))
            names = short_names([*paths, *(file.path for file in self.files)])
            named = zip(names, paths[:_COMPANIONS_NAMED], strict=False)
            summary["companions"] = len(kinds)
            summary["companion_kinds"] = {name: kinds[path] for name, path in named}
            if count := sum(kind.endswith(" split") for kind in kinds.values()):
                summary["in_other_splits"] = count
        return summary


@dataclass(frozen=True)
class InputPlan:
    reader: Reader
    listing: Listing
    units: Sequence[Unit]

    @property
    def files(self) -> Sequence[InputFile]:
        return self.listing.files

    @property
    def unit_count(self) -> int:
        return len(self.units)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def followed_by(self, other: "InputPlan", split: str) -> "InputPlan":
        units = [replace(u, index=u.index + self.unit_count, split=split) for u in other.units]
        return InputPlan(self.reader, self.listing + other.listing, [*self.units, *units])


def plan_files(
    listing: Listing, reader: Reader, num_shards: int | None, least_unit_bytes: int = 1
) -> InputPlan:
    files = listing.files
    reader.check_formats(files)
    bounds = offsets_of([file.size for file in files])
    allowed = _allowed_cuts(files, bounds, reader)
    if num_shards and num_shards > max(len(allowed) - 1, 1):
        raise UsageError(
            f"--num_shards {num_shards} is too many: this input can be cut into at most "
            f"{max(len(allowed) - 1, 1)} parts, since files under 4 MB, compressed files and "
            "formats whose articles span lines are read whole. Lower it, or split the files."
        )
    size = int(bounds[-1])
    count = num_shards or min(default_unit_count(size), max(size // least_unit_bytes, 1))
    cuts = choose_cuts(allowed, count, bool(num_shards))
    return InputPlan(reader, listing, _units(files, bounds, cuts))


def default_unit_count(size: int) -> int:
    """Size and number of units both grow as the root of the corpus, then only the number does.

    >>> [default_unit_count(megabytes * MB) for megabytes in (1, 32, 320, 3200, 1_000_000)]
    [1, 8, 32, 80, 5000]
    """
    unit_bytes = min(max(math.isqrt(size * MB // 2), SMALL_FILE_BYTES), _MAX_UNIT_BYTES)
    count = max(-(-size // unit_bytes), 1)
    return count if count < 8 else -(-count // 8) * 8  # shares out evenly among most core counts


def choose_cuts(allowed: IntArray, parts: int, exact: bool) -> list[int]:
    """The allowed offsets nearest to an even division. If `exact`, no two fall together.

    >>> choose_cuts(np.array([0, 90, 95, 100]), 3, exact=False)
    [0, 90, 100]
    >>> choose_cuts(np.array([0, 90, 95, 100]), 3, exact=True)
    [0, 90, 95, 100]
    """
    total, last = int(allowed[-1]), len(allowed) - 1
    chosen = [0]
    for part in range(1, parts):
        ideal = total * part // parts
        index = int(np.searchsorted(allowed, ideal))
        if index and ideal - allowed[index - 1] < allowed[index] - ideal:
            index -= 1
        if exact:
            index = min(max(index, chosen[-1] + 1), last - (parts - part))
        if chosen[-1] < index < last:
            chosen.append(index)
    return [*allowed[chosen].tolist(), total]


def _allowed_cuts(files: Sequence[InputFile], bounds: IntArray, reader: Reader) -> IntArray:
    grain = max(int(bounds[-1]) >> 20, _MIN_GRAIN)

    def inside(file: InputFile) -> IntArray:
        return np.array(reader.cut_points(file, grain), np.int64)

    large = [index for index, file in enumerate(files) if file.size >= SMALL_FILE_BYTES]
    points = for_each_file(inside, [files[index] for index in large])
    cuts = [bounds[index] + each for index, each in zip(large, points, strict=True)]
    return np.unique(np.concatenate([bounds, *cuts]))


def _units(files: Sequence[InputFile], bounds: IntArray, cuts: list[int]) -> list[Unit]:
    slices: list[list[Slice]] = [[] for _ in cuts[1:]]
    unit = 0
    for file, (start, end) in zip(files, pairwise(bounds.tolist()), strict=True):
        while unit < len(slices) - 1 and cuts[unit + 1] <= start:
            unit += 1
        while True:
            low, high = max(start, cuts[unit]), min(end, cuts[unit + 1])
            slices[unit].append(Slice(file, low - start, high - start))
            if high == end:
                break
            unit += 1
    return [Unit(index, tuple(parts)) for index, parts in enumerate(slices)]
