"""From serialized records to model inputs, with the masks that are drawn at load time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corpusmill.arrays import BoolArray, IntArray, RandomStates
from corpusmill.batch import TRAIN
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.stored_tokenizer import stored_tokenizer
from corpusmill.loaders.inputs import Inputs, make_inputs
from corpusmill.loaders.order import damaged
from corpusmill.records.bert_format import from_bert
from corpusmill.records.examples import decode_examples
from corpusmill.records.masking import Masker
from corpusmill.records.permutation import scrambled
from corpusmill.records.word_starts import roles_of
from corpusmill.settings import MaskPolicy
from corpusmill.storage import Location
from corpusmill.tokens.special import SpecialIds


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


class Decoder:
    """For roberta, gpt and unilm."""

    def __init__(self, folder: Location, manifest: Manifest) -> None:
        self._folder, self._task, self._widths = folder, manifest.task, manifest.int_features
        self._has_pairs = "pairs" in manifest.options
        self._special = SpecialIds(**manifest.tokenizer["special_ids"])
        self._masker = DynamicMasker(folder, manifest) if manifest.has_dynamic_masks else None

    def inputs(
        self, records: list[bytes], states: RandomStates, seq2seq_mask: bool, article_mask: bool
    ) -> Inputs:
        features = stored_features(self._folder, records, self._widths)
        labels = features["next_sentence_labels"] if self._has_pairs else None
        if "masked_lm_ids" in features:
            features = from_bert(features)
        if self._masker:
            features["mask_ids"] = self._masker(features, states)
        inputs = make_inputs(self._task, features, self._special, states)
        return replace(
            inputs,
            articles=features.get("segment_ids"),
            pair_labels=labels,
            seq2seq_mask=seq2seq_mask,
            article_mask=article_mask,
        )
