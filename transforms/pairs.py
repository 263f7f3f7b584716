"""Tokens to records of two segments."""

from collections.abc import Iterator

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.flags import check_range
from corpusmill.records.features import NEXT_SENTENCE_LABELS
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MAX_SEQUENCE_LENGTH
from corpusmill.records.packing import Records
from corpusmill.records.pairs import Pairer
from corpusmill.settings import Pairs
from corpusmill.tokens.encoder import Tokens
from transforms.pack import holding_records
from transforms.step import Step


class MakePairs(Step):
    """Takes the place of `Pack`, and makes the passes, since each has its own cuts and labels."""

    def __init__(
        self,
        pairs: Pairs,
        sequence_length: int = 512,
        *,
        passes: int = DEFAULT_PASSES,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if pairs not in ("nsp", "sop"):
            raise UsageError(f"pairs must be nsp or sop, got {pairs!r}. For none, use Pack.")
        check_range("sequence_length", sequence_length, 5, MAX_SEQUENCE_LENGTH)
        check_range("dupe_factor", passes, 1, MAX_PASSES)
        self._pairs, self._length, self._passes, self._seed = pairs, sequence_length, passes, seed

    def _process(self, batch: Batch[Tokens]) -> Iterator[Batch[Records]]:
        pairer, passes = Pairer(batch.data, self._length), self._passes
        batch = batch.noting(sequence_length=self._length, pairs=self._pairs, dupe_factor=passes)
        for one_pass in batch.passes(passes):
            parts = pairer.records(self._pairs, key=str(one_pass.random_state(self._seed)))
            for child, records in one_pass.children(parts):
                if child.pass_index:  # counts are of one pass
                    yield child.holding(records)
                else:
                    negatives = int(records.features[NEXT_SENTENCE_LABELS].sum())
                    yield holding_records(child, records).counting({"negative_pairs": negatives})
