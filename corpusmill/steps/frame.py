"""Tokens to Megatron's sequences."""

from dataclasses import dataclass

from corpusmill.batch import Batch
from corpusmill.records.features import TOKEN_IDS, Table
from corpusmill.records.packers import framed_sequences
from corpusmill.records.packing import one_place_each
from corpusmill.steps.step import Step
from corpusmill.tokens.encoder import Tokens


@dataclass(frozen=True)
class FrameArticles(Step):
    """Takes the place of `Pack` for Megatron, which packs for itself. A record is one article,
    with the tokenizer's end token, and its start token if it adds one.
    """

    def process(self, batch: Batch[Tokens], _: None) -> Batch[Table]:
        tokens, tokenizer = batch.data, batch.data.tokenizer
        ids = framed_sequences(tokens)
        counts = {"records_per_pass": len(ids), "special_tokens": len(ids.values) - len(tokens.ids)}
        batch = batch.noting(
            task="gpt", output_format="megatron", framing="article", start_ids=tokenizer.start_ids
        )
        table = Table({TOKEN_IDS: ids}, tokenizer.files, one_place_each(tokens.places))
        return batch.holding(table, counts)
