"""Tokens to records of a fixed length."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.records.dense import pack_densely
from corpusmill.records.filling import Filler
from corpusmill.records.packing import Records, pack, truncated_tokens
from corpusmill.settings import Compat, Packing, check_choice, check_packing, check_sequence_length
from corpusmill.tokens.encoder import Tokens
from transforms.step import Collection, Transform, UnitOrder


class Pack(Transform):
    """Packs tokens into gpt records, or with `unilm`, into UniLM's.

    Those leave a position free for the [SEP] that the loader inserts.
    """

    def __init__(
        self,
        sequence_length: int = 512,
        *,
        unilm: bool = False,
        compat: Compat | None = None,
        packing: Packing = "greedy",
    ) -> None:
        super().__init__()
        check_sequence_length(sequence_length)
        check_choice("compat", compat, Compat)
        check_packing(packing, unilm=unilm, compat=compat)
        self._length, self._unilm, self._compat = sequence_length, unilm, compat
        self._packing = packing

    def expand(self, tokens: Collection) -> Collection:
        if self._packing == "stream":
            return tokens | beam.ParDo(_Fill(self._length))
        if self._packing == "dense":
            return tokens | beam.FlatMap(_pack_densely, self._length)
        return tokens | beam.FlatMap(_pack, self._length, self._unilm, self._compat is not None)


def holding_records(batch: Batch[Tokens], records: Records) -> Batch[Records]:
    return batch.holding(records, records.counts()).tallying(records.tallies())


def _pack(batch: Batch[Tokens], length: int, unilm: bool, compat: bool) -> Iterator[Batch[Records]]:
    tokens = batch.data
    capacity = length - (3 if unilm and not compat else 2)
    batch = batch.noting(task="unilm" if unilm else "gpt", sequence_length=length)
    if compat:
        batch = batch.counting({"tokens_truncated": truncated_tokens(tokens, capacity)})
    return starmap(holding_records, batch.children(pack(tokens, length, capacity, compat=compat)))


def _pack_densely(batch: Batch[Tokens], length: int) -> Iterator[Batch[Records]]:
    batch = batch.noting(task="gpt", sequence_length=length, packing="dense")
    return starmap(holding_records, batch.children(pack_densely(batch.data, length)))


class _Fill(beam.DoFn):
    def __init__(self, length: int) -> None:
        self._length = length

    def start_bundle(self) -> None:
        self._order = UnitOrder()

    def process(self, batch: Batch[Tokens]) -> Iterator[Batch[Records]]:
        self._order.check(batch)
        if batch.first:
            self._fillers: dict[str, Filler] = {}
        new = Filler(batch.data.tokenizer, self._length)
        self._fillers.setdefault(batch.split, new).add(batch.data)
        batch = batch.noting(task="gpt", sequence_length=self._length, packing="stream")
        splits = [*self._fillers] if batch.last else [batch.split]
        for child, split in batch.children(splits):
            records = self._fillers[split].take(last=batch.last)
            yield holding_records(replace(child, split=split), records)
