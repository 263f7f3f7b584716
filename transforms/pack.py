"""Tokens to records of a fixed length."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import starmap

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.errors import UsageError
from corpusmill.records.article_packing import ArticlePacker
from corpusmill.records.dense import pack_densely
from corpusmill.records.filling import Filler
from corpusmill.records.packing import Records, pack, truncated_tokens
from corpusmill.settings import (
    Compat,
    Framing,
    Packing,
    check_choice,
    check_framing,
    check_packing,
    check_sequence_length,
)
from corpusmill.tokens.encoder import Tokens
from corpusmill.tokens.tokenizer import Tokenizer
from transforms.step import Collection, Transform, UnitOrder


class Pack(Transform):
    """Packs tokens into gpt records, or with `unilm`, into UniLM's.

    Those leave a position free for the [SEP] that the loader inserts. A decoder that is not built
    on BERT wants `framing="article"`. Records that will be masked need the default.
    """

    def __init__(
        self,
        sequence_length: int = 512,
        *,
        unilm: bool = False,
        compat: Compat | None = None,
        packing: Packing = "greedy",
        framing: Framing = "record",
    ) -> None:
        super().__init__()
        check_sequence_length(sequence_length)
        check_choice("compat", compat, Compat)
        check_packing(packing, unilm=unilm, compat=compat)
        check_framing(framing, unilm=unilm, compat=compat)
        self._length, self._unilm, self._compat = sequence_length, unilm, compat
        self._packing, self._framing = packing, framing

    def expand(self, tokens: Collection) -> Collection:
        length, packing = self._length, self._packing
        if self._framing == "article":
            new_packer = partial(ArticlePacker, length=length, packing=packing)
            return tokens | beam.ParDo(_PackAcrossBatches(new_packer, length, packing))
        if packing == "stream":
            new_filler = partial(Filler, length=length)
            return tokens | beam.ParDo(_PackAcrossBatches(new_filler, length, packing))
        if packing == "dense":
            return tokens | beam.FlatMap(_pack_densely, self._length)
        return tokens | beam.FlatMap(_pack, self._length, self._unilm, self._compat is not None)


def holding_records(batch: Batch[Tokens], records: Records) -> Batch[Records]:
    return batch.holding(records, records.counts()).tallying(records.tallies())


def require_record_framing(batch: Batch[Records]) -> None:
    if batch.settings.get("framing") == "article":
        raise UsageError('masks need each record between [CLS] and [SEP]. Use framing="record".')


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


class _PackAcrossBatches(beam.DoFn):
    """For the packers that hold a record back until a later batch of its unit fills it."""

    def __init__(
        self,
        new_packer: Callable[[Tokenizer], ArticlePacker | Filler],
        length: int,
        packing: Packing,
    ) -> None:
        self._new_packer, self._length, self._packing = new_packer, length, packing

    def start_bundle(self) -> None:
        self._order = UnitOrder()

    def process(self, batch: Batch[Tokens]) -> Iterator[Batch[Records]]:
        self._order.check(batch)
        if batch.first:
            self._packers: dict[str, ArticlePacker | Filler] = {}
        tokenizer = batch.data.tokenizer
        packer = self._packers.setdefault(batch.split, self._new_packer(tokenizer))
        packer.add(batch.data)
        batch = batch.noting(task="gpt", sequence_length=self._length, packing=self._packing)
        if isinstance(packer, ArticlePacker):
            batch = batch.noting(framing="article", start_ids=tokenizer.start_ids)
        splits = [*self._packers] if batch.last else [batch.split]
        parts = ((s, part) for s in splits for part in self._packers[s].take(last=batch.last))
        for child, (split, records) in batch.children(parts):
            yield holding_records(replace(child, split=split), records)
