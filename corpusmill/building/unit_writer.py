"""Writing one work unit's shards, logs and signatures into the staging folder, then its receipt."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from corpusmill.arrays import Ragged
from corpusmill.batch import Batch, Dropped, sum_dropped
from corpusmill.building.dropped_log import staged_lines
from corpusmill.building.global_shuffle import UNSHUFFLED
from corpusmill.building.receipts import Receipt
from corpusmill.building.shard_writer import HashedFile, ShardWriter
from corpusmill.building.staging import Staging
from corpusmill.dataset.origins import FILE, LINE
from corpusmill.errors import UsageError
from corpusmill.histograms import CHARACTERS_IN_RECEIPT, HistogramSum
from corpusmill.records.features import Table
from corpusmill.records.packing import as_table
from corpusmill.shards import DEFAULT, shard_format
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.step import Step
from corpusmill.storage import write_atomically


class _UnitWriter:
    """One attempt at one unit. Until its receipt is written, nothing refers to its files."""

    def __init__(self, first: Batch[Table], staging: Staging, options: OutputOptions) -> None:
        self._unit, self._staging = first.unit, staging
        prefix = f"{first.unit:05}.{uuid.uuid4().hex[:12]}"
        self._format, stored_as = shard_format(first.data.schema, first.settings), None
        if options.shuffle == "global":  # these shards are only read back
            options, stored_as = replace(options, compression="none"), UNSHUFFLED
        self._shards = ShardWriter(staging.folder, prefix, options, self._format, stored_as)
        self._rejects = HashedFile(staging.folder / f"{prefix}.rejects")
        self._dropped_log = HashedFile(staging.folder / f"{prefix}.dropped")
        self._signatures = HashedFile(staging.folder / f"{prefix}.signatures")
        self._input_files: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._histograms = HistogramSum()
        self._dropped: Dropped = {}
        self._lines_before_cut: Counter[str] = Counter()

    def write(self, batch: Batch[Table]) -> None:
        """Write a batch, and after the unit's last one, the receipt."""
        self._counts.update(batch.ledger.counts)
        self._histograms.add(batch.ledger.histograms)
        self._dropped = sum_dropped([self._dropped, batch.ledger.dropped])
        self._lines_before_cut.update(batch.ledger.lines_before_cut)
        self._input_files |= {str(number): part.path for number, part in batch.files.items()}
        records, origins = self._format.encode(batch.data), self._origins(batch.data)
        with self._staging.writing():
            self._shards.write(records, origins, batch.split, batch.pass_index)
            self._write_beside_shards(batch)
            if batch.last:
                self._finish(batch)

    def _write_beside_shards(self, batch: Batch[Table]) -> None:
        ledger = batch.ledger
        is_logged, is_signed = batch.settings.save_dropped, batch.settings.dedup
        if ledger.rejects:
            lines = (json.dumps(vars(each)) + "\n" for each in ledger.rejects)
            self._rejects.write("".join(lines).encode())
        if is_logged and ledger.removals:
            self._dropped_log.write(staged_lines(ledger.removals))
        if is_signed:
            self._signatures.write(
                b"" if ledger.signatures is None else ledger.signatures.data.cast("B")
            )

    def _origins(self, table: Table) -> Ragged:
        if table.origins is None:
            return Ragged(np.empty((0, 3), np.int64), np.zeros(len(table) + 1, np.int64))
        places = table.origins.values
        rows = np.full((len(places), 3), self._unit)
        rows[:, FILE], rows[:, LINE] = places.T
        return Ragged(rows, table.origins.offsets)

    def _finish(self, batch: Batch[Table]) -> None:
        rejects, dropped_log = self._rejects.close(), self._dropped_log.close()
        vocabulary = batch.data.files if self._unit == 0 else {}
        schema = batch.data.schema
        receipt = Receipt(
            unit=self._unit,
            unit_count=batch.unit_count,
            **vars(self._shards.close()),
            rejects_file=rejects.name if rejects else None,
            dropped_file=dropped_log.name if dropped_log else None,
            signatures=self._signatures.close(),
            input_files=self._input_files,
            vocabulary_files=[*vocabulary],
            counts=dict(self._counts),
            histograms=self._histograms.result(CHARACTERS_IN_RECEIPT),
            dropped=self._dropped,
            lines_before_cut=dict(self._lines_before_cut),
            features={feature.name: width for feature, width in schema.items()},
            feature_kinds={feature.name: feature.kind for feature in schema},
            settings=batch.settings,
        )
        if self._staging.is_open():  # a later launch may have cleared this attempt's files
            for name, text in vocabulary.items():
                write_atomically(self._staging.folder / name, text)
            write_atomically(self._staging.receipt_path(self._unit), receipt.to_json())
        self._staging.clear_late_files()


@dataclass(frozen=True)
class WriteUnits(Step):
    """Gives the number of each unit once its receipt is written."""

    keeps_state: ClassVar[bool] = True
    staging: Staging
    options: OutputOptions
    seed: int

    def prepare(self, _: None) -> list[_UnitWriter]:
        return []  # that of the unit in hand, unless the dataset is published already

    def outputs(self, batch: Batch[Any], writers: list[_UnitWriter]) -> Iterator[set[int]]:
        table, staging = self._noted(batch.holding(as_table(batch.data))), self.staging
        if batch.first:
            if staging.is_guest and not staging.is_open():
                staging.begin()  # the dataset there may be another's: publishing will tell
            writers[:] = [_UnitWriter(table, staging, self.options)] if staging.is_open() else []
        for each in writers:
            each.write(table)
        if batch.last:
            yield {batch.unit}

    def _noted(self, batch: Batch[Table]) -> Batch[Table]:
        options, name = self.options, self.options.output_format
        batch = batch.noting(
            shard_size_mb=options.shard_limit_mb,
            num_shards=options.num_shards,
            compression=options.compression,
            **(
                {"shuffle": "global", "shuffle_seed": self.seed}
                if options.shuffle == "global"
                else {}
            ),
        )
        # A step whose records fit no TFRecord has noted the format that they do fit.
        if name == DEFAULT and (needed := batch.settings.output_format) != DEFAULT:
            raise UsageError(f"these records are for the output_format {needed}. Leave {name} out.")
        return batch if name in (None, DEFAULT) else batch.noting(output_format=name)
