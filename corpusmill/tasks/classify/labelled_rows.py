"""Batches of labelled rows."""

from functools import partial

from corpusmill.arrays import RandomStates
from corpusmill.batching.batches import Request, Tree
from corpusmill.batching.decoding import stored_features
from corpusmill.batching.streamed import StreamedBatches
from corpusmill.records.features import TOKEN_TYPE_IDS
from corpusmill.tasks.classify import MASK, ROW, X, Y


def labelled_batches(request: Request, *, with_rows: bool = False) -> StreamedBatches:
    return StreamedBatches(request, partial(_labelled, request, with_rows))


def _labelled(request: Request, with_rows: bool, records: list[bytes], _: RandomStates) -> Tree:
    features = stored_features(request, records)
    x, mask, labels = features[X], features[MASK], features[Y][:, 0]
    extras = {ROW.name: features[ROW][:, 0]} if with_rows else {}
    if TOKEN_TYPE_IDS in features:  # of pairs
        extras[TOKEN_TYPE_IDS.name] = features[TOKEN_TYPE_IDS]
    if request.options.is_for_keras:
        return {X.name: x, MASK.name: mask} | extras, labels
    return {"input_ids": x, "attention_mask": mask, "labels": labels} | extras
