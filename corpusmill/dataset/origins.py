"""origins.json, which turns an article's origin into the name of a file and a line in it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from corpusmill.dataset.names import ORIGINS
from corpusmill.errors import DatasetError
from corpusmill.reading.input_file import short_names
from corpusmill.storage import Location, read_bytes


class UnitFiles(NamedTuple):
    """
    >>> unit = UnitFiles({"0": "a.jsonl", "1": "b.jsonl"}, lines_above=100)
    >>> unit.locate(0, 7), unit.locate(1, 7)
    ({'file': 'a.jsonl', 'line': 107}, {'file': 'b.jsonl', 'line': 7})
    """

    files: dict[str, str]  # by their number in the unit
    lines_above: int  # in its first file, of which earlier units may have read the top

    def locate(self, file: int, line: int) -> dict[str, str | int | None]:
        if str(file) not in self.files:  # the text came from a user's own Beam source
            return {"file": None, "line": None}
        return {"file": self.files[str(file)], "line": line + (0 if file else self.lines_above)}


def origins_to_json(units: Sequence[UnitFiles]) -> str:
    """With no absolute path, so that the dataset is the same wherever its input was."""
    paths = [path for unit in units for path in unit.files.values()]
    names = iter(short_names(paths))
    short = [unit._replace(files={number: next(names) for number in unit.files}) for unit in units]
    return json.dumps({"units": [unit._asdict() for unit in short]}) + "\n"


def read_origins(folder: Location) -> list[UnitFiles]:
    try:
        return [UnitFiles(**unit) for unit in json.loads(read_bytes(folder / ORIGINS))["units"]]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise DatasetError(
            f"{folder / ORIGINS}: missing or damaged. Copy it along with the shards."
        ) from None
