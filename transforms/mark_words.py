"""Records to records that a loader can mask."""

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.records.masking import in_mask_units
from corpusmill.records.packing import Records
from corpusmill.records.word_starts import with_word_starts, word_lengths
from corpusmill.settings import MaskPolicy
from corpusmill.tallies import WORD_TOKENS
from transforms.pack import require_record_framing
from transforms.step import Collection, Transform


class MarkWords(Transform):
    """Stores where words start, so that the loaders draw new masks each epoch, by `policy`."""

    def __init__(self, policy: MaskPolicy | None = None) -> None:
        super().__init__()
        self._policy = policy or MaskPolicy()

    def expand(self, records: Collection) -> Collection:
        return records | beam.Map(_mark, self._policy)


def _mark(batch: Batch[Records], policy: MaskPolicy) -> Batch[Records]:
    require_record_framing(batch)
    records = in_mask_units(batch.data, policy)
    records.tokenizer.require_mask_id()
    batch = batch.noting(task="roberta", masking="dynamic", **policy.settings)
    return batch.holding(with_word_starts(records)).tallying({WORD_TOKENS: word_lengths(records)})
