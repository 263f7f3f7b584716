"""Records to masked records, once for each pass."""

from collections.abc import Iterator

import numpy as np

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.flags import check_range
from corpusmill.histograms import WORD_TOKENS
from corpusmill.records.features import MASK_IDS, WORD_STARTS
from corpusmill.records.masking import in_mask_units, mask_whole_words, word_lengths
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MaskPolicy
from corpusmill.records.packing import WORD_START, Records
from transforms.pack import Pack
from transforms.step import Collection, Step, steps_before


class _Masking(Step):
    def expand(self, records: Collection) -> Collection:
        if isinstance(before := next(steps_before(records), None), Pack):
            before._expect_masking()
        return super().expand(records)


class MaskWholeWords(_Masking):
    """Makes `passes` copies of the records, each with its own masks and order.

    The validation split gets one pass. Records from `MakePairs` are in passes already.
    """

    def __init__(
        self, policy: MaskPolicy | None = None, *, passes: int = DEFAULT_PASSES, seed: int = 0
    ) -> None:
        super().__init__()
        check_range("dupe_factor", passes, 1, MAX_PASSES)
        self._policy, self._passes, self._seed = policy or MaskPolicy(), passes, seed

    def _process(self, batch: Batch[Records]) -> Iterator[Batch[Records]]:
        _require_record_framing(batch)
        policy, passes = self._policy, batch.settings.dupe_factor or self._passes
        batch = batch.noting(task="roberta", **policy.settings, dupe_factor=passes, seed=self._seed)
        maskable = batch.data.text_tokens
        for child in [batch] if batch.pass_index is not None else batch.passes(passes):
            records = mask_whole_words(batch.data, policy, child.random_state(self._seed))
            masked = int(np.count_nonzero(records.features[MASK_IDS]))
            if child.pass_index == 0:
                child = child.with_histograms({WORD_TOKENS: word_lengths(records)})
            yield child.holding(records, {"maskable_tokens": maskable, "masked_tokens": masked})


class MarkWords(_Masking):
    """Stores where words start, so that the loaders draw new masks each epoch, by `policy`."""

    def __init__(self, policy: MaskPolicy | None = None) -> None:
        super().__init__()
        self._policy = policy or MaskPolicy()

    def _process(self, batch: Batch[Records]) -> Iterator[Batch[Records]]:
        _require_record_framing(batch)
        records = in_mask_units(batch.data, self._policy)
        records.tokenizer.require_mask_id()
        batch = batch.noting(task="roberta", masking="dynamic", **self._policy.settings)
        batch = batch.with_histograms({WORD_TOKENS: word_lengths(records)})
        yield batch.holding(records.with_feature(WORD_STARTS, records.roles == WORD_START))


def _require_record_framing(batch: Batch[Records]) -> None:
    if batch.settings.framing == "article":
        raise UsageError('masks need each record between [CLS] and [SEP]. Use framing="record".')
