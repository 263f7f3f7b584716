"""Tokens to records of a fixed length."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap

from corpusmill.batch import Batch
from corpusmill.flags import check_choice
from corpusmill.records.dense import pack_densely
from corpusmill.records.options import (
    check_framing,
    check_packing,
    check_sequence_length,
    with_defaults,
)
from corpusmill.records.packers import ArticlePacker, Filler
from corpusmill.records.packing import Records, pack, truncated_tokens
from corpusmill.settings import Compat, Framing, Packing
from corpusmill.tokens.encoder import Tokens
from transforms.step import Step


class Pack(Step):
    """Packs tokens into gpt records, or with `unilm`, into UniLM's.

    Those leave a position free for the [SEP] that the loader inserts. As in `corpusmill build`,
    a decoder's tokenizer gets a stream of framed articles. A WordPiece vocabulary gets records
    between [CLS] and [SEP], and so does any tokenizer if the next step masks them.
    """

    _keeps_state = True

    def __init__(
        self,
        sequence_length: int = 512,
        *,
        unilm: bool = False,
        compat: Compat | None = None,
        packing: Packing | None = None,
        framing: Framing | None = None,
    ) -> None:
        super().__init__()
        check_sequence_length(sequence_length)
        check_choice("compat", compat, Compat)
        check_packing(packing, unilm=unilm, compat=compat, framing=framing)
        check_framing(framing, unilm=unilm, compat=compat)
        self._length, self._unilm, self._compat = sequence_length, unilm, compat
        self._packing, self._framing = packing, framing
        self._is_for_bert = unilm or compat is not None

    def _expect_masking(self) -> None:
        self._is_for_bert = True

    def _process(self, batch: Batch[Tokens]) -> Iterator[Batch[Records]]:
        tokens, length, compat = batch.data, self._length, self._compat is not None
        batch = batch.noting(task="unilm" if self._unilm else "gpt", sequence_length=length)
        is_like_bert = self._is_for_bert or tokens.tokenizer.is_word_piece
        framing, packing = with_defaults(self._framing, self._packing, is_like_bert=is_like_bert)
        if framing == "article" or packing == "stream":
            return self._pack_across_batches(batch.noting(packing=packing), framing, packing)
        if packing == "dense":
            batch, parts = batch.noting(packing="dense"), pack_densely(tokens, length)
        else:
            capacity = length - (3 if self._unilm and not compat else 2)
            parts = pack(tokens, length, capacity, compat=compat)
            if compat:
                batch = batch.counting({"tokens_truncated": truncated_tokens(tokens, capacity)})
        return starmap(holding_records, batch.children(parts))

    def _pack_across_batches(
        self, batch: Batch[Tokens], framing: Framing, packing: Packing
    ) -> Iterator[Batch[Records]]:
        """These packers hold a record back until a later batch of its unit fills it."""
        if batch.first:
            self._packers: dict[str, ArticlePacker | Filler] = {}
        tokenizer = batch.data.tokenizer
        fresh: ArticlePacker | Filler = Filler(tokenizer, self._length)
        if framing == "article":
            fresh = ArticlePacker(tokenizer, self._length, packing)
            batch = batch.noting(framing="article", start_ids=tokenizer.start_ids)
        self._packers.setdefault(batch.split, fresh).add(batch.data)
        splits = [*self._packers] if batch.last else [batch.split]
        parts = ((s, part) for s in splits for part in self._packers[s].take(last=batch.last))
        for child, (split, records) in batch.children(parts):
            yield holding_records(replace(child, split=split), records)


def holding_records(batch: Batch[Tokens], records: Records) -> Batch[Records]:
    return batch.holding(records, records.counts()).with_histograms(records.histograms())
