"""Masked records to those that Google's BERT trainer reads."""

from typing import Any

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.records.bert_format import to_bert
from corpusmill.records.packing import Records
from transforms.step import Collection, Transform


class FormatForBert(Transform):
    """Follows a `MaskWholeWords` whose policy has `max_predictions`."""

    def expand(self, records: Collection) -> Collection:
        return records | beam.Map(_format)


def _format(batch: Batch[Records]) -> Any:
    features = batch.data.features
    if (
        "max_predictions" not in batch.settings
        or "mask_ids" not in features
        or "segment_ids" in features
    ):
        raise UsageError(
            "FormatForBert needs stored masks with max_predictions, and records that are not dense."
        )
    table = to_bert(batch.data, batch.settings["max_predictions"])
    return batch.holding(table).noting(record_format="bert")
