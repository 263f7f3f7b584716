"""The batches of roberta, gpt, chat and unilm. Their records and converters are in `records/`."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import IntArray, RandomStates
from corpusmill.batching import attention
from corpusmill.batching.batches import USE_CACHE, Batches, Request, Tree
from corpusmill.batching.decoding import DynamicMasker, stored_features
from corpusmill.batching.options import check_whole
from corpusmill.batching.streamed import StreamedBatches
from corpusmill.errors import UsageError
from corpusmill.records import converters
from corpusmill.records.bert_format import MASKED_LM_IDS, own_features
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    MASK_IDS,
    NEXT_SENTENCE_LABELS,
    SEGMENT_IDS,
    TOKEN_TYPE_IDS,
)
from corpusmill.records.separation import article_numbers, first_position, is_packed, special_ids
from corpusmill.task_traits import Objective, Traits, traits_of

# As article_mask, both give positions and nothing else to keep articles apart.
BY_MODEL: Any = object()  # which has been made to go by them
FOR_EXPORT: Any = object()  # which also needs each record's length

Arrays = dict[str, NDArray[Any]]


class Separation(Enum):
    """What a batch has to keep articles apart, beside positions that restart at each."""

    POSITIONS = auto()  # nothing, not even a mask of the padding, which transformers would obey
    POSITIONS_AND_CACHE = auto()  # the same, and use_cache=False, which it needs too
    MASK = auto()  # a square one
    SEGMENTS = auto()  # each position's article, for a mask of the user's own


@dataclass(frozen=True)
class Presentation:
    """Shows what a converter gives under Hugging Face's names, or under bert4keras's.

    Its fields are the loader's arguments that fit a batch to a model. See docs/loading.md.
    """

    traits: Traits
    seq2seq_mask: bool = False
    separation: Separation | None = None
    mask_dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    token_type_ids: bool = True
    lengths: bool = False
    has_replies: bool = False  # in any of a mixture's sources

    def for_numpy(self, seen: converters.Converter) -> Arrays:
        arrays: Arrays = {converters.INPUT_IDS: seen.input_ids}
        if self.seq2seq_mask:
            mask = attention.seq2seq_attention(_token_types(seen), seen.is_token, self.mask_dtype)
            arrays[converters.ATTENTION_MASK] = mask
        elif self.separation in (None, Separation.SEGMENTS):
            arrays[converters.ATTENTION_MASK] = seen.is_token.astype(np.int64)
        if self.token_type_ids:
            arrays[TOKEN_TYPE_IDS.name] = _token_types(seen)
        arrays |= self._apart(seen, converters.POSITION_IDS, converters.ATTENTION_MASK)
        if (labels := seen.labels()) is not None:
            arrays[converters.LABELS] = labels
        if self.separation is Separation.POSITIONS_AND_CACHE:
            arrays[USE_CACHE] = np.array(False)
        if self.lengths:
            arrays[LENGTH.name] = seen.is_token.sum(axis=1)
        if NEXT_SENTENCE_LABELS in seen.features:
            arrays[converters.NEXT_SENTENCE_LABEL] = seen.features[NEXT_SENTENCE_LABELS][:, 0]
        return arrays

    def for_tf(self, seen: converters.Converter) -> tuple[Arrays, Arrays]:
        x: Arrays = {"Input-Token": seen.input_ids, "Input-Segment": _token_types(seen)}
        if self.traits.is_masked:
            is_masked = np.asarray(seen.labels() != IGNORED, np.float32)
            x |= {"token_ids": seen.token_ids, "is_masked": is_masked}
        if LENGTH in seen.features:
            x["is_token"] = seen.is_token.astype(np.float32)
        if self.has_replies:
            x["is_trained"] = np.asarray(seen.labels() != IGNORED, np.float32)
        x |= self._apart(seen, "Input-Position", "Input-Mask")
        if NEXT_SENTENCE_LABELS in seen.features:
            x[NEXT_SENTENCE_LABELS.name] = seen.features[NEXT_SENTENCE_LABELS]
        zeros, objective = np.zeros((len(seen.input_ids), 1), np.float32), self.traits.objective
        return x, {f"{objective}_loss": zeros, f"{objective}_acc": zeros}

    def _apart(self, seen: converters.Converter, positions: str, mask: str) -> Arrays:
        articles = seen.articles
        if articles is None or seen.position_ids is None:
            return {}
        arrays: Arrays = {positions: seen.position_ids}
        if self.separation is Separation.MASK:
            is_causal = self.traits.is_causal
            arrays[mask] = attention.attention_within(
                articles, self.mask_dtype, is_causal=is_causal
            )
        elif self.separation is Separation.SEGMENTS:
            arrays[SEGMENT_IDS.name] = articles
        return arrays


def _token_types(seen: converters.Converter) -> IntArray:
    types = seen.token_type_ids
    return np.zeros(seen.input_ids.shape, np.int64) if types is None else types


def pretraining_batches(
    request: Request,
    *,
    article_mask: bool | str | None = None,
    mask_dtype: Any = "float32",
    position_offset: int | None = None,
    token_type_ids: bool | None = None,
) -> Batches:
    manifest, options = request.manifest, request.options
    traits, special = traits_of(manifest.task), special_ids(manifest.settings)
    if position_offset is None:
        position_offset = first_position(manifest.settings)
    check_whole("position_offset", position_offset, 0)
    if token_type_ids is None:  # GPT-2 would add token 0's embedding to every position
        is_like_bert = special.cls != special.sep and manifest.settings.framing != "article"
        token_type_ids = not traits.is_causal or (is_like_bert and article_mask != "positions")
    has_seq2seq_mask = traits.is_seq2seq and options.seq2seq_mask is not False
    presentation = Presentation(
        traits,
        has_seq2seq_mask and not options.is_for_keras,  # whose models make their own
        _separation(request, article_mask),
        attention.parse_mask_dtype(mask_dtype),
        token_type_ids,
        lengths=article_mask is FOR_EXPORT,
        has_replies=any(traits_of(m.task).has_replies for m in (manifest, *request.mixed_with)),
    )
    is_square = presentation.seq2seq_mask or presentation.separation is Separation.MASK
    batches = StreamedBatches(request, _Decoder(request, presentation, position_offset))
    batches.may_stack = not is_square
    if is_square:
        rows = options.records_per_batch
        if not options.repeat:
            rows = min(rows, request.records)
        attention.check_mask_size(
            rows, batches.width, presentation.mask_dtype, _REMEDIES[traits.objective]
        )
    return batches


_REMEDIES: dict[Objective | None, str] = {
    "lm": 'Pass article_mask="positions", which needs no such mask.',
    "mlm": "Pass model=model to to_torch, or article_mask=False and use the segment_ids.",
    "unilm": "Pass seq2seq_mask=False, and make it on the device from token_type_ids.",
}


def _separation(request: Request, article_mask: bool | str | None) -> Separation | None:
    """How a batch tells its articles apart, if it does."""
    manifest, traits = request.manifest, traits_of(request.manifest.task)
    # BERT's format has its token types under the same name.
    manifests = manifest, *request.mixed_with
    is_dense = all(SEGMENT_IDS in m.schema and MASKED_LM_IDS not in m.schema for m in manifests)
    if article_mask is None or article_mask in (BY_MODEL, FOR_EXPORT):
        if not any(is_packed(each.settings) for each in manifests):
            return None
        if article_mask is not None:
            return Separation.POSITIONS
        needs_mask = not traits.is_causal or (is_dense and request.options.is_for_keras)
        return Separation.MASK if needs_mask else Separation.POSITIONS_AND_CACHE
    if isinstance(article_mask, str) and article_mask != "positions":
        raise UsageError(f'article_mask must be True, False or "positions", got {article_mask!r}')
    if not article_mask:
        return Separation.SEGMENTS if is_dense else None
    if traits.is_seq2seq or manifest.settings.pairs != "none":
        raise UsageError(
            f"each record of {request.folder} is one pair of segments, which must see each other. "
            "Leave article_mask out."
        )
    if article_mask == "positions" and not traits.is_causal:
        raise UsageError(
            f"only a causal model keeps articles apart by their positions, and {request.folder} is "
            f"{manifest.task}. Leave article_mask out."
        )
    return Separation.POSITIONS_AND_CACHE if article_mask == "positions" else Separation.MASK


class _Decoder:
    def __init__(self, request: Request, wanted: Presentation, position_offset: int) -> None:
        folder, manifest = request.folder, request.manifest
        self._request, self._wanted, self._offset = request, wanted, position_offset
        self._converter, self._special = (
            converters.converter_of(manifest.task),
            special_ids(manifest.settings),
        )
        self._masker = DynamicMasker(folder, manifest) if manifest.has_dynamic_masks else None

    def __call__(self, records: list[bytes], states: RandomStates) -> Tree:
        settings = self._request.manifest.settings
        features = own_features(stored_features(self._request, records), settings)
        if self._masker:
            features[MASK_IDS] = self._masker(features, states)
        articles = article_numbers(features, settings) if self._wanted.separation else None
        seen = self._converter(features, self._special, articles, self._offset, states)
        is_for_keras = self._request.options.is_for_keras
        return self._wanted.for_tf(seen) if is_for_keras else self._wanted.for_numpy(seen)
