"""From stored features to the columns that Hugging Face's models take, and back with no loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IdArray
from corpusmill.kernel import kernel
from corpusmill.records import bert_format as bert
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
    Schema,
)
from corpusmill.records.separation import (
    POSITION_IDS,
    article_numbers,
    first_position,
    is_packed,
    next_token_labels,
    positions_within,
)
from corpusmill.settings import Settings
from corpusmill.tokens.special import SpecialIds

Features = Mapping[Feature, NDArray[Any]]
Columns = dict[str, NDArray[Any]]

INPUT_IDS, ATTENTION_MASK, LABELS = "input_ids", "attention_mask", "labels"

_NAMES_BY_KIND = {"attention": ATTENTION_MASK, "label": LABELS}


def to_columns(features: Features, settings: Settings) -> Columns:
    if bert.MASKED_LM_IDS in features:
        pairs = (
            {NEXT_SENTENCE_LABELS: features[NEXT_SENTENCE_LABELS]}
            if settings.pairs != "none"
            else {}
        )
        features = bert.from_bert(features) | pairs
    others = {_name(feature, features): rows for feature, rows in features.items()}
    if TOKEN_IDS not in features:
        return others
    ids = np.ascontiguousarray(features[TOKEN_IDS])
    special = SpecialIds(**settings.tokenizer["special_ids"])
    columns: Columns = {INPUT_IDS: ids}
    is_causal = settings.task == "gpt"
    if is_packed(settings):
        # transformers keeps articles apart by their positions, but only if there is no mask.
        articles = article_numbers(features, settings)
        columns[POSITION_IDS] = positions_within(articles, first_position(settings))
        if is_causal:
            columns[LABELS] = next_token_labels(ids, columns[POSITION_IDS])
    else:
        lengths = features[LENGTH] if LENGTH in features else special.lengths(ids)
        columns[ATTENTION_MASK] = np.arange(ids.shape[1], dtype=np.int32) < lengths.astype(np.int32)
        if is_causal:
            columns[LABELS] = np.where(columns[ATTENTION_MASK], ids, IGNORED)
    if MASK_IDS in features:
        columns[INPUT_IDS], columns[LABELS] = _masked(
            ids, np.ascontiguousarray(others.pop(MASK_IDS.name))
        )
    return columns | {name: rows for name, rows in others.items() if name != INPUT_IDS}


def needed_columns(schema: Schema) -> list[str] | None:
    """Those that `from_columns` reads, or None for all. An open shard holds a page of each."""
    if bert.MASKED_LM_IDS in schema:
        return None
    return [LABELS if each == MASK_IDS else _name(each, schema) for each in schema]


def from_columns(columns: Columns, schema: Schema) -> Features:
    if bert.MASKED_LM_IDS in schema:
        own = _unmasked(columns) | {TOKEN_TYPE_IDS: columns[TOKEN_TYPE_IDS.name]}
        if (name := _name(NEXT_SENTENCE_LABELS, schema)) in columns:
            own[NEXT_SENTENCE_LABELS] = columns[name]
        used, predictions = columns[ATTENTION_MASK].sum(axis=1), schema[bert.MASKED_LM_IDS]
        return bert.bert_features(own, used, predictions or 0)
    own = _unmasked(columns) if MASK_IDS in schema else {}
    return {each: own[each] if each in own else columns[_name(each, schema)] for each in schema}


def _name(feature: Feature, among: Mapping[Feature, object]) -> str:
    if feature == next(iter(among)):
        return INPUT_IDS
    if feature == NEXT_SENTENCE_LABELS:
        return "next_sentence_label"
    return _NAMES_BY_KIND.get(feature.kind, feature.name)


@kernel
def _masked(token_ids: IdArray, mask_ids: IdArray) -> tuple[IdArray, IdArray]:
    """What the model is shown, and the labels. np.where would branch at each random mask."""
    shown, labels = np.empty(token_ids.shape, np.int32), np.empty(token_ids.shape, np.int32)
    for row in range(len(token_ids)):
        for column in range(token_ids.shape[1]):
            token, mask = token_ids[row, column], mask_ids[row, column]
            shown[row, column] = mask - 1 if mask else token
            labels[row, column] = token if mask else IGNORED
    return shown, labels


def _unmasked(columns: Columns) -> dict[Feature, NDArray[Any]]:
    shown, labels = columns[INPUT_IDS], columns[LABELS]
    is_masked = labels != IGNORED
    return {TOKEN_IDS: np.where(is_masked, labels, shown), MASK_IDS: (shown + 1) * is_masked}
