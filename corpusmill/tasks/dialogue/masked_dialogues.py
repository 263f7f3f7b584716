"""Batches of dialogues: for each round, the inputs as stored, the same masked, and the labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from corpusmill.arrays import BoolArray, IntArray
from corpusmill.batching.attention import HIDDEN
from corpusmill.batching.batches import RECORD_NUMBER, IndexedBatches, Request, Shape, Tree
from corpusmill.batching.options import check_whole
from corpusmill.batching.order import random_states
from corpusmill.batching.spool import Spool
from corpusmill.dataset.stored_tokenizer import stored_tokenizer
from corpusmill.histograms import SOURCES
from corpusmill.records.converters import apply_masks
from corpusmill.records.features import IGNORED, TOKEN_TYPE_IDS
from corpusmill.records.masking import Masker
from corpusmill.records.options import MaskPolicy
from corpusmill.records.packing import NOT_TEXT, WORD_START
from corpusmill.tasks.dialogue import INPUT_IDS, POSITION_IDS, ROUND_LENGTHS, SOURCE
from corpusmill.tasks.dialogue.sampling import Draws, Sweep, Weights, source_weights

_STORED = INPUT_IDS, TOKEN_TYPE_IDS, POSITION_IDS


def _by_round(
    stored: dict[str, IntArray],
    masked_ids: IntArray,
    labels: IntArray,
    attended: BoolArray,
    is_for_keras: bool,
) -> Tree:
    """From arrays of (round, dialogue, position), as wide as the longest round of all."""

    def part(where: Any) -> Tree:
        initial: Tree = {name: ids[where].copy() for name, ids in stored.items()}
        columns = np.where(attended[where], np.float32(0), np.float32(HIDDEN))
        initial["attention_mask"] = columns[..., None, None, :].repeat(columns.shape[-1], axis=-2)
        masked = initial | {"input_ids": masked_ids[where].copy()}
        return _named(initial, masked, labels[where].copy())

    # A tf.data element cannot hold a varying number of tensors, so there the rounds stay an axis.
    if is_for_keras:
        return part(np.s_[:])
    widths = attended.sum(axis=2).max(axis=1).tolist()
    rounds = [part(np.s_[index, :, :width]) for index, width in enumerate(widths)]
    return {name: [each[name] for each in rounds] for name in rounds[0]}


def _named(initial: Tree, masked: Tree, labels: Tree) -> Tree:
    return {"initial_inputs": initial, "masked_inputs": masked, "labels": labels}


class DialogueBatches(IndexedBatches):
    may_stack = False

    def __init__(
        self,
        request: Request,
        *,
        steps: int | None = None,
        weights: Weights | None = None,
        ignore_index: int = IGNORED,
        mask_rate: float = MaskPolicy.mask_rate,
    ) -> None:
        manifest, options = request.manifest, request.options
        check_whole("ignore_index", ignore_index, -(1 << 63))
        if steps is not None:
            check_whole("steps", steps, 1)
        names = manifest.settings.sources
        sizes = np.array([manifest.tallies[SOURCES].get(str(n), 0) for n in range(len(names))])
        chances = source_weights(weights, names, sizes)
        super().__init__(
            request,
            steps=steps and int(steps),
            weights=None if weights is None else chances.tolist(),
        )
        tokenizer = stored_tokenizer(request.folder, manifest)
        self._special, self._ignored = tokenizer.special_ids, int(ignore_index)
        masker = Masker.of(tokenizer, MaskPolicy(mask_rate=mask_rate))
        self._masker = replace(masker, may_mask_nothing=True)
        self._roles = np.full(tokenizer.vocab_size, NOT_TEXT, np.uint8)  # by id
        self._roles[tokenizer.ordinary_ids] = WORD_START

        length = manifest.settings.sequence_length or 0
        limits = dict(zip(_STORED, (tokenizer.vocab_size, 2, length), strict=True))
        self._spool = Spool(request, limits | {ROUND_LENGTHS: length + 1, SOURCE: len(sizes)})
        rounds = self._spool.features[ROUND_LENGTHS].lengths
        self._order: Draws | Sweep
        if steps is None and weights is None:
            self._order = Sweep(rounds, options)
        else:
            steps = steps or -(-len(rounds) // (options.records_per_batch * options.world_size))
            sources = self._spool.features[SOURCE].values.astype(np.int64)
            self._order = Draws(sources, rounds, chances, int(steps), options)
        self.per_epoch = self._order.per_epoch

    def batch(self, epoch: int, index: int) -> Tree:
        options, features = self.options, self._spool.features
        dialogues = self._order.dialogues(epoch, index)
        lengths = features[ROUND_LENGTHS].take(dialogues).values.astype(np.int64)
        attended = np.arange(lengths.max()) < lengths.reshape(len(dialogues), -1, 1)
        stored = {}
        for feature in _STORED:
            padded = np.full(attended.shape, self._special.pad * (feature == INPUT_IDS), np.int64)
            padded[attended] = features[feature].take(dialogues).values
            stored[feature.name] = padded.swapaxes(0, 1)
        ids = stored["input_ids"]
        batch_number = np.array([index * options.world_size + options.rank])
        state = random_states(batch_number, options.split, options.seed, epoch)
        rows = ids.reshape(-1, lengths.max()).astype(np.int32)
        mask_ids = self._masker.mask_ids(rows, self._roles[rows], state)
        masked_ids, labels = apply_masks(ids, mask_ids, self._ignored)
        batch = _by_round(stored, masked_ids, labels, attended.swapaxes(0, 1), options.is_for_keras)
        numbers = {RECORD_NUMBER: dialogues.astype(np.int64)} if options.record_numbers else {}
        return batch | numbers

    def tf_shapes(self, rows: int | None) -> Tree:
        rows = rows if self.options.drop_remainder else None  # a bucket's last batch is short
        ids = Shape((None, rows, None), np.int64)
        mask = Shape((None, rows, 1, None, None), np.float32)
        inputs = {feature.name: ids for feature in _STORED} | {"attention_mask": mask}
        numbers = {RECORD_NUMBER: Shape((rows,), np.int64)} if self.options.record_numbers else {}
        return _named(inputs, inputs, ids) | numbers
