"""Tokens to records of a fixed length."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import starmap
from typing import ClassVar

from corpusmill.batch import Batch
from corpusmill.records.dense import pack_densely
from corpusmill.records.options import check_framing, check_packing, check_sequence_length
from corpusmill.records.packers import ArticlePacker, Filler
from corpusmill.records.packing import Records, pack, truncated_tokens
from corpusmill.settings import Compat, Framing, Packing
from corpusmill.steps.step import Step
from corpusmill.tokens.encoder import Tokens

Packers = dict[str, ArticlePacker | Filler]  # by split


@dataclass(frozen=True)
class Pack(Step):
    """Packs tokens into gpt records, or with `unilm`, into UniLM's.

    Those leave a position free for the [SEP] that the loader inserts. As in `corpusmill build`,
    a decoder's tokenizer gets a stream of framed articles. A WordPiece vocabulary gets records
    between [CLS] and [SEP], and so does any tokenizer if the next step masks them.
    """

    keeps_state: ClassVar[bool] = True

    sequence_length: int = 512
    _: KW_ONLY
    unilm: bool = False
    compat: Compat | None = None
    packing: Packing | None = None
    framing: Framing | None = None

    def check(self) -> None:
        check_sequence_length(self.sequence_length)
        check_packing(self.packing, unilm=self.unilm, compat=self.compat, framing=self.framing)
        check_framing(self.framing, unilm=self.unilm, compat=self.compat)

    def arrangement(self, *, is_word_piece: bool) -> tuple[Framing, Packing]:
        """How records are framed and packed, where the user has left either open.

        >>> Pack().arrangement(is_word_piece=True), Pack().arrangement(is_word_piece=False)
        (('record', 'greedy'), ('article', 'stream'))
        """
        is_like_bert = is_word_piece or self.unilm or self.compat
        framing = self.framing or (
            "record" if is_like_bert and self.packing != "none" else "article"
        )
        return framing, self.packing or ("stream" if framing == "article" else "greedy")

    def prepare(self, _: None) -> Packers:
        return {}

    def outputs(self, batch: Batch[Tokens], packers: Packers) -> Iterator[Batch[Records]]:
        tokens, length, truncates = batch.data, self.sequence_length, self.compat is not None
        batch = batch.noting(task="unilm" if self.unilm else "gpt", sequence_length=length)
        framing, packing = self.arrangement(is_word_piece=tokens.tokenizer.is_word_piece)
        if framing == "article" or packing == "stream":
            return self._across_batches(batch.noting(packing=packing), framing, packers)
        if packing == "dense":
            batch, parts = batch.noting(packing="dense"), pack_densely(tokens, length)
        else:
            capacity = length - (3 if self.unilm and not truncates else 2)
            parts = pack(tokens, length, capacity, truncates=truncates)
            if truncates:
                batch = batch.counting({"tokens_truncated": truncated_tokens(tokens, capacity)})
        return starmap(holding_records, batch.children(parts))

    def _across_batches(
        self, batch: Batch[Tokens], framing: Framing, packers: Packers
    ) -> Iterator[Batch[Records]]:
        """These packers hold a record back until a later batch of its unit fills it."""
        if batch.first:
            packers.clear()
        tokenizer = batch.data.tokenizer
        fresh: ArticlePacker | Filler = Filler(tokenizer, self.sequence_length)
        if framing == "article":
            fresh = ArticlePacker(tokenizer, self.sequence_length, batch.settings.packing)
            batch = batch.noting(framing="article", start_ids=tokenizer.start_ids)
        packers.setdefault(batch.split, fresh).add(batch.data)
        splits = [*packers] if batch.last else [batch.split]
        parts = ((s, part) for s in splits for part in packers[s].take(last=batch.last))
        for child, (split, records) in batch.children(parts):
            yield holding_records(replace(child, split=split), records)


def holding_records(batch: Batch[Tokens], records: Records) -> Batch[Records]:
    return batch.holding(records, records.counts()).with_histograms(records.histograms())
