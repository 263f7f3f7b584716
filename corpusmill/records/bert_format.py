"""The features that Google's BERT `run_pretraining.py` reads, to and from our own."""

from collections.abc import Mapping

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.records.packing import Records
from corpusmill.records.table import Table


def to_bert(records: Records, predictions: int) -> Table:
    token_ids, mask_ids = records.features["token_ids"], records.features["mask_ids"]
    rows, columns = np.nonzero(mask_ids)
    counts = np.count_nonzero(mask_ids, axis=1)
    offsets, zeros = offsets_of(counts), np.zeros_like(token_ids)
    features = {
        "input_ids": np.where(mask_ids, mask_ids - 1, token_ids),
        "input_mask": (np.arange(token_ids.shape[1]) < records.used[:, None]).astype(np.int32),
        "segment_ids": records.features.get("token_type_ids", zeros),
        "masked_lm_positions": Ragged(columns, offsets).padded(predictions, 0),
        "masked_lm_ids": Ragged(token_ids[rows, columns], offsets).padded(predictions, 0),
        "masked_lm_weights": (np.arange(predictions) < counts[:, None]).astype(np.float32),
        "next_sentence_labels": records.features.get("next_sentence_labels", zeros[:, :1]),
    }
    return Table(features, records.tokenizer.files)


def from_bert(features: Mapping[str, IntArray]) -> dict[str, IntArray]:
    """Position 0 is [CLS], which is never masked, so it marks a slot that is not used."""
    shown, positions = features["input_ids"], features["masked_lm_positions"]
    rows, slots = np.nonzero(positions)
    where = rows, positions[rows, slots]
    token_ids, mask_ids = shown.copy(), np.zeros_like(shown)
    token_ids[where], mask_ids[where] = features["masked_lm_ids"][rows, slots], shown[where] + 1
    return {"token_ids": token_ids, "mask_ids": mask_ids, "token_type_ids": features["segment_ids"]}
