"""The names under which the files that the workers staged are published."""

from collections.abc import Sequence
from dataclasses import replace

from corpusmill.building.receipts import Receipt, Written
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Shard, StoredFile, by_pass
from corpusmill.shards import Settings, format_name

_READ_BY_DATASETS = "parquet", "jsonl"


class FinalNames:
    """`shards` and `others` have each file under its final name, by its staged one."""

    def __init__(
        self, written: Sequence[Written], receipts: Sequence[Receipt], settings: Settings
    ) -> None:
        self._settings, suffix = settings, names.shard_suffix(settings)
        self.shards: dict[str, Shard] = {
            shard.name: replace(shard, name=names.shard_name(*key, index, len(group), suffix))
            for key, group in by_pass(shard for each in written for shard in each.shards).items()
            for index, shard in enumerate(group)
        }
        self.others: dict[str, StoredFile] = {}
        self.record_origins: dict[str, tuple[str, int]] = {}  # as origins.json has them
        with_shards = [each for each in written if each.shards]
        for index, each in enumerate(with_shards):
            self._add(each, names.record_origins_name(index, len(with_shards)))
        for receipt in receipts:
            self._rename(receipt.signatures, names.signatures_name(receipt.unit, len(receipts)))

    def card(self) -> str | None:
        """Without it, `datasets` would guess the splits from the names of all files."""
        if format_name(self._settings) not in _READ_BY_DATASETS:
            return None
        lines = ["configs:", "- config_name: default", "  data_files:"]
        for split in dict.fromkeys(shard.split for shard in self.shards.values()):
            pattern = f"{names.split_stem(split)}*-of-*{names.shard_suffix(self._settings)}"
            lines += [f"  - split: {split}", f'    path: "{pattern}"']
        return "\n".join([*lines, ""])

    def _add(self, written: Written, origins_name: str) -> None:
        shards = [self.shards[shard.name].name for shard in written.shards]
        for shard, index in zip(shards, written.indexes, strict=False):
            self._rename(index, names.index_name(shard, self._settings))
        self._rename(written.origins, origins_name)
        self.record_origins |= {shard: (origins_name, n) for n, shard in enumerate(shards)}

    def _rename(self, file: StoredFile | None, name: str | None) -> None:
        if file and name:
            self.others[file.name] = replace(file, name=name)
