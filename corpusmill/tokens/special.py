"""The ids that frame, pad and mask a record, under BERT's names for them."""

from typing import NamedTuple

import numpy as np
import tokenizers
from tokenizers import models

from corpusmill.arrays import IntArray

PAD, UNK, CLS, SEP, MASK = SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


class SpecialIds(NamedTuple):
    """`cls` and `pad` equal `sep` where a vocabulary has only an end-of-text token."""

    pad: int
    unk: int | None
    cls: int
    sep: int
    mask: int | None

    def lengths(self, token_ids: IntArray) -> IntArray:
        """A column of each record's length, up to and with its last [SEP].

        >>> SpecialIds(9, None, 9, 9, None).lengths(np.array([[9, 5, 9, 6, 9, 9, 9]]))
        array([[5]])
        """
        is_sep = (token_ids == self.sep)[:, ::-1]
        if self.pad == self.sep:
            padding = np.maximum(is_sep.argmin(axis=1, keepdims=True) - 1, 0)
        else:
            padding = is_sep.argmax(axis=1, keepdims=True)
        return np.asarray(token_ids.shape[1] - padding)


def is_word_piece(library: tokenizers.Tokenizer) -> bool:
    return isinstance(library.model, models.WordPiece)
