"""Packing that fills every record, and cuts the text wherever one ends."""

import numpy as np

from corpusmill.records.packing import IN_WORD, NOT_TEXT, WORD_START, Records
from corpusmill.tokens.encoder import Tokens
from corpusmill.tokens.tokenizer import Tokenizer


class Filler:
    """Holds one split's tokens until they fill a record."""

    def __init__(self, tokenizer: Tokenizer, length: int) -> None:
        self._tokenizer, self._length = tokenizer, length
        self._ids, self._roles = np.empty(0, np.int32), np.empty(0, np.uint8)

    def add(self, tokens: Tokens) -> None:
        ends = np.unique(tokens.sentence_offsets[tokens.article_offsets])[1:]
        roles = np.where(tokens.word_starts, np.uint8(WORD_START), np.uint8(IN_WORD))
        sep = self._tokenizer.special_ids.sep
        self._ids = np.append(self._ids, np.insert(tokens.ids, ends, sep))
        self._roles = np.append(self._roles, np.insert(roles, ends, NOT_TEXT))

    def take(self, *, last: bool) -> list[Records]:
        """The full records, and if this is the `last` call, one with the rest."""
        special, capacity = self._tokenizer.special_ids, self._length - 2
        size = max(len(self._ids) - 1, 0)  # the record's own [SEP] may yet end the last article
        size -= 0 if last else size % capacity
        sizes = np.diff([*range(0, size, capacity), size]).astype(np.int64)
        ids = np.full((len(sizes), self._length), special.pad, np.int32)
        roles = np.zeros(ids.shape, np.uint8)
        is_filled = np.arange(capacity) < sizes[:, None]
        ids[:, 1:-1][is_filled], roles[:, 1:-1][is_filled] = self._ids[:size], self._roles[:size]
        ids[:, 0], ids[np.arange(len(sizes)), sizes + 1] = special.cls, special.sep
        roles[:, 1] = np.minimum(roles[:, 1], WORD_START)
        self._ids, self._roles = self._ids[size:], self._roles[size:]
        return [Records(self._tokenizer, {"token_ids": ids}, roles, sizes + 2)]
