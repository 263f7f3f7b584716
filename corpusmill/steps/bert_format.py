"""Masked records to those that Google's BERT trainer reads."""

from dataclasses import dataclass

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.records.bert_format import to_bert
from corpusmill.records.features import MASK_IDS, SEGMENT_IDS, Table
from corpusmill.records.packing import Records
from corpusmill.steps.step import Step


@dataclass(frozen=True)
class FormatForBert(Step):
    """Follows a `MaskWholeWords` whose policy has `max_predictions`."""

    def process(self, batch: Batch[Records], _: None) -> Batch[Table]:
        features, predictions = batch.data.features, batch.settings.max_predictions
        if not predictions or MASK_IDS not in features or SEGMENT_IDS in features:
            raise UsageError(
                "FormatForBert needs stored masks with max_predictions, and records that are not "
                "dense."
            )
        return batch.holding(to_bert(batch.data, predictions)).noting(record_format="bert")
