"""What a task's converter gives, as a batch under Hugging Face's names or under bert4keras's."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray
from corpusmill.batching.attention import attention_within, seq2seq_attention
from corpusmill.records.converters import (
    ATTENTION_MASK,
    INPUT_IDS,
    LABELS,
    NEXT_SENTENCE_LABEL,
    POSITION_IDS,
    Converter,
)
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    NEXT_SENTENCE_LABELS,
    SEGMENT_IDS,
    TOKEN_TYPE_IDS,
)
from corpusmill.task_traits import Traits

USE_CACHE = "use_cache"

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

    traits: Traits
    seq2seq_mask: bool = False
    separation: Separation | None = None
    mask_dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    token_type_ids: bool = True
    lengths: bool = False


@dataclass(frozen=True)
class Presented:
    seen: Converter
    wanted: Presentation

    def __len__(self) -> int:
        return len(self.seen.input_ids)

    def for_numpy(self) -> Arrays:
        seen, wanted = self.seen, self.wanted
        arrays: Arrays = {INPUT_IDS: seen.input_ids}
        if wanted.seq2seq_mask:
            mask = seq2seq_attention(self._token_types(), seen.is_token, wanted.mask_dtype)
            arrays[ATTENTION_MASK] = mask
        elif wanted.separation in (None, Separation.SEGMENTS):
            arrays[ATTENTION_MASK] = seen.is_token.astype(np.int64)
        if wanted.token_type_ids:
            arrays[TOKEN_TYPE_IDS.name] = self._token_types()
        arrays |= self._apart(POSITION_IDS, ATTENTION_MASK)
        if (labels := seen.labels()) is not None:
            arrays[LABELS] = labels
        if wanted.separation is Separation.POSITIONS_AND_CACHE:
            arrays[USE_CACHE] = np.array(False)
        if wanted.lengths:
            arrays[LENGTH.name] = seen.is_token.sum(axis=1)
        if NEXT_SENTENCE_LABELS in seen.features:
            arrays[NEXT_SENTENCE_LABEL] = seen.features[NEXT_SENTENCE_LABELS][:, 0]
        return arrays

    def for_tf(self) -> tuple[Arrays, Arrays]:
        seen, traits = self.seen, self.wanted.traits
        x: Arrays = {"Input-Token": seen.input_ids, "Input-Segment": self._token_types()}
        if traits.is_masked:
            is_masked = np.asarray(seen.labels() != IGNORED, np.float32)
            x |= {"token_ids": seen.token_ids, "is_masked": is_masked}
        if LENGTH in seen.features:
            x["is_token"] = seen.is_token.astype(np.float32)
        x |= self._apart("Input-Position", "Input-Mask")
        if NEXT_SENTENCE_LABELS in seen.features:
            x[NEXT_SENTENCE_LABELS.name] = seen.features[NEXT_SENTENCE_LABELS]
        zeros = np.zeros((len(self), 1), np.float32)
        return x, {f"{traits.objective}_loss": zeros, f"{traits.objective}_acc": zeros}

    def _token_types(self) -> IntArray:
        types = self.seen.token_type_ids
        return np.zeros(self.seen.input_ids.shape, np.int64) if types is None else types

    def _apart(self, positions: str, mask: str) -> Arrays:
        articles, wanted = self.seen.articles, self.wanted
        if articles is None or self.seen.position_ids is None:
            return {}
        arrays: Arrays = {positions: self.seen.position_ids}
        if wanted.separation is Separation.MASK:
            is_causal = wanted.traits.is_causal
            arrays[mask] = attention_within(articles, wanted.mask_dtype, is_causal=is_causal)
        elif wanted.separation is Separation.SEGMENTS:
            arrays[SEGMENT_IDS.name] = articles
        return arrays
