"""--save_dropped. `building/dropped_log.py` writes the file."""

from dataclasses import dataclass
from typing import Any

from corpusmill.batch import Batch
from corpusmill.flags import flag
from corpusmill.steps.step import Step


@dataclass(frozen=True)
class SaveDropped(Step):
    """Has the writer put every row that any step dropped into dropped.jsonl."""

    save_dropped: bool = flag(False, "write every dropped article to dropped.jsonl")

    def process(self, batch: Batch[Any], _: None) -> Batch[Any]:
        return batch.noting(save_dropped=True)
