"""An input file, as it was when the run began."""

from typing import NamedTuple


class InputFile(NamedTuple):
    path: str  # absolute, or a URL
    size: int
    revision: str  # changes with the content: a modification time, or a store's tag
