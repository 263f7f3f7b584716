"""From stored features to what a model is shown, under either family's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray, RandomStates
from corpusmill.tokens.special import SpecialIds

IGNORED = -100  # the label that PyTorch's losses pass over
HIDDEN = -1e9  # in an additive attention mask
TARGET_PREFIXES = {"roberta": "mlm", "gpt": "lm", "unilm": "unilm"}

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Inputs:
    task: str
    special: SpecialIds
    shown: IntArray
    original: IntArray
    segments: IntArray
    predicted: BoolArray | None  # None for every position but padding
    seq2seq_mask: bool = False
    articles: IntArray | None = None  # dense records' segment_ids
    article_mask: bool = True
    pair_labels: IntArray | None = None

    def __len__(self) -> int:
        return len(self.shown)

    def for_numpy(self) -> Arrays:
        attended = np.arange(self.shown.shape[1]) < self.special.lengths(self.original)
        predicted = attended if self.predicted is None else attended & self.predicted
        arrays: Arrays = {
            "input_ids": self.shown,
            "attention_mask": (
                seq2seq_attention(self.segments, attended)
                if self.seq2seq_mask
                else attended.astype(np.int64)
            ),
            "token_type_ids": self.segments,
            "labels": np.where(predicted, self.original, IGNORED),
        }
        if self.articles is not None:
            arrays |= self._apart(self.articles, "position_ids", "attention_mask")
            if self.task == "gpt":  # the article before says nothing of this one's first token
                arrays["labels"][arrays["position_ids"] == 0] = IGNORED
        if self.pair_labels is not None:
            arrays["next_sentence_label"] = self.pair_labels[:, 0]
        if self.task == "gpt" and self.special.cls == self.special.sep:
            del arrays["token_type_ids"]  # GPT-2 would add token 0's embedding to every position
        return arrays

    def for_tf(self) -> tuple[Arrays, Arrays]:
        x: Arrays = {"Input-Token": self.shown, "Input-Segment": self.segments}
        if self.task == "roberta":
            x |= {"token_ids": self.original, "is_masked": np.asarray(self.predicted, np.float32)}
        if self.articles is not None:
            x |= self._apart(self.articles, "Input-Position", "Input-Mask")
        if self.pair_labels is not None:
            x["next_sentence_labels"] = self.pair_labels
        zeros, prefix = np.zeros((len(self.shown), 1), np.float32), TARGET_PREFIXES[self.task]
        return x, {f"{prefix}_loss": zeros, f"{prefix}_acc": zeros}

    def _apart(self, articles: IntArray, positions: str, mask: str) -> Arrays:
        arrays: Arrays = {positions: positions_within(articles)}
        if self.article_mask:
            return arrays | {mask: attention_within(articles, is_causal=self.task == "gpt")}
        return arrays | {"segment_ids": articles}


def make_inputs(
    task: str, features: Mapping[str, IntArray], special: SpecialIds, states: RandomStates
) -> Inputs:
    token_ids = features["token_ids"]
    if task == "unilm":
        token_ids, second = split_in_two(token_ids, special, states)
        return Inputs(task, special, token_ids, token_ids, second.astype(np.int64), second)
    segments = features.get("token_type_ids", np.zeros(token_ids.shape, np.int64))
    if task == "gpt":
        return Inputs(task, special, token_ids, token_ids, segments, None)
    is_masked = features["mask_ids"] != 0
    shown = np.where(is_masked, features["mask_ids"] - 1, token_ids)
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


def seq2seq_attention(segments: IntArray, attended: BoolArray) -> NDArray[np.float32]:
    """All positions see the first segment, and those of the second also see what precedes them.

    >>> (seq2seq_attention(np.array([[0, 0, 1, 1]]), np.ones((1, 4), bool))[0, 0] == 0).astype(int)
    array([[1, 1, 0, 0],
           [1, 1, 0, 0],
           [1, 1, 1, 0],
           [1, 1, 1, 1]])
    """
    steps = segments.cumsum(axis=1)
    sees = (steps[:, None, :] <= steps[:, :, None]) & attended[:, None, :]
    return np.where(sees[:, None], np.float32(0), np.float32(HIDDEN))


def positions_within(articles: IntArray) -> IntArray:
    """
    >>> positions_within(np.array([[1, 1, 1, 2, 2, 0, 0]]))
    array([[0, 1, 2, 0, 1, 0, 0]])
    """
    columns = np.arange(articles.shape[1])
    starts = np.where(np.diff(articles, prepend=0) != 0, columns, 0)
    return np.where(articles, columns - np.maximum.accumulate(starts, axis=1), 0)


def attention_within(articles: IntArray, *, is_causal: bool) -> NDArray[np.float32]:
    """A position sees its own article. Padding sees padding, so that no row is all hidden."""
    sees = articles[:, None, :] == articles[:, :, None]
    if is_causal:
        sees &= np.tri(articles.shape[1], dtype=bool)
    return np.where(sees[:, None], np.float32(0), np.float32(HIDDEN))
