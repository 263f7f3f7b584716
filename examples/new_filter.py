"""--drop_openings: dropping the rows that begin like a known error page or notice."""

from dataclasses import dataclass
from typing import Any

from etils import epy

from corpusmill.batch import Batch
from corpusmill.flags import flag
from corpusmill.steps.step import Step
from corpusmill.storage import location, read_lines

with epy.lazy_imports():  # so that --help answers at once
    import numpy as np


@dataclass(frozen=True)
class DropOpenings(Step):
    """Drops each row that begins with a line of the files."""

    drop_openings: list[str] | None = flag(
        None, "drop articles that begin with a line of these files", is_path=True
    )

    def load(self) -> list[str]:  # once, on the launcher
        paths = [location(name, "--drop_openings") for name in self.drop_openings or ()]
        lines = (line.strip() for path in paths for line in read_lines(path, "--drop_openings"))
        return sorted({*lines} - {""})

    def process(self, batch: Batch[Any], openings: list[str]) -> Batch[Any]:
        found = [text.startswith(tuple(openings)) for text in batch.judged.texts()]
        return batch.dropping(np.array(found, bool), reason="opening")
