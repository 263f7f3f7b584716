"""Words of languages that are written with spaces, cut about as spaCy cuts English.

Marks at a word's edges are words of their own, and so are hyphens between letters, and 's and n't.
Numbers and addresses stay whole.
"""

from functools import cache

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IntArray, codes_of
from corpusmill.articles import Articles
from corpusmill.kernel import kernel

_SYMBOL, _SPACE, _LOWER, _UPPER, _DIGIT, _EDGE, _DOT, _DASH, _COMMA, _TICK, _JOINT = range(11)
_N, _T, _SLASH, _COLON = b"nt/:"
_LONGEST_ENDING = 3  # as in 'll


@cache
def _kinds() -> ByteArray:
    characters = np.array([*map(chr, range(0x10000))])
    tests = np.strings.isspace, np.strings.isupper, np.strings.isalpha, np.strings.isdigit
    kinds = np.select([test(characters) for test in tests], [_SPACE, _UPPER, _LOWER, _DIGIT])
    for kind, marks in {
        _EDGE: '"#$%&()*;?![]_`{}«»“”„‘…·¿¡£€¥§。，、！？；：（）《》「」【】',
        _DOT: ".",
        _DASH: "-–—~",
        _COMMA: ",",
        _TICK: "'’",
        _JOINT: ":<>=/",
    }.items():
        kinds[codes_of(marks)] = kind
    return kinds.astype(np.uint8)


def word_starts(texts: Articles) -> BoolArray:
    """
    >>> text = Articles.from_texts(['"Well-run, isn\\'t it?" 3.5'])
    >>> Articles(text.codes, np.flatnonzero([*word_starts(text), True])).texts()
    ['"', 'Well', '-', 'run', ',', ' ', 'is', "n't", ' ', 'it', '?', '"', ' ', '3.5']
    """
    starts = np.zeros(len(texts.codes) + 1, bool)
    _cut(_kinds().take(texts.codes, mode="clip"), texts.codes, texts.offsets, starts)
    return starts[:-1]


@kernel
def _cut(kinds: ByteArray, codes: CodeArray, offsets: IntArray, starts: BoolArray) -> None:
    for row in range(len(offsets) - 1):
        start, last = offsets[row], offsets[row + 1]
        while start < last:
            end, is_plain = start, True
            while end < last and kinds[end] != _SPACE:
                end, is_plain = end + 1, is_plain and _LOWER <= kinds[end] <= _DIGIT
            starts[start] = starts[end] = True
            if not is_plain:
                low, high = _without_edges(kinds, codes, start, end, starts)
                _cut_inside(kinds, codes, low, high, starts)
            start = end + 1


@kernel
def _without_edges(
    kinds: ByteArray, codes: CodeArray, low: int, high: int, starts: BoolArray
) -> tuple[int, int]:
    while high - low > 1:
        before, first, kind, stop = high - low, kinds[low], kinds[high - 1], high - 1
        if kind == _DOT and kinds[stop - 1] == _DOT:
            while stop > low and kinds[stop - 1] == _DOT:
                stop -= 1
        elif kind == _DOT:  # an initial keeps its dot
            is_initial = stop - low == 1 or kinds[stop - 2] in (_DOT, _LOWER, _DIGIT)
            is_initial = kinds[stop - 1] == _UPPER and is_initial
            stop += is_initial or (stop - low > 2 and kinds[stop - 2] == _DOT)
        elif not _is_edge(kind, codes[stop]):
            stop = _ending_at(kinds, codes, low, high)
        high, starts[stop] = stop, True
        if high - low > 1 and _is_edge(first, codes[low]):
            starts[low + 1], low = True, low + 1
        if high - low == before:
            break
    return low, high


@kernel
def _is_edge(kind: int, code: int) -> bool:
    is_long_dash = kind == _DASH and code > 0x7F
    return is_long_dash or kind in (_EDGE, _COMMA, _TICK) or (kind == _JOINT and code != _SLASH)


@kernel
def _ending_at(kinds: ByteArray, codes: CodeArray, low: int, high: int) -> int:
    """Where an ending such as 's begins, or else `high`."""
    for at in range(high - 2, max(high - _LONGEST_ENDING - 1, low), -1):
        if kinds[at] == _TICK and kinds[at + 1] == _LOWER:
            return at - (codes[at + 1] == _T and codes[at - 1] == _N and at - 1 > low)
    return high


@kernel
def _cut_inside(kinds: ByteArray, codes: CodeArray, low: int, high: int, starts: BoolArray) -> None:
    for at in range(low, min(high - 2, low + 6)):
        if codes[at] == _COLON and codes[at + 1] == codes[at + 2] == _SLASH:
            return
    at = low + 1
    while at < high - 1:
        kind, stop = kinds[at], at + 1
        while kind in (_DASH, _DOT) and stop < high - 1 and codes[stop] == codes[at]:
            stop += 1
        left, right = kinds[at - 1], kinds[stop]
        precedes_letter = right in (_LOWER, _UPPER)
        if kind == _DOT:
            is_cut = stop > at + 1 or (left == _LOWER and right == _UPPER)
        elif kind == _COMMA:
            is_cut = left in (_LOWER, _UPPER) and precedes_letter
        else:
            is_cut = kind in (_DASH, _JOINT) and _LOWER <= left <= _DIGIT and precedes_letter
            is_cut |= kind == _DASH and left == right == _DIGIT
        starts[at], starts[stop], at = starts[at] | is_cut, starts[stop] | is_cut, stop
