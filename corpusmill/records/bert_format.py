"""The features that Google's BERT `run_pretraining.py` reads, to and from our own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.records.converters import apply_masks, to_mask_ids
from corpusmill.records.features import (
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
    Table,
)
from corpusmill.records.packing import Records
from corpusmill.settings import Settings

INPUT_IDS = Feature("input_ids", "ids")
INPUT_MASK = Feature("input_mask", "attention")
INPUT_TYPE_IDS = Feature("segment_ids")  # token types, where our own segment_ids number articles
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
        INPUT_IDS: apply_masks(token_ids, mask_ids)[0],
        INPUT_MASK: (np.arange(token_ids.shape[1]) < used[:, None]).astype(np.int32),
        INPUT_TYPE_IDS: own.get(TOKEN_TYPE_IDS, zeros),
        MASKED_LM_POSITIONS: Ragged(columns, offsets).padded(predictions, 0),
        MASKED_LM_IDS: Ragged(token_ids[rows, columns], offsets).padded(predictions, 0),
        MASKED_LM_WEIGHTS: (np.arange(predictions) < counts[:, None]).astype(np.float32),
        NEXT_SENTENCE_LABELS: own.get(NEXT_SENTENCE_LABELS, zeros[:, :1]),
    }


def own_features(stored: Mapping[Feature, IntArray], settings: Settings) -> dict[Feature, IntArray]:
    """The features as we would have stored them, whichever the record format is."""
    if MASKED_LM_IDS not in stored:
        return dict(stored)
    shown, positions = stored[INPUT_IDS], stored[MASKED_LM_POSITIONS]
    rows, slots = np.nonzero(positions)  # [CLS] is never masked, so 0 marks a slot that is not used
    where = rows, positions[rows, slots]
    token_ids, mask_ids = shown.copy(), np.zeros_like(shown)
    token_ids[where] = stored[MASKED_LM_IDS][rows, slots]
    mask_ids[where] = to_mask_ids(shown[where])
    own = {TOKEN_IDS: token_ids, MASK_IDS: mask_ids, TOKEN_TYPE_IDS: stored[INPUT_TYPE_IDS]}
    if settings.pairs != "none":
        own[NEXT_SENTENCE_LABELS] = stored[NEXT_SENTENCE_LABELS]
    return own
