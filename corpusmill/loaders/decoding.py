"""From serialized records to their features, and the masks that are drawn at load time."""

from collections.abc import Mapping

import numpy as np

from corpusmill.arrays import BoolArray, IntArray, RandomStates
from corpusmill.batch import TRAIN
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.stored_tokenizer import stored_tokenizer
from corpusmill.loaders.order import damaged
from corpusmill.records.examples import decode_examples
from corpusmill.records.masking import Masker
from corpusmill.records.permutation import scrambled
from corpusmill.records.word_starts import roles_of
from corpusmill.settings import MaskPolicy
from corpusmill.storage import Location


def random_states(numbers: IntArray, split: str, seed: int, epoch: int) -> RandomStates:
    """One for each record, whatever batch, rank or worker it goes to.

    A held-out record keeps its masks, so that its loss can be compared between epochs.
    """
    return scrambled(numbers, f"{seed} {split} {epoch if split == TRAIN else 0}")


def stored_features(
    folder: Location, records: list[bytes], widths: Mapping[str, int | None]
) -> dict[str, IntArray]:
    features, valid = decode_examples(records, widths)
    check_valid(folder, valid, widths)
    return features


def check_valid(folder: Location, valid: BoolArray, widths: Mapping[str, int | None]) -> None:
    if not valid.all():
        raise damaged(folder, f"a record lacks the features {widths}")


class DynamicMasker:
    """From `token_ids` and `word_starts` to `mask_ids`."""

    def __init__(self, folder: Location, manifest: Manifest) -> None:
        tokenizer = stored_tokenizer(folder, manifest)
        policy = MaskPolicy.from_settings(manifest.options)
        self._masker, self._special = Masker.of(tokenizer, policy), tokenizer.special_ids

    def __call__(self, features: Mapping[str, IntArray], states: RandomStates) -> IntArray:
        token_ids = features["token_ids"]
        roles = roles_of(token_ids, features["word_starts"], self._special)
        return self._masker.mask_ids(token_ids.astype(np.int32), roles, states).astype(np.int64)
