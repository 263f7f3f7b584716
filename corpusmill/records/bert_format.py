"""The features that Google's BERT `run_pretraining.py` reads, to and from our own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.records.features import (
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    SEGMENT_IDS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
    Table,
)
from corpusmill.records.packing import Records

INPUT_IDS = Feature("input_ids", "ids")
INPUT_MASK = Feature("input_mask", "attention")
MASKED_LM_POSITIONS = Feature("masked_lm_positions")
MASKED_LM_IDS = Feature("masked_lm_ids", "ids")
MASKED_LM_WEIGHTS = Feature("masked_lm_weights", "weights")


def to_bert(records: Records, predictions: int) -> Table:
    features = bert_features(records.features, records.used, predictions)
    return Table(features, records.tokenizer.files, records.origins)


def bert_features(
    own: Mapping[Feature, NDArray[Any]], used: IntArray, predictions: int
) -> dict[Feature, NDArray[Any]]:
    token_ids, mask_ids = own[TOKEN_IDS], own[MASK_IDS]
    rows, columns = np.nonzero(mask_ids)
    counts = np.count_nonzero(mask_ids, axis=1)
    offsets, zeros = offsets_of(counts), np.zeros_like(token_ids)
    return {
        INPUT_IDS: np.where(mask_ids, mask_ids - 1, token_ids),
        INPUT_MASK: (np.arange(token_ids.shape[1]) < used[:, None]).astype(np.int32),
        SEGMENT_IDS: own.get(TOKEN_TYPE_IDS, zeros),
        MASKED_LM_POSITIONS: Ragged(columns, offsets).padded(predictions, 0),
        MASKED_LM_IDS: Ragged(token_ids[rows, columns], offsets).padded(predictions, 0),
        MASKED_LM_WEIGHTS: (np.arange(predictions) < counts[:, None]).astype(np.float32),
        NEXT_SENTENCE_LABELS: own.get(NEXT_SENTENCE_LABELS, zeros[:, :1]),
    }


def from_bert(features: Mapping[Feature, IntArray]) -> dict[Feature, IntArray]:
    """Position 0 is [CLS], which is never masked, so it marks a slot that is not used."""
    shown, positions = features[INPUT_IDS], features[MASKED_LM_POSITIONS]
    rows, slots = np.nonzero(positions)
    where = rows, positions[rows, slots]
    token_ids, mask_ids = shown.copy(), np.zeros_like(shown)
    token_ids[where], mask_ids[where] = features[MASKED_LM_IDS][rows, slots], shown[where] + 1
    return {TOKEN_IDS: token_ids, MASK_IDS: mask_ids, TOKEN_TYPE_IDS: features[SEGMENT_IDS]}
