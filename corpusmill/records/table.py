"""Records of any task, as the writer takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from corpusmill.arrays import Ragged


@dataclass(frozen=True)
class Table:
    """A matrix or ragged rows for each feature, with a row for each record. Tokens come first."""

    features: Mapping[str, NDArray[Any] | Ragged]
    files: Mapping[str, str]  # the vocabulary to store beside them: each file's name and text

    def __len__(self) -> int:
        return len(next(iter(self.features.values()), ()))

    @property
    def widths(self) -> dict[str, int | None]:
        return {
            name: None if isinstance(rows, Ragged) else rows.shape[1]
            for name, rows in self.features.items()
        }
