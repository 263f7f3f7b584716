"""jieba's second step: finding words that its dictionary lacks, with a hidden Markov model."""

import warnings
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, FloatArray, IntArray, codes_of
from corpusmill.kernel import kernel

# A character begins a word, ends one, is in the middle of one, or stands alone. The order is
# alphabetical because jieba gives a tie to the later letter.
_STATES = "BEMS"
_B, _E, _M, _S = range(4)
_PREDECESSORS = ((_E, _S), (_B, _M), (_B, _M), (_E, _S))
_DOT, _PER_CENT = b".%"
_FIRST_HAN, _LAST_HAN = 0x4E00, 0x9FD5


class Hmm(NamedTuple):
    """Log probabilities."""

    initial: FloatArray  # [state]
    transitions: FloatArray  # [from, to]
    emissions: FloatArray  # [character - _FIRST_HAN, state]


def import_jieba() -> ModuleType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its escape sequences and pkg_resources
        import jieba
    module: ModuleType = jieba
    return module


@cache
def load_hmm() -> Hmm:
    model = import_jieba().finalseg
    emissions = np.full((0x10000, 4), model.MIN_FLOAT)
    for state, name in enumerate(_STATES):
        emissions[codes_of("".join(model.emit_P[name])), state] = [*model.emit_P[name].values()]
    return Hmm(
        np.array([model.start_P[name] for name in _STATES]),
        np.array([[model.trans_P[a].get(b, model.MIN_FLOAT) for b in _STATES] for a in _STATES]),
        emissions[_FIRST_HAN : _LAST_HAN + 1].copy(),
    )


@kernel
def hmm_cut(hmm: Hmm, codes: CodeArray, stretches: IntArray, starts: BoolArray) -> None:
    """Decide anew where words start inside each (start, end) stretch."""
    came_from = np.empty((len(codes), 4), np.uint8)
    scores = np.empty((2, 4))
    for stretch in range(len(stretches)):
        start, stretch_end = stretches[stretch, 0], stretches[stretch, 1]
        while start < stretch_end:
            is_han = codes[start] >= _FIRST_HAN
            end = start + 1
            while end < stretch_end and (codes[end] >= _FIRST_HAN) == is_han:
                end += 1
            if is_han:
                _viterbi(hmm, codes, start, end, starts, came_from, scores)
            else:
                _cut_ascii(codes, start, end, starts)
            start = end


@kernel
def _viterbi(
    hmm: Hmm,
    codes: CodeArray,
    start: int,
    end: int,
    starts: BoolArray,
    came_from: ByteArray,
    scores: FloatArray,
) -> None:
    initial, transitions, emissions = hmm
    for state in range(4):
        scores[start & 1, state] = initial[state] + emissions[codes[start] - _FIRST_HAN, state]
    for index in range(start + 1, end):
        now, before = index & 1, (index - 1) & 1
        for state in range(4):
            emission = emissions[codes[index] - _FIRST_HAN, state]
            one, other = _PREDECESSORS[state]
            by_one = scores[before, one] + transitions[one, state] + emission
            by_other = scores[before, other] + transitions[other, state] + emission
            scores[now, state] = max(by_one, by_other)
            came_from[index, state] = one if by_one > by_other else other
    state = _E if scores[(end - 1) & 1, _E] > scores[(end - 1) & 1, _S] else _S
    for index in range(end - 1, start, -1):
        starts[index] = state in (_B, _S)
        state = came_from[index, state]


@kernel
def _is_digit(code: int) -> bool:
    return 0x30 <= code <= 0x39


@kernel
def _is_alphanumeric(code: int) -> bool:
    return _is_digit(code) or 0x61 <= code | 0x20 <= 0x7A


@kernel
def _cut_ascii(codes: CodeArray, start: int, end: int, starts: BoolArray) -> None:
    """A word is letters and digits with optional decimals and `%`, or what lies between two."""
    for index in range(start, end):
        starts[index] = False
    index = start
    while index < end:
        starts[index] = True
        alphanumeric = _is_alphanumeric(codes[index])
        while index < end and _is_alphanumeric(codes[index]) == alphanumeric:
            index += 1
        if not alphanumeric:
            continue
        if index + 1 < end and codes[index] == _DOT and _is_digit(codes[index + 1]):
            index += 1
            while index < end and _is_digit(codes[index]):
                index += 1
        if index < end and codes[index] == _PER_CENT:
            index += 1
