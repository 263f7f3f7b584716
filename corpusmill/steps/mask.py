"""Records to masked records, once for each pass."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.flags import check_range
from corpusmill.histograms import WORD_TOKENS
from corpusmill.records.features import MASK_IDS, WORD_STARTS
from corpusmill.records.masking import in_mask_units, mask_whole_words, word_lengths
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MaskPolicy
from corpusmill.records.packing import WORD_START, Records
from corpusmill.steps.step import Step


@dataclass(frozen=True)
class MaskWholeWords(Step):
    """Makes `passes` copies of the records, each with its own masks and order.

    The validation split gets one pass. Records from `MakePairs` are in passes already.
    """

    policy: MaskPolicy | None = None
    _: KW_ONLY
    passes: int = DEFAULT_PASSES
    seed: int = 0

    def check(self) -> None:
        check_range("dupe_factor", self.passes, 1, MAX_PASSES)

    def outputs(self, batch: Batch[Records], _: None) -> Iterator[Batch[Records]]:
        _require_record_framing(batch)
        policy, passes = self.policy or MaskPolicy(), batch.settings.dupe_factor or self.passes
        batch = batch.noting(task="roberta", **policy.settings, dupe_factor=passes, seed=self.seed)
        maskable = batch.data.text_tokens
        for child in [batch] if batch.pass_index is not None else batch.passes(passes):
            records = mask_whole_words(batch.data, policy, child.random_state(self.seed))
            masked = int(np.count_nonzero(records.features[MASK_IDS]))
            if child.pass_index == 0:
                child = child.with_histograms({WORD_TOKENS: word_lengths(records)})
            yield child.holding(records, {"maskable_tokens": maskable, "masked_tokens": masked})


@dataclass(frozen=True)
class MarkWords(Step):
    """Stores where words start, so that the loaders draw new masks each epoch, by `policy`."""

    policy: MaskPolicy | None = None

    def process(self, batch: Batch[Records], _: None) -> Batch[Records]:
        _require_record_framing(batch)
        policy = self.policy or MaskPolicy()
        records = in_mask_units(batch.data, policy)
        records.tokenizer.require_mask_id()
        batch = batch.noting(task="roberta", masking="dynamic", **policy.settings)
        batch = batch.with_histograms({WORD_TOKENS: word_lengths(records)})
        return batch.holding(records.with_feature(WORD_STARTS, records.roles == WORD_START))


def _require_record_framing(batch: Batch[Records]) -> None:
    if batch.settings.framing == "article":
        raise UsageError('masks need each record between [CLS] and [SEP]. Use framing="record".')
