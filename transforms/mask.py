"""Records to masked records, once for each pass."""

from collections.abc import Iterator

import apache_beam as beam
import numpy as np

from corpusmill.batch import Batch
from corpusmill.records.masking import mask_whole_words
from corpusmill.records.packing import Records
from corpusmill.records.word_starts import word_lengths
from corpusmill.settings import DEFAULT_PASSES, MAX_PASSES, MaskPolicy, check_range
from corpusmill.tallies import WORD_TOKENS
from transforms.pack import require_record_framing
from transforms.step import Collection, Transform


class MaskWholeWords(Transform):
    """Makes `passes` copies of the records, each with its own masks and order.

    The validation split gets one pass. Records from `MakePairs` are in passes already.
    """

    def __init__(
        self, policy: MaskPolicy | None = None, *, passes: int = DEFAULT_PASSES, seed: int = 0
    ) -> None:
        super().__init__()
        check_range("dupe_factor", passes, 1, MAX_PASSES)
        self._policy, self._passes, self._seed = policy or MaskPolicy(), passes, seed

    def expand(self, records: Collection) -> Collection:
        return records | beam.FlatMap(_mask, self._policy, self._passes, self._seed)


def _mask(
    batch: Batch[Records], policy: MaskPolicy, passes: int, seed: int
) -> Iterator[Batch[Records]]:
    require_record_framing(batch)
    passes = batch.settings.get("dupe_factor", passes)
    batch = batch.noting(task="roberta", **policy.settings, dupe_factor=passes, seed=seed)
    maskable = batch.data.text_tokens
    for child in [batch] if batch.pass_index is not None else batch.passes(passes):
        records = mask_whole_words(batch.data, policy, child.random_state(seed))
        masked = int(np.count_nonzero(records.features["mask_ids"]))
        if child.pass_index == 0:
            child = child.tallying({WORD_TOKENS: word_lengths(records)})
        yield child.holding(records, {"maskable_tokens": maskable, "masked_tokens": masked})
