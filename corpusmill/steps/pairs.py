"""Tokens to records of two segments."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.flags import check_range
from corpusmill.records.features import NEXT_SENTENCE_LABELS
from corpusmill.records.options import DEFAULT_PASSES, MAX_PASSES, MAX_SEQUENCE_LENGTH
from corpusmill.records.packing import Records
from corpusmill.records.pairs import Pairer
from corpusmill.settings import Pairs
from corpusmill.steps.pack import holding_records
from corpusmill.steps.step import Step
from corpusmill.tokens.encoder import Tokens


@dataclass(frozen=True)
class MakePairs(Step):
    """Takes the place of `Pack`, and makes the passes, since each has its own cuts and labels."""

    pairs: Pairs
    sequence_length: int = 512
    _: KW_ONLY
    passes: int = DEFAULT_PASSES
    seed: int = 0

    def __post_init__(self) -> None:
        if self.pairs not in ("nsp", "sop"):
            raise UsageError(f"pairs must be nsp or sop, got {self.pairs!r}. For none, use Pack.")
        check_range("sequence_length", self.sequence_length, 5, MAX_SEQUENCE_LENGTH)
        check_range("dupe_factor", self.passes, 1, MAX_PASSES)

    def outputs(self, batch: Batch[Tokens], _: None) -> Iterator[Batch[Records]]:
        pairer, passes = Pairer(batch.data, self.sequence_length), self.passes
        batch = batch.noting(
            sequence_length=self.sequence_length, pairs=self.pairs, dupe_factor=passes
        )
        for one_pass in batch.passes(passes):
            parts = pairer.records(self.pairs, key=str(one_pass.random_state(self.seed)))
            for child, records in one_pass.children(parts):
                if child.pass_index:  # counts are of one pass
                    yield child.holding(records)
                else:
                    negatives = int(records.features[NEXT_SENTENCE_LABELS].sum())
                    yield holding_records(child, records).counting({"negative_pairs": negatives})
