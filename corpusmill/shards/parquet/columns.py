"""From stored features to the columns that Hugging Face's models take, and back with no loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.records import bert_format as bert
from corpusmill.records.converters import (
    ATTENTION_MASK,
    INPUT_IDS,
    LABELS,
    NEXT_SENTENCE_LABEL,
    POSITION_IDS,
    converter_of,
)
from corpusmill.records.features import (
    IGNORED,
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
    Schema,
)
from corpusmill.records.mask_ids import to_mask_ids
from corpusmill.records.separation import article_numbers, first_position, is_packed, special_ids
from corpusmill.settings import Settings

Features = Mapping[Feature, NDArray[Any]]
Columns = dict[str, NDArray[Any]]

_NAMES = {MASK_IDS: LABELS, NEXT_SENTENCE_LABELS: NEXT_SENTENCE_LABEL}
_NAMES_BY_KIND = {"attention": ATTENTION_MASK, "label": LABELS}


def to_columns(stored: Features, settings: Settings) -> Columns:
    """What the task's converter gives, and then the features that those columns do not hold."""
    features = bert.own_features(stored, settings)
    others = {_name(each, features): rows for each, rows in features.items() if each != MASK_IDS}
    if TOKEN_IDS not in features:
        return others
    features[TOKEN_IDS] = np.ascontiguousarray(features[TOKEN_IDS])
    articles = article_numbers(features, settings) if is_packed(settings) else None
    convert = converter_of(settings.task)
    seen = convert(features, special_ids(settings), articles, first_position(settings))
    columns: Columns = {INPUT_IDS: seen.input_ids}
    # transformers keeps articles apart by their positions, but only if there is no mask.
    if seen.position_ids is None:
        columns[ATTENTION_MASK] = seen.is_token
    else:
        columns[POSITION_IDS] = seen.position_ids
    if (labels := seen.labels()) is not None:
        columns[LABELS] = labels
    return columns | {name: rows for name, rows in others.items() if name != INPUT_IDS}


def needed_columns(schema: Schema) -> list[str] | None:
    """Those that `from_columns` reads, or None for all. An open shard holds a page of each."""
    if bert.MASKED_LM_IDS in schema:
        return None
    return [_name(each, schema) for each in schema]


def from_columns(columns: Columns, schema: Schema) -> Features:
    if bert.MASKED_LM_IDS in schema:
        own = _unmasked(columns) | {TOKEN_TYPE_IDS: columns[TOKEN_TYPE_IDS.name]}
        if NEXT_SENTENCE_LABEL in columns:
            own[NEXT_SENTENCE_LABELS] = columns[NEXT_SENTENCE_LABEL]
        used, predictions = columns[ATTENTION_MASK].sum(axis=1), schema[bert.MASKED_LM_IDS]
        return bert.bert_features(own, used, predictions or 0)
    own = _unmasked(columns) if MASK_IDS in schema else {}
    return {each: own[each] if each in own else columns[_name(each, schema)] for each in schema}


def _name(feature: Feature, among: Mapping[Feature, object]) -> str:
    if feature == next(iter(among)):
        return INPUT_IDS
    return _NAMES.get(feature) or _NAMES_BY_KIND.get(feature.kind, feature.name)


def _unmasked(columns: Columns) -> dict[Feature, NDArray[Any]]:
    shown, labels = columns[INPUT_IDS], columns[LABELS]
    is_masked = labels != IGNORED
    return {TOKEN_IDS: np.where(is_masked, labels, shown), MASK_IDS: to_mask_ids(shown, is_masked)}
