"""What a finished work unit leaves behind. Resuming and the manifest are made from these."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from corpusmill.batch import Dropped, Reject
from corpusmill.dataset.manifest import Shard, StoredFile
from corpusmill.dataset.origins import UnitFiles
from corpusmill.records.features import Feature, Kind, Schema
from corpusmill.settings import Settings
from corpusmill.storage import Location, create_file, open_file


@dataclass(frozen=True)
class Written:
    """The files of one `ShardWriter`, under their staged names."""

    shards: list[Shard]
    plain_bytes: list[int]  # each one's size, as the size limit counts it
    indexes: list[StoredFile]  # one for each shard, if their format has them
    origins: StoredFile | None  # of all the shards' records. None if there is no shard.


Shuffled = tuple[tuple[str, int, int], Written]  # after their split, pass and number in that


@dataclass(frozen=True)
class Receipt(Written):
    unit: int
    unit_count: int
    rejects_file: str | None
    dropped_file: str | None
    signatures: StoredFile | None
    input_files: dict[str, str]  # by number
    vocabulary_files: list[str]  # which the first unit writes
    counts: dict[str, int]
    histograms: dict[str, dict[str, int]]
    dropped: Dropped
    lines_before_cut: dict[str, int]
    features: dict[str, int | None]
    feature_kinds: dict[str, Kind]
    settings: Settings

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"settings": self.settings.stated}, default=vars)

    @staticmethod
    def from_json(text: str | bytes) -> "Receipt":
        document = json.loads(text)
        document["shards"] = [Shard(**each) for each in document["shards"]]
        document["indexes"] = [StoredFile(**each) for each in document.get("indexes", ())]
        for name in "origins", "signatures":
            document[name] = document.get(name) and StoredFile(**document[name])
        document["settings"] = Settings.of(document["settings"])
        return Receipt(**document)

    @property
    def schema(self) -> Schema:
        return {Feature(name, self.feature_kinds[name]): n for name, n in self.features.items()}

    @property
    def sized_files(self) -> list[StoredFile]:
        return [*self.shards, *self.indexes, *filter(None, [self.origins, self.signatures])]

    @property
    def file_names(self) -> list[str]:
        logs = filter(None, [self.rejects_file, self.dropped_file])
        return [*(file.name for file in self.sized_files), *self.vocabulary_files, *logs]


def _with_lines_above(receipts: Sequence[Receipt]) -> Iterator[tuple[Receipt, Counter[str]]]:
    """Each, with the lines that earlier units read of the file in whose middle it begins."""
    lines_above: Counter[str] = Counter()
    for receipt in receipts:
        yield receipt, lines_above
        # Only of a file that goes on: another split may read the same one from its top.
        cut = receipt.lines_before_cut
        lines_above = Counter({file: lines_above[file] + lines for file, lines in cut.items()})


def unit_files(receipts: Sequence[Receipt]) -> list[UnitFiles]:
    pairs = _with_lines_above(receipts)
    return [UnitFiles(receipt.input_files, lines_above.total()) for receipt, lines_above in pairs]


def staged_rejects(folder: Location, receipts: Sequence[Receipt]) -> Iterator[Reject]:
    """Those of all units, with line numbers that count from each file's top."""
    for receipt, lines_above in _with_lines_above(receipts):
        if receipt.rejects_file:
            with open_file(folder / receipt.rejects_file) as file:
                for line in file:
                    reject = Reject(**json.loads(line))
                    yield replace(reject, line=reject.line + lines_above[reject.file])


def merge_rejects(folder: Location, receipts: Sequence[Receipt], target: Location) -> Counter[str]:
    """Write them to `target`, and count them by reason."""
    reasons: Counter[str] = Counter()
    with create_file(target) as file:
        for reject in staged_rejects(folder, receipts):
            reasons[reject.reason] += 1
            line = json.dumps(vars(reject), ensure_ascii=False) + "\n"
            file.write(line.encode(errors="backslashreplace"))
    return reasons
