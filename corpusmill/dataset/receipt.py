"""What a finished work unit leaves behind. Resuming and the manifest are made from these."""

import json
from dataclasses import dataclass
from typing import Any

from corpusmill.batch import Dropped
from corpusmill.dataset.manifest import Shard


@dataclass(frozen=True)
class Receipt:
    unit: int
    unit_count: int
    shards: list[Shard]  # under their staged names
    rejects_file: str | None
    vocabulary_files: list[str]  # which the first unit writes
    counts: dict[str, int]
    tallies: dict[str, dict[str, int]]
    dropped: Dropped
    lines_before_cut: dict[str, int]
    features: dict[str, int | None]
    settings: dict[str, Any]

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    def from_json(text: str | bytes) -> "Receipt":
        document = json.loads(text)
        return Receipt(**{**document, "shards": [Shard(**each) for each in document["shards"]]})

    @property
    def file_names(self) -> list[str]:
        shards = [shard.name for shard in self.shards]
        return [*shards, *self.vocabulary_files, *filter(None, [self.rejects_file])]
