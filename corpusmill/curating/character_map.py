"""Replacing characters in whole batches, by a rule that is asked once about each."""

import sys
from collections.abc import Callable

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray
from corpusmill.articles import Articles
from corpusmill.kernel import kernel

_UNSEEN, _SAME = -2, -1


class CharacterMap:
    """
    >>> replace = CharacterMap(lambda each: {"a": "", "b": "xy"}.get(each, each))
    >>> replace(Articles.from_texts(["ab", "cb"])).texts()
    ['xy', 'cxy']
    """

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule
        self._rows = np.full(sys.maxunicode + 1, _UNSEEN, np.int32)  # by code: its replacement
        self._replacements = Articles.from_texts([])

    def __call__(self, articles: Articles, spared: IntArray | None = None) -> Articles:
        """The characters at the `spared` places stay as they are."""
        codes = articles.codes
        rows = self._rows.take(codes)
        if len(unseen := codes[rows == _UNSEEN]):
            self._learn(np.unique(unseen).tolist())
            rows = self._rows.take(codes)
        if spared is not None:
            rows[spared] = _SAME
        known = self._replacements
        return Articles(*_replaced(codes, articles.offsets, rows, known.codes, known.offsets))

    def _learn(self, codes: list[int]) -> None:
        results = {code: self._rule(chr(code)) for code in codes}
        changed = {code: result for code, result in results.items() if result != chr(code)}
        self._rows[codes] = _SAME
        self._rows[[*changed]] = len(self._replacements) + np.arange(len(changed))
        new = Articles.from_texts([*changed.values()])
        self._replacements = Articles.join([self._replacements, new])


@kernel
def _replaced(
    codes: CodeArray, offsets: IntArray, rows: IdArray, new_codes: CodeArray, new_offsets: IntArray
) -> tuple[CodeArray, IntArray]:
    size = len(codes)
    for row in rows:
        if row != _SAME:
            size += new_offsets[row + 1] - new_offsets[row] - 1
    result, moved, count = np.empty(size, np.uint32), np.zeros(len(offsets), np.int64), 0
    for article in range(len(offsets) - 1):
        for index in range(offsets[article], offsets[article + 1]):
            row = rows[index]
            if row == _SAME:
                result[count] = codes[index]
                count += 1
            else:
                for place in range(new_offsets[row], new_offsets[row + 1]):
                    result[count] = new_codes[place]
                    count += 1
        moved[article + 1] = count
    return result, moved
