"""Replacing characters in whole batches, by a rule that is asked once about each."""

import sys
from collections.abc import Callable

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray
from corpusmill.articles import Articles
from corpusmill.kernel import kernel

_UNSEEN, _SAME = -2, -1
_SPARED = sys.maxunicode + 1  # is looked up in place of a character that must stay


class CharacterMap:
    """
    >>> replace = CharacterMap(lambda each: {"a": "", "b": "xy"}.get(each, each))
    >>> replace(Articles.from_texts(["ab", "cb"])).texts()
    ['xy', 'cxy']
    """

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule
        self._rows = np.full(_SPARED + 1, _UNSEEN, np.int32)  # by code: its replacement
        self._rows[_SPARED] = _SAME
        self._replacements = Articles.from_texts([])

    def __call__(self, articles: Articles, spared: IntArray | None = None) -> Articles:
        """The characters at the `spared` places stay as they are."""
        codes = keys = articles.codes
        if spared is not None:
            keys = codes.copy()
            keys[spared] = _SPARED
        while (size := _new_size(keys, self._rows, self._replacements.offsets)) < 0:
            self._learn(np.unique(keys[self._rows[keys] == _UNSEEN]).tolist())
        known, result = self._replacements, np.empty(size, np.uint32)
        arguments = keys, self._rows, known.codes, known.offsets, result
        return Articles(result, _replace(codes, articles.offsets, *arguments))

    def _learn(self, codes: list[int]) -> None:
        results = {code: self._rule(chr(code)) for code in codes}
        changed = {code: result for code, result in results.items() if result != chr(code)}
        self._rows[codes] = _SAME
        self._rows[[*changed]] = len(self._replacements) + np.arange(len(changed))
        new = Articles.from_texts([*changed.values()])
        self._replacements = Articles.join([self._replacements, new])


@kernel
def _new_size(keys: CodeArray, rows: IdArray, new_offsets: IntArray) -> int:
    """Or -1, if the rule has yet to be asked about one of them."""
    size = len(keys)
    for key in keys:
        row = rows[key]
        if row == _UNSEEN:
            return -1
        if row != _SAME:
            size += new_offsets[row + 1] - new_offsets[row] - 1
    return size


@kernel
def _replace(
    codes: CodeArray,
    offsets: IntArray,
    keys: CodeArray,
    rows: IdArray,
    new_codes: CodeArray,
    new_offsets: IntArray,
    result: CodeArray,
) -> IntArray:
    """Fills `result`, and gives the articles' offsets in it."""
    moved, count = np.zeros(len(offsets), np.int64), 0
    for article in range(len(offsets) - 1):
        for index in range(offsets[article], offsets[article + 1]):
            row = rows[keys[index]]
            if row == _SAME:
                result[count] = codes[index]
                count += 1
            else:
                for place in range(new_offsets[row], new_offsets[row + 1]):
                    result[count] = new_codes[place]
                    count += 1
        moved[article + 1] = count
    return moved
