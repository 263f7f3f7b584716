"""What a trainer sees of each task's records. The loaders, Parquet and `export` all go by this.

In the examples, [PAD] is 0, [CLS] is 1, [SEP] is 2 and [MASK] is 3.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray, RandomStates
from corpusmill.kernel import kernel
from corpusmill.records.features import (
    IGNORED,
    LENGTH,
    LOSS_MASK,
    MASK_IDS,
    TOKEN_IDS,
    TOKEN_TYPE_IDS,
    Feature,
)
from corpusmill.records.separation import positions_within
from corpusmill.task_traits import traits_of
from corpusmill.tokens.special import SpecialIds

INPUT_IDS, ATTENTION_MASK, POSITION_IDS = "input_ids", "attention_mask", "position_ids"
LABELS, NEXT_SENTENCE_LABEL = "labels", "next_sentence_label"
SEQUENCE_LENGTHS = "seq_lengths"  # TRL's collator makes positions of these, and drops any others

Ids = NDArray[Any]  # of 32 bits in a build, and of 64 in a loader


@dataclass
class Converter(ABC):
    """Some records, with a row for each. A task's subclass gives the labels, and may change the
    ids. Whatever a reader does not ask for is not computed.
    """

    features: Mapping[Feature, IntArray]
    special: SpecialIds
    articles: IntArray | None = None  # each position's, from 1, if they are to be kept apart
    first_position: int = 0
    states: RandomStates | None = None  # for what only a loader draws

    def __post_init__(self) -> None:
        self.token_ids = self.input_ids = self.features[TOKEN_IDS]  # without masks, and with them
        self.token_type_ids = self.features.get(TOKEN_TYPE_IDS)

    @abstractmethod
    def labels(self) -> IntArray | None:
        """IGNORED where nothing is predicted. None if a loader has yet to draw them."""

    @cached_property
    def is_token(self) -> BoolArray:
        """False on padding."""
        stored = self.features.get(LENGTH)
        lengths = self.special.lengths(self.token_ids) if stored is None else stored
        return np.arange(self.token_ids.shape[1], dtype=np.int32) < lengths.astype(np.int32)

    @cached_property
    def position_ids(self) -> IntArray | None:
        """Positions that restart at each article, if those are kept apart."""
        articles = self.articles
        return None if articles is None else positions_within(articles, self.first_position)


class MaskedTokens(Converter):
    """roberta: the model is shown the masks, and predicts the tokens under them.

    >>> stored = {TOKEN_IDS: np.array([[1, 7, 8, 9, 2, 0]]),
    ...           MASK_IDS:  np.array([[0, 4, 0, 6, 0, 0]])}
    >>> seen = MaskedTokens(stored, SpecialIds(0, None, 1, 2, 3))
    >>> np.vstack([seen.input_ids, seen.labels(), seen.is_token])
    array([[   1,    3,    8,    5,    2,    0],
           [-100,    7, -100,    9, -100, -100],
           [   1,    1,    1,    1,    1,    0]])
    """

    _labels: IntArray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if MASK_IDS in self.features:
            self.input_ids, self._labels = apply_masks(self.token_ids, self.features[MASK_IDS])

    def labels(self) -> IntArray | None:
        return self._labels


class NextTokens(Converter):
    """gpt: each token is its own label, since `transformers` shifts the labels itself.

    >>> stored, special = {TOKEN_IDS: np.array([[7, 2, 8, 9, 2, 0]])}, SpecialIds(0, None, 1, 2, 3)
    >>> NextTokens(stored, special).labels()
    array([[   7,    2,    8,    9,    2, -100]])

    Nothing that an article may see says what its first token is, so that one has no label:

    >>> seen = NextTokens(stored, special, articles=np.array([[1, 1, 2, 2, 2, 0]]))
    >>> np.vstack([seen.input_ids, seen.labels(), seen.position_ids])
    array([[   7,    2,    8,    9,    2,    0],
           [-100,    2, -100,    9,    2, -100],
           [   0,    1,    0,    1,    2,    0]])
    """

    def labels(self) -> IntArray:
        if self.position_ids is None:
            return np.where(self.is_token, self.token_ids, IGNORED)
        return np.where(self.position_ids == self.first_position, IGNORED, self.token_ids)


class Replies(Converter):
    """chat: only the replies' tokens are labels, each with the token that ends its turn.

    >>> stored = {TOKEN_IDS: np.array([[7, 8, 2, 7, 9, 2, 0]]),
    ...           LOSS_MASK: np.array([[0, 1, 1, 0, 1, 1, 0]])}
    >>> Replies(stored, SpecialIds(0, None, 1, 2, 3)).labels()
    array([[-100,    8,    2, -100,    9,    2, -100]])
    """

    def labels(self) -> IntArray:
        return np.where(self.features[LOSS_MASK], self.token_ids, IGNORED)


class SecondSegment(Converter):
    """unilm: a loader inserts a [SEP] at a random place in the text. What follows is predicted.

    >>> stored, special = {TOKEN_IDS: np.array([[1, 7, 8, 9, 2, 0]])}, SpecialIds(0, None, 1, 2, 3)
    >>> seen = SecondSegment(stored, special, states=np.array([1], np.uint64))
    >>> np.vstack([seen.input_ids, seen.labels(), seen.token_type_ids])
    array([[   1,    7,    8,    2,    9,    2],
           [-100, -100, -100, -100,    9,    2],
           [   0,    0,    0,    0,    1,    1]])
    """

    _is_second: BoolArray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.states is None:
            return
        ids, columns = self.token_ids, np.arange(self.token_ids.shape[1])
        # A full record, which only bert4keras's rules give, loses its last token of text.
        final = np.minimum(self.special.lengths(ids), columns[-1])
        draws = (self.states[:, None] & 0xFFFFFFFF).astype(np.int64)
        middle = np.minimum(2 + draws % np.maximum(final - 3, 1), final - 1)
        self._is_second = columns > middle
        shifted = np.where(self._is_second, np.roll(ids, 1, axis=1), ids)
        is_sep = (columns == middle) | (columns == final)
        self.token_ids = self.input_ids = np.where(is_sep, self.special.sep, shifted)
        self.token_type_ids = self._is_second.astype(np.int64)

    def labels(self) -> IntArray | None:
        if self._is_second is None:
            return None
        return np.where(self.is_token & self._is_second, self.token_ids, IGNORED)


def converter_of(task: str) -> type[Converter]:
    found: type[Converter] = resolve_name(traits_of(task).converter)
    return found


def apply_masks(token_ids: Ids, mask_ids: Ids, ignored: int = IGNORED) -> tuple[Ids, Ids]:
    """What the model is shown, and the labels. Both have the shape and the type of `token_ids`.

    `mask_ids` has 0 where a token is not masked, and else the id to show plus 1.
    """
    shown, labels = _applied(token_ids.ravel(), mask_ids.ravel(), ignored)
    return shown.reshape(token_ids.shape), labels.reshape(token_ids.shape)


def to_mask_ids(shown: Ids, is_masked: BoolArray | bool = True) -> Ids:
    """The way back, for the formats that store what is shown.

    >>> to_mask_ids(np.array([7, 4, 0]), np.array([False, True, True]))
    array([0, 5, 1])
    """
    return np.asarray((shown + 1) * is_masked)


@kernel
def _applied(token_ids: Ids, mask_ids: Ids, ignored: int) -> tuple[Ids, Ids]:
    """np.where would branch at each random mask."""
    shown, labels = np.empty_like(token_ids), np.empty_like(token_ids)
    for index in range(len(token_ids)):
        token, mask = token_ids[index], mask_ids[index]
        shown[index] = mask - 1 if mask else token
        labels[index] = token if mask else ignored
    return shown, labels
