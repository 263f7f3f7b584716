"""From stored features to what a model is shown, under either family's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray, RandomStates
from corpusmill.batching.attention import attention_within, seq2seq_attention
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    MASK_IDS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
)
from corpusmill.records.separation import POSITION_IDS, next_token_labels, positions_within
from corpusmill.tokens.special import SpecialIds

USE_CACHE = "use_cache"
TARGET_PREFIXES = {"roberta": "mlm", "gpt": "lm", "unilm": "unilm"}

Arrays = dict[str, NDArray[Any]]


class Separation(Enum):
    """What a batch has to keep articles apart, beside positions that restart at each."""

    POSITIONS = auto()  # nothing, not even a mask of the padding, which transformers would obey
    POSITIONS_AND_CACHE = auto()  # the same, and use_cache=False, which it needs too
    MASK = auto()  # a square one
    SEGMENTS = auto()  # each position's article, for a mask of the user's own


@dataclass(frozen=True)
class Presentation:
    """The loader's arguments that fit a batch to a model. See docs/loading.md."""

    seq2seq_mask: bool = False
    separation: Separation | None = None
    mask_dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    position_offset: int = 0
    token_type_ids: bool = True
    lengths: bool = False


@dataclass(frozen=True)
class Inputs:
    task: str
    special: SpecialIds
    shown: IntArray
    original: IntArray
    segments: IntArray
    predicted: BoolArray | None  # None for every position but padding
    stored_lengths: IntArray | None = None  # a column, where the ids cannot tell
    articles: IntArray | None = None  # each position's, from 1, if they are to be kept apart
    pair_labels: IntArray | None = None
    presentation: Presentation = Presentation()

    def __len__(self) -> int:
        return len(self.shown)

    def for_numpy(self) -> Arrays:
        wanted = self.presentation
        arrays: Arrays = {"input_ids": self.shown}
        if wanted.seq2seq_mask:
            mask = seq2seq_attention(self.segments, self._attended, wanted.mask_dtype)
            arrays["attention_mask"] = mask
        elif wanted.separation in (None, Separation.SEGMENTS):
            arrays["attention_mask"] = self._attended.astype(np.int64)
        if wanted.token_type_ids:
            arrays["token_type_ids"] = self.segments
        if self.articles is not None:
            arrays |= self._apart(self.articles, POSITION_IDS, "attention_mask")
        arrays["labels"] = self._labels(arrays.get(POSITION_IDS))
        if wanted.separation is Separation.POSITIONS_AND_CACHE:
            arrays[USE_CACHE] = np.array(False)
        if wanted.lengths:
            arrays[LENGTH.name] = self._attended.sum(axis=1)
        if self.pair_labels is not None:
            arrays["next_sentence_label"] = self.pair_labels[:, 0]
        return arrays

    def for_tf(self) -> tuple[Arrays, Arrays]:
        x: Arrays = {"Input-Token": self.shown, "Input-Segment": self.segments}
        if self.task == "roberta":
            x |= {"token_ids": self.original, "is_masked": np.asarray(self.predicted, np.float32)}
        if self.stored_lengths is not None:
            x["is_token"] = self._attended.astype(np.float32)
        if self.articles is not None:
            x |= self._apart(self.articles, "Input-Position", "Input-Mask")
        if self.pair_labels is not None:
            x["next_sentence_labels"] = self.pair_labels
        zeros, prefix = np.zeros((len(self.shown), 1), np.float32), TARGET_PREFIXES[self.task]
        return x, {f"{prefix}_loss": zeros, f"{prefix}_acc": zeros}

    def _labels(self, positions: IntArray | None) -> IntArray:
        if self.predicted is not None:
            return np.where(self._attended & self.predicted, self.original, IGNORED)
        if positions is None:
            return np.where(self._attended, self.original, IGNORED)
        return next_token_labels(self.original, positions, self.presentation.position_offset)

    @cached_property
    def _attended(self) -> BoolArray:
        stored = self.stored_lengths
        lengths = self.special.lengths(self.original) if stored is None else stored
        return np.arange(self.shown.shape[1]) < lengths

    def _apart(self, articles: IntArray, positions: str, mask: str) -> Arrays:
        wanted, is_causal = self.presentation, self.task == "gpt"
        arrays: Arrays = {positions: positions_within(articles, wanted.position_offset)}
        if wanted.separation is Separation.MASK:
            arrays[mask] = attention_within(articles, wanted.mask_dtype, is_causal=is_causal)
        elif wanted.separation is Separation.SEGMENTS:
            arrays["segment_ids"] = articles
        return arrays


def make_inputs(
    task: str, features: Mapping[Feature, IntArray], special: SpecialIds, states: RandomStates
) -> Inputs:
    token_ids = features[TOKEN_IDS]
    if task == "unilm":
        token_ids, second = split_in_two(token_ids, special, states)
        return Inputs(task, special, token_ids, token_ids, second.astype(np.int64), second)
    segments = features.get(TOKEN_TYPE_IDS, np.zeros(token_ids.shape, np.int64))
    if task == "gpt":
        return Inputs(task, special, token_ids, token_ids, segments, None)
    is_masked = features[MASK_IDS] != 0
    shown = np.where(is_masked, features[MASK_IDS] - 1, token_ids)
    return Inputs(task, special, shown, token_ids, segments, is_masked)


def split_in_two(
    token_ids: IntArray, special: SpecialIds, states: RandomStates
) -> tuple[IntArray, BoolArray]:
    """Insert a [SEP] at a random place inside each record's text. The second segment follows it.

    >>> special = SpecialIds(pad=0, unk=None, cls=1, sep=2, mask=None)
    >>> ids, second = split_in_two(np.array([[1, 7, 8, 9, 2, 0]]), special, np.array([1], "u8"))
    >>> ids[0], second[0].astype(int)
    (array([1, 7, 8, 2, 9, 2]), array([0, 0, 0, 0, 1, 1]))
    """
    columns = np.arange(token_ids.shape[1])
    # A full record, which only bert4keras's rules give, loses its last token of text.
    final = np.minimum(special.lengths(token_ids), columns[-1])
    draws = (states[:, None] & 0xFFFFFFFF).astype(np.int64)
    middle = np.minimum(2 + draws % np.maximum(final - 3, 1), final - 1)
    second = columns > middle
    shifted = np.where(second, np.roll(token_ids, 1, axis=1), token_ids)
    return np.where((columns == middle) | (columns == final), special.sep, shifted), second
