"""Batches of labelled rows."""

from dataclasses import dataclass
from functools import partial

from corpusmill.batching.batches import Request, Tree
from corpusmill.batching.streamed import Stored, StreamedBatches, decode_as
from corpusmill.records.features import TOKEN_TYPE_IDS
from corpusmill.tasks.classify import MASK, ROW, X, Y


@dataclass(frozen=True)
class Labelled(Stored):
    with_rows: bool

    def for_numpy(self) -> Tree:
        x, mask, y = (self.features[each] for each in (X, MASK, Y))
        return {"input_ids": x, "attention_mask": mask, "labels": y[:, 0]} | self._extras()

    def for_tf(self) -> Tree:
        inputs = {each.name: self.features[each] for each in (X, MASK)}
        return inputs | self._extras(), self.features[Y][:, 0]

    def _extras(self) -> Tree:
        extras = {ROW.name: self.features[ROW][:, 0]} if self.with_rows else {}
        if TOKEN_TYPE_IDS in self.features:  # of pairs
            extras[TOKEN_TYPE_IDS.name] = self.features[TOKEN_TYPE_IDS]
        return extras


def labelled_batches(request: Request, *, with_rows: bool = False) -> StreamedBatches:
    labelled = partial(Labelled, with_rows=with_rows)
    return StreamedBatches(request, partial(decode_as, labelled, request))
