"""The batches of roberta, gpt and unilm: checking what a loader is asked for, and decoding."""

from dataclasses import replace
from typing import Any

from corpusmill.arrays import RandomStates
from corpusmill.batching.attention import check_mask_size, parse_mask_dtype
from corpusmill.batching.batches import Batches, Request, check_whole
from corpusmill.batching.decoding import DynamicMasker, stored_features
from corpusmill.batching.streamed import StreamedBatches
from corpusmill.errors import UsageError
from corpusmill.records.bert_format import MASKED_LM_IDS, from_bert
from corpusmill.records.features import LENGTH, MASK_IDS, NEXT_SENTENCE_LABELS, SEGMENT_IDS
from corpusmill.records.separation import article_numbers, first_position, is_packed
from corpusmill.tasks.pretraining.inputs import Inputs, Presentation, Separation, make_inputs
from corpusmill.tokens.special import SpecialIds

# As article_mask, both give positions and nothing else to keep articles apart.
BY_MODEL: Any = object()  # which has been made to go by them
FOR_EXPORT: Any = object()  # which also needs each record's length


def pretraining_batches(
    request: Request,
    *,
    article_mask: bool | str | None = None,
    mask_dtype: Any = "float32",
    position_offset: int | None = None,
    token_type_ids: bool | None = None,
) -> Batches:
    manifest, options = request.manifest, request.options
    special = SpecialIds(**manifest.settings.tokenizer["special_ids"])
    if position_offset is None:
        position_offset = first_position(manifest.settings)
    check_whole("position_offset", position_offset, 0)
    if token_type_ids is None:  # GPT-2 would add token 0's embedding to every position
        is_like_bert = special.cls != special.sep and not manifest.is_framed_by_article
        token_type_ids = manifest.task != "gpt" or (is_like_bert and article_mask != "positions")
    has_seq2seq_mask = manifest.task == "unilm" and options.seq2seq_mask is not False
    presentation = Presentation(
        has_seq2seq_mask and not options.is_for_keras,  # whose models make their own
        _separation(request, article_mask),
        parse_mask_dtype(mask_dtype),
        position_offset,
        token_type_ids,
        lengths=article_mask is FOR_EXPORT,
    )
    is_square = presentation.seq2seq_mask or presentation.separation is Separation.MASK
    batches = StreamedBatches(request, _Decoder(request, special, presentation).inputs)
    batches.may_stack = not is_square
    if is_square:
        rows = options.records_per_batch
        if not options.repeat:
            rows = min(rows, sum(shard.records for shard in request.shards))
        check_mask_size(rows, batches.width, presentation.mask_dtype, _REMEDIES[manifest.task])
    return batches


_REMEDIES = {
    "gpt": 'Pass article_mask="positions", which needs no such mask.',
    "roberta": "Pass model=model to to_torch, or article_mask=False and use the segment_ids.",
    "unilm": "Pass seq2seq_mask=False, and make it on the device from token_type_ids.",
}


def _separation(request: Request, article_mask: bool | str | None) -> Separation | None:
    """How a batch tells its articles apart, if it does."""
    manifest = request.manifest
    is_dense = SEGMENT_IDS in manifest.schema and MASKED_LM_IDS not in manifest.schema
    if article_mask is None or article_mask in (BY_MODEL, FOR_EXPORT):
        if not any(is_packed(each.settings) for each in (manifest, *request.mixed_with)):
            return None
        if article_mask is not None:
            return Separation.POSITIONS
        needs_mask = manifest.task != "gpt" or (is_dense and request.options.is_for_keras)
        return Separation.MASK if needs_mask else Separation.POSITIONS_AND_CACHE
    if isinstance(article_mask, str) and article_mask != "positions":
        raise UsageError(f'article_mask must be True, False or "positions", got {article_mask!r}')
    if not article_mask:
        return Separation.SEGMENTS if is_dense else None
    if manifest.task == "unilm" or manifest.settings.pairs != "none":
        raise UsageError(
            f"each record of {request.folder} is one pair of segments, which must see each other. "
            "Leave article_mask out."
        )
    if article_mask == "positions" and manifest.task != "gpt":
        raise UsageError(
            f"only a causal model keeps articles apart by their positions, and {request.folder} is "
            f"{manifest.task}. Leave article_mask out."
        )
    return Separation.POSITIONS_AND_CACHE if article_mask == "positions" else Separation.MASK


class _Decoder:
    def __init__(self, request: Request, special: SpecialIds, presentation: Presentation) -> None:
        folder, manifest = request.folder, request.manifest
        self._request, self._manifest = request, manifest
        self._special, self._presentation = special, presentation
        self._masker = DynamicMasker(folder, manifest) if manifest.has_dynamic_masks else None

    def inputs(self, records: list[bytes], states: RandomStates) -> Inputs:
        manifest = self._manifest
        features = stored_features(self._request, records)
        labels = features[NEXT_SENTENCE_LABELS] if manifest.settings.pairs != "none" else None
        if MASKED_LM_IDS in features:
            features = from_bert(features)
        if self._masker:
            features[MASK_IDS] = self._masker(features, states)
        inputs = make_inputs(manifest.task, features, self._special, states)
        is_separated = self._presentation.separation is not None
        return replace(
            inputs,
            stored_lengths=features.get(LENGTH),
            articles=article_numbers(features, manifest.settings) if is_separated else None,
            pair_labels=labels,
            presentation=self._presentation,
        )
