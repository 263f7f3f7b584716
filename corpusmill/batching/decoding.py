"""From serialized records to their features, and the masks that are drawn at load time."""

from collections.abc import Mapping

import numpy as np

from corpusmill.arrays import IntArray, Ragged, RandomStates
from corpusmill.batching.batches import Request
from corpusmill.batching.order import damaged
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.stored_tokenizer import stored_tokenizer
from corpusmill.records.features import TOKEN_IDS, WORD_STARTS, Feature, Schema
from corpusmill.records.masking import Masker, roles_of
from corpusmill.records.options import MaskPolicy
from corpusmill.storage import Location


def stored_lists(request: Request, records: list[bytes], schema: Schema) -> dict[Feature, Ragged]:
    features, valid = request.manifest.shard_format.decode(records, schema)
    if not valid.all():
        raise damaged(request.folder, f"a record lacks the features {request.manifest.features}")
    return features


def stored_features(request: Request, records: list[bytes]) -> dict[Feature, IntArray]:
    """A matrix for each feature, all of which have a width."""
    schema = request.manifest.schema
    lists = stored_lists(request, records, schema).items()
    return {each: rows.values.reshape(len(records), schema[each] or 0) for each, rows in lists}


class DynamicMasker:
    """From `token_ids` and `word_starts` to `mask_ids`."""

    def __init__(self, folder: Location, manifest: Manifest) -> None:
        tokenizer = stored_tokenizer(folder, manifest)
        policy = MaskPolicy.from_settings(manifest.settings)
        self._masker, self._special = Masker.of(tokenizer, policy), tokenizer.special_ids

    def __call__(self, features: Mapping[Feature, IntArray], states: RandomStates) -> IntArray:
        token_ids = features[TOKEN_IDS]
        roles = roles_of(token_ids, features[WORD_STARTS], self._special)
        return self._masker.mask_ids(token_ids.astype(np.int32), roles, states).astype(np.int64)
