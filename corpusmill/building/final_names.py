"""The names under which the files that the workers staged are published."""

from collections.abc import Sequence
from dataclasses import replace

from corpusmill.building.receipts import Receipt, Written
from corpusmill.building.short_shards import Joined
from corpusmill.dataset import names
from corpusmill.dataset.card import card_text
from corpusmill.dataset.manifest import Shard, StoredFile, by_pass
from corpusmill.settings import Settings
from corpusmill.shards import spec_of


class FinalNames:
    """`shards` and `others` have each file under its final name, by its staged one."""

    def __init__(
        self,
        written: Sequence[Written],
        joined: Joined,
        receipts: Sequence[Receipt],
        settings: Settings,
    ) -> None:
        self._settings, suffix = settings, names.shard_suffix(settings)
        staged = [shard for each in written for shard in each.shards]
        kept = [
            new.shards[0] if (new := joined.get(shard.name)) else shard
            for shard in staged
            if joined.get(shard.name, shard)
        ]
        self.shards: dict[str, Shard] = {
            shard.name: replace(shard, name=names.shard_name(*key, index, len(group), suffix))
            for key, group in by_pass(kept).items()
            for index, shard in enumerate(group)
        }
        self.others: dict[str, StoredFile] = {}
        self.record_origins: dict[str, tuple[str, int]] = {}  # as origins.json has them
        with_shards = [
            each
            for each in (*written, *filter(None, joined.values()))
            if any(shard.name in self.shards for shard in each.shards)
        ]
        for index, each in enumerate(with_shards):
            self._add(each, names.record_origins_name(index, len(with_shards)))
        for receipt in receipts:
            self._rename(receipt.signatures, names.signatures_name(receipt.unit, len(receipts)))

    def card(self) -> str | None:
        if not spec_of(self._settings.output_format).is_read_by_datasets:
            return None
        return card_text([*self.shards.values()], names.shard_suffix(self._settings))

    def _add(self, written: Written, origins_name: str) -> None:
        self._rename(written.origins, origins_name)
        for number, staged in enumerate(written.shards):
            if shard := self.shards.get(staged.name):
                self.record_origins[shard.name] = origins_name, number
                if written.indexes:
                    self._rename(
                        written.indexes[number], names.index_name(shard.name, self._settings)
                    )

    def _rename(self, file: StoredFile | None, name: str | None) -> None:
        if file and name:
            self.others[file.name] = replace(file, name=name)
