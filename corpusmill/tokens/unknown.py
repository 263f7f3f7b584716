"""Finding the character that made each token [UNK]."""

from collections import Counter
from functools import cached_property

import numpy as np
import tokenizers

from corpusmill.arrays import CodeArray, IntArray, ranges
from corpusmill.tokens.tokenizer import Tokenizer

_SEARCHED = 100  # characters of a word; a longer one is [UNK] for its length


class UnknownCharacters:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._unknown_id = tokenizer, tokenizer.id_of("unk")
        self._lacks: dict[int, bool] = {}

    @cached_property
    def _library(self) -> tokenizers.Tokenizer:
        """A large one takes a second to load, and a byte-level BPE never needs it."""
        return self._tokenizer.library()

    def count(self, codes: CodeArray, positions: IntArray, unknown: IntArray) -> Counter[str]:
        """Blame each of the `unknown` tokens on its first character that the vocabulary lacks."""
        starts = positions[unknown]
        following = unknown + 1
        shared = positions.take(following, mode="clip") == starts  # rare, and searching is slow
        following[shared] = np.searchsorted(positions, starts[shared], side="right")
        ends = np.where(
            following < len(positions), positions.take(following, mode="clip"), len(codes)
        )
        lengths = np.minimum(ends - starts, _SEARCHED)
        tokens = np.repeat(np.arange(len(starts)), lengths)
        characters = codes[ranges(starts, lengths)]
        distinct, which = np.unique(characters, return_inverse=True)
        lacking = np.flatnonzero(np.array([*map(self._is_lacking, distinct.tolist())], bool)[which])
        _, firsts = np.unique(tokens[lacking], return_index=True)
        culprits, counts = np.unique(characters[lacking[firsts]], return_counts=True)
        return Counter(dict(zip(map(chr, culprits.tolist()), counts.tolist(), strict=True)))

    def _is_lacking(self, code: int) -> bool:
        if code not in self._lacks:
            # Twice, since a letter also needs its ## form.
            ids = self._library.encode(chr(code) * 2, add_special_tokens=False).ids
            self._lacks[code] = self._unknown_id in ids
        return self._lacks[code]
