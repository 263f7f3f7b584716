"""jieba's dictionary as a trie in one hash table, and the likeliest cut of a text through it.

A node is the index of its slot. A slot packs, from the top bit down:

    key (parent node and character) | index of the word's weight | has children

so one cache line answers "is this a prefix, is it a word, can it go on".
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import (
    BoolArray,
    ByteArray,
    CodeArray,
    FloatArray,
    IntArray,
    as_int,
    codes_of,
    offsets_of,
)
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel
from corpusmill.vectors import prefetch

_AHEAD = 8  # characters
_KEY_SHIFT = 21
_WEIGHT_MASK = (1 << _KEY_SHIFT) - 2
_FIRST_HASHED = 0x10000  # a word's first character is its own slot

_PREFIX, _FORBIDDEN, _FIRST_WORD = range(3)  # weight indexes; a frequency of 0 forbids a word


class Trie(NamedTuple):
    slots: IntArray
    weights: FloatArray  # log probabilities; that of _PREFIX is for an unlisted character


@kernel
def is_joinable(code: int) -> bool:
    """Whether jieba lets this character be part of a longer word."""
    if code >= 0x4E00:
        return code <= 0x9FD5
    return (
        0x30 <= code <= 0x39  # 0-9
        or 0x41 <= code <= 0x5A  # A-Z
        or 0x61 <= code <= 0x7A  # a-z
        or code in (0x23, 0x25, 0x26, 0x2B, 0x2D, 0x2E, 0x5F)  # #%&+-._
    )


def build_trie(words: Sequence[str], frequencies: IntArray) -> Trie:
    """A repeated word keeps its last frequency, and all count towards the total, as in jieba."""
    distinct, ranks = np.unique(np.append(frequencies, 0), return_inverse=True)
    log_total = math.log(sum(frequencies.tolist()))
    # math.log, not NumPy's: a tie must fall as it does in jieba, to the last bit.
    weights = [math.log(count) - log_total for count in [1, 1, *distinct[1:].tolist()]]
    codes = codes_of("".join(words))
    # A word adds at most one hashed node for each character after its first.
    hashed = 1 << (3 * (len(codes) - len(words)) // 2).bit_length()
    slots = np.zeros(_FIRST_HASHED + hashed, np.int64)
    _insert(slots, codes, offsets_of([len(word) for word in words]), ranks + _FORBIDDEN)
    return Trie(slots, np.array(weights))


@kernel
def _node_of(first_code: int) -> int:
    return first_code & 0xFFFF  # also widens the type to that of other nodes


@kernel
def _first_slot(slots: IntArray, parent: int, code: int) -> int:
    return _FIRST_HASHED + ((parent << 16 | code) * MIXER >> 32 & len(slots) - _FIRST_HASHED - 1)


@kernel
def _slot_of(slots: IntArray, parent: int, code: int) -> int:
    """The slot that holds this child, or the empty one where it would go."""
    key, slot = parent << 16 | code, _first_slot(slots, parent, code)
    while (slots[np.uint64(slot)] != 0) & (slots[np.uint64(slot)] >> _KEY_SHIFT != key):
        slot = slot + 1 if slot + 1 < len(slots) else _FIRST_HASHED
    return slot


@kernel
def _insert(slots: IntArray, codes: CodeArray, offsets: IntArray, weights: IntArray) -> None:
    for word in range(len(offsets) - 1):
        start, end = offsets[word], offsets[word + 1]
        bits = 0
        for index in range(start, end):
            bits |= codes[index]
        if bits >= _FIRST_HASHED:
            continue  # such characters are never joinable
        node = _node_of(codes[start])
        for code in codes[start + 1 : end]:
            slots[node] |= 1
            child = _slot_of(slots, node, as_int(code))
            slots[child] |= (node << 16 | code) << _KEY_SHIFT
            node = child
        slots[node] = slots[node] & ~_WEIGHT_MASK | weights[word] << 1


@kernel
def _weight_index(slots: IntArray, codes: CodeArray, start: int, end: int) -> int:
    node = _node_of(codes[start])
    for index in range(start + 1, end):
        if not slots[node] & 1:
            return _PREFIX
        node = _slot_of(slots, node, as_int(codes[index]))
    return int(slots[node] & _WEIGHT_MASK) >> 1


@kernel
def _best_lengths(trie: Trie, codes: CodeArray, offsets: IntArray) -> ByteArray:
    """For each joinable character, the length of the best word starting there; else 0."""
    slots, weights = trie
    lengths = np.zeros(len(codes), np.uint8)  # no dictionary word is longer than 100
    scores = np.zeros(len(codes) + 1)  # of the best cut from here to the end of the block
    for article in range(len(offsets) - 1):
        block_end = offsets[article + 1]
        for start in range(block_end - 1, offsets[article] - 1, -1):
            if start >= _AHEAD:  # the slots are seldom in the processor's cache
                first, second = (
                    codes[np.uint64(start - _AHEAD)],
                    codes[np.uint64(start - _AHEAD + 1)],
                )
                prefetch(slots, _first_slot(slots, _node_of(first), as_int(second)))
            if not is_joinable(codes[start]):
                block_end = start
                continue
            best, best_end = -np.inf, 0
            node, end = _node_of(codes[start]), start + 1
            while True:
                weight = (slots[np.uint64(node)] & _WEIGHT_MASK) >> 1
                score = weights[np.uint64(weight)] + scores[np.uint64(end)]
                is_better = (weight >= _FIRST_WORD) & (score >= best)
                best, best_end = score if is_better else best, end if is_better else best_end
                if (end == block_end) | (slots[np.uint64(node)] & 1 == 0):
                    break
                node, end = _slot_of(slots, node, as_int(codes[np.uint64(end)])), end + 1
            if best_end == 0:
                best, best_end = weights[_PREFIX] + scores[start + 1], start + 1
            scores[start], lengths[start] = best, best_end - start
    return lengths


@kernel
def dictionary_cut(trie: Trie, codes: CodeArray, offsets: IntArray) -> tuple[BoolArray, IntArray]:
    """Where the dictionary's words start, and the stretches that it leaves to the HMM.

    Such a stretch, given as a (start, end) row, is two or more one-character words in a row that
    are not a word together.
    """
    lengths = _best_lengths(trie, codes, offsets)
    starts = np.zeros(len(codes), np.bool_)
    unknown = np.empty((len(codes) // 2, 2), np.int64)
    count = 0
    for article in range(len(offsets) - 1):
        index, end = offsets[article], offsets[article + 1]
        while index < end:
            first = index
            while index < end and lengths[index] == 1:
                starts[index] = True
                index += 1
            if index - first > 1 and _weight_index(trie.slots, codes, first, index) < _FIRST_WORD:
                unknown[count, 0], unknown[count, 1] = first, index
                count += 1
            if index < end:
                starts[index] = True
                is_crlf = codes[index] == 13 and index + 1 < end and codes[index + 1] == 10
                index += 2 if is_crlf else max(lengths[index], 1)
    return starts, unknown[:count]


@kernel
def split_forbidden(trie: Trie, codes: CodeArray, stretches: IntArray, starts: BoolArray) -> None:
    """Break up the Chinese words that the HMM found although their frequency is 0."""
    for stretch in range(len(stretches)):
        start, end = stretches[stretch, 0], stretches[stretch, 1]
        for index in range(start + 1, end + 1):
            if index == end or starts[index]:
                is_chinese = codes[start] >= 0x4E00
                if is_chinese and _weight_index(trie.slots, codes, start, index) == _FORBIDDEN:
                    starts[start:index] = True
                start = index
