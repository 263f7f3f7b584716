"""Tokenizing with kernels, which leave only the oddest words to the authoritative tokenizer."""

from itertools import chain

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, text_of
from corpusmill.tokens.characters import CharacterTable
from corpusmill.tokens.rules import Rules
from corpusmill.tokens.word_pieces import build_pieces, tokenize

_RUNS_PER_CALL = 4096  # the library's results are large objects


class FastPath:
    """It remembers characters and no words, so its memory does not grow with the corpus."""

    def __init__(self, rules: Rules) -> None:
        model = rules.model
        unknown_id = rules.vocabulary[model.unk_token]
        self._rules, self._table = rules, CharacterTable(rules, unknown_id)
        self._pieces = build_pieces(
            rules.vocabulary,
            model.continuing_subword_prefix,
            unknown_id,
            model.max_input_chars_per_word,
        )

    def __call__(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray]:
        """The ids, and where each one's character or word starts."""
        ids, positions, left = tokenize(self._table.knowing(codes), self._pieces, codes, offsets)
        if not len(left):
            return ids, positions
        encoded: list[list[int]] = []
        for first in range(0, len(left), _RUNS_PER_CALL):
            runs = left[first : first + _RUNS_PER_CALL].tolist()
            encoded += self._rules.encode([text_of(codes[start:end]) for start, end, _ in runs])
        starts, _, places = left.repeat([*map(len, encoded)], axis=0).T
        more = [*chain.from_iterable(encoded)]
        return np.insert(ids, places, more), np.insert(positions, places, starts)
