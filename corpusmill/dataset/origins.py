"""origins.json, which turns an article's origin into the name of a file and a line in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from typing import NamedTuple

from corpusmill.dataset.names import ORIGINS, is_dataset_file
from corpusmill.dataset.record_origins import read_blocks
from corpusmill.errors import DatasetError
from corpusmill.reading.input_file import short_names
from corpusmill.storage import Location, read_bytes

Origin = dict[str, str | int | None]  # a "file" and a "line"


class UnitFiles(NamedTuple):
    """
    >>> unit = UnitFiles({"0": "a.jsonl", "1": "b.jsonl"}, lines_above=100)
    >>> unit.locate(0, 7), unit.locate(1, 7)
    ({'file': 'a.jsonl', 'line': 107}, {'file': 'b.jsonl', 'line': 7})
    """

    files: dict[str, str]  # by their number in the unit
    lines_above: int  # in its first file, of which earlier units may have read the top

    def locate(self, file: int, line: int) -> Origin:
        if str(file) not in self.files:  # the text came from a user's own Beam source
            return {"file": None, "line": None}
        return {"file": self.files[str(file)], "line": line + (0 if file else self.lines_above)}


def origins_to_json(units: Sequence[UnitFiles], shards: Mapping[str, tuple[str, int]]) -> str:
    """`shards` has each one's .origins file, and its number in that.

    There is no absolute path, so that the dataset is the same wherever its input was.
    """
    paths = [path for unit in units for path in unit.files.values()]
    names = iter(short_names(paths))
    short = [unit._replace(files={number: next(names) for number in unit.files}) for unit in units]
    return json.dumps({"units": [unit._asdict() for unit in short], "shards": shards}) + "\n"


class StoredOrigins:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        with _explaining_damage(folder / ORIGINS):
            document = json.loads(read_bytes(folder / ORIGINS))
            self.units = [UnitFiles(**unit) for unit in document["units"]]
            self._shards = document["shards"]

    def of_records(self, shard: str, start: int, stop: int) -> list[list[Origin]]:
        """For each of these records of a shard, the origins of its articles."""
        with _explaining_damage(self._folder / ORIGINS):
            name, number = self._shards[shard]
            if not is_dataset_file(name):
                raise ValueError(name)
        found: list[list[Origin]] = []
        with _explaining_damage(self._folder / name):
            for block in read_blocks(self._folder / name, number, start):
                for low, high in islice(
                    pairwise(block.offsets.tolist()), stop - start - len(found)
                ):
                    rows = block.values[low:high].tolist()
                    found.append([self.units[unit].locate(file, line) for unit, file, line in rows])
                if len(found) == stop - start:
                    return found
            raise ValueError("it is cut short")


@contextmanager
def _explaining_damage(path: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise DatasetError(f"{path}: missing or damaged. Copy it along with the shards.") from None
