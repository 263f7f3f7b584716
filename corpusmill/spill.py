"""A shuffle through files, so that no runner has to hold it.

Senders write parcels for numbered addressees. A file has the offset of each addressee's parcel,
and then the parcels in that order, so a receiver reads only its own part. Once all senders are
done, the spill is sealed with the list of their files, so that a lost one is noticed.

A file's name and bytes depend on its sender's work alone. A second attempt can do no harm.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from corpusmill import storage
from corpusmill.arrays import IntArray, offsets_of
from corpusmill.concurrency import fitting
from corpusmill.errors import CorpusmillError
from corpusmill.sizes import MB
from corpusmill.storage import Location

_FILE_BYTES = 32 * MB  # that a sender of rows gathers before it writes them
_SEALED = "files.json"
_WORD = 8


@contextmanager
def reading_back(path: Location) -> Iterator[None]:
    """Around reading a file that an earlier step of the job wrote."""
    try:
        yield
    except (OSError, EOFError, ValueError) as error:
        why = storage.reason(error) if isinstance(error, OSError) else "cut short or damaged"
        raise CorpusmillError(
            f"{path}: cannot be read back ({why}). Check that all workers share this folder. If "
            "they do, delete the hidden folder that holds it, and run again."
        ) from None


@dataclass(frozen=True)
class Spill:
    folder: Location

    def write(self, name: str, sizes: IntArray, pieces: Sequence[bytes | memoryview]) -> str:
        """The `pieces`, end to end, are each addressee's parcel in turn, of these `sizes`."""
        offsets = offsets_of(sizes) + _WORD * (len(sizes) + 1)
        self._save(name, [offsets.astype("<i8").tobytes(), *pieces])
        return name

    def write_rows(
        self, sender: int, parts: Iterable[tuple[IntArray, IntArray]], addressees: int
    ) -> list[str]:
        """Each part has the addressee of each row, and the rows. Gives the names of the files."""
        names: list[str] = []
        for group in _gathered(parts):
            to, rows = map(np.concatenate, zip(*group, strict=True))
            sizes = np.bincount(to, minlength=addressees) * rows[0].nbytes
            data = rows[to.argsort(kind="stable")].astype("<i8", copy=False).data
            names.append(self.write(f"{sender:05}.{len(names):05}", sizes, [data]))
        return names

    def seal(self, names: Sequence[str]) -> None:
        """Receivers get their parcels in the order of these names."""
        self._save(_SEALED, [json.dumps([*names]).encode()])

    def names(self) -> list[str]:
        with reading_back(self.folder / _SEALED):
            return [*json.loads(storage.read_bytes(self.folder / _SEALED))]

    def read(self, low: int, high: int) -> Iterator[tuple[int, bytes]]:
        """What each file has for the addressees from `low` up to `high`, with the file's number."""
        paths = [self.folder / name for name in self.names()]
        find = partial(_extent, low=low, high=high)
        extents = storage.for_each(find, paths, self.folder)
        numbers = [number for number, (start, stop) in enumerate(extents) if start < stop]

        def parcel(number: int) -> tuple[int, bytes]:
            with reading_back(paths[number]):
                return number, storage.read_range(paths[number], *extents[number])

        largest = max((stop - start for start, stop in extents), default=0)
        return storage.one_by_one(parcel, numbers, self.folder, fitting(_FILE_BYTES, largest))

    def read_rows(self, addressee: int, columns: int) -> Iterator[IntArray]:
        for _, data in self.read(addressee, addressee + 1):
            yield np.frombuffer(data, "<i8").reshape(-1, columns)

    def _save(self, name: str, pieces: Sequence[bytes | memoryview]) -> None:
        with storage.explaining_writes(self.folder):
            storage.make_folder(self.folder)
            storage.write_pieces_atomically(self.folder / name, pieces)


def _extent(path: Location, low: int, high: int) -> list[int]:
    with reading_back(path):
        offsets = np.frombuffer(storage.read_range(path, _WORD * low, _WORD * (high + 1)), "<i8")
        if not 0 < offsets[0] <= offsets[-1]:  # a power cut can leave zeros
            raise ValueError
    return [int(offsets[0]), int(offsets[-1])]


def _gathered(
    parts: Iterable[tuple[IntArray, IntArray]],
) -> Iterator[list[tuple[IntArray, IntArray]]]:
    group, size = [], 0
    for part in parts:
        group.append(part)
        size += part[1].nbytes
        if size >= _FILE_BYTES:
            yield group
            group, size = [], 0
    if size:
        yield group
