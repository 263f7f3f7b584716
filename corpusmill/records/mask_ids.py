"""How `mask_ids` is read. It has 0 where a token is not masked, and else the id to show plus 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray
from corpusmill.kernel import kernel
from corpusmill.records.features import IGNORED

Ids = NDArray[Any]  # of 32 bits in a build, and of 64 in a loader


def apply_masks(token_ids: Ids, mask_ids: Ids, ignored: int = IGNORED) -> tuple[Ids, Ids]:
    """What the model is shown, and the labels. Both have the shape and the type of `token_ids`."""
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
