"""BERT's tokenization in one pass, from a table of characters and a trie of the vocabulary."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, codes_of, offsets_of
from corpusmill.kernel import kernel

# A character's kind is its id, if it is always one token by itself, or else:
SPACE = -1  # separates words and gives no token
LETTER = -2  # joins its neighbours, as its form
REMOVED = -3  # vanishes, and its neighbours join
MOVABLE = -4  # a letter whose form depends on its neighbours
COMPOUND = -5  # becomes several words or tokens

FORM_BITS = 21
_CODE_MASK = (1 << FORM_BITS) - 1
_MIXER = 0x2545F4914F6CDD1D
_FIRST, _LATER = 1, 2  # the trie's roots: for a word's first piece, and for its ## pieces
_NO_TOKEN = -1
_SHORT = 9  # ASCII characters fit one number


class Characters(NamedTuple):
    kinds: IdArray
    forms: IntArray  # a letter once normalized: up to three code points, the first lowest


class Pieces(NamedTuple):
    """A trie in a hash table, where a node is the index of its slot.

    Most Latin words are one short token. Those are also in `words`, so one look finds them.
    """

    keys: IntArray  # the parent node and the character, or 0 in an empty slot
    ids: IdArray
    words: IntArray  # a hash table of rows: ASCII packed into a number, and its id
    unknown_id: int
    max_word_length: int


def build_pieces(ids: Mapping[str, int], prefix: str, unknown_id: int, max_length: int) -> Pieces:
    later = {token.removeprefix(prefix): n for token, n in ids.items() if token.startswith(prefix)}
    size = 2 << (sum(map(len, ids)) + sum(map(len, later)) + _LATER).bit_length()
    trie = np.zeros(size, np.int64), np.full(size, _NO_TOKEN, np.int32)
    words = np.zeros((2 << len(ids).bit_length(), 2), np.int64)
    pieces = Pieces(*trie, words, unknown_id, max_length)
    pieces.keys[: _LATER + 1] = -1  # taken
    for root, tokens in (_FIRST, ids), (_LATER, later):
        texts = codes_of("".join(tokens)), offsets_of([*map(len, tokens)])
        _insert(pieces, root, *texts, np.array([*tokens.values()], np.int32))
    return pieces


@kernel
def _child(keys: IntArray, parent: int, code: int) -> int:
    """The slot that holds it, or the empty one where it would go."""
    key, mask = parent << FORM_BITS | code, len(keys) - 1
    slot = key * _MIXER >> 32 & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = slot + 1 & mask
    return slot


@kernel
def _word_row(words: IntArray, packed: int) -> int:
    """The row that holds it, or the empty one where it would go."""
    row = (packed ^ packed >> 31) * _MIXER >> 32 & len(words) - 1
    while words[row, 0] != packed and words[row, 0] != 0:
        row = row + 1 & len(words) - 1
    return row


@kernel
def _insert(pieces: Pieces, root: int, codes: CodeArray, offsets: IntArray, ids: IdArray) -> None:
    for token in range(len(ids)):
        node, packed, text = root, 0, codes[offsets[token] : offsets[token + 1]]
        for code in text:
            packed = packed << 7 | code
            parent, node = node, _child(pieces.keys, node, code)
            pieces.keys[node] = parent << FORM_BITS | code
        pieces.ids[node] = ids[token]
        is_short = 0 < len(text) <= min(_SHORT, pieces.max_word_length)
        if root == _FIRST and is_short and 0 < text.min() <= text.max() < 0x80:
            pieces.words[_word_row(pieces.words, packed)] = packed, np.int64(ids[token])


@kernel
def _put_word(pieces: Pieces, word: IntArray, length: int, out: IdArray, count: int) -> int:
    """Append the longest piece, again and again, or else one [UNK]. Gives the new count."""
    keys, ids, _, unknown_id, max_word_length = pieces
    at, start = count, 0
    while start < length:
        node, stop = _LATER if start else _FIRST, start
        for index in range(start, length if length <= max_word_length else 0):
            node = _child(keys, node, word[index])
            if keys[node] == 0:
                break
            if ids[node] != _NO_TOKEN:
                out[at], stop = ids[node], index + 1
        if stop == start:
            out[count] = unknown_id
            return count + 1
        at, start = at + 1, stop
    return at


@kernel
def tokenize(
    characters: Characters, pieces: Pieces, codes: CodeArray, offsets: IntArray
) -> tuple[IdArray, IntArray, IntArray]:
    """The ids, where each one's character or word starts, and what is left to the library.

    That is a row (start, end, tokens before it) for each run with a character that no table can
    answer for. No word crosses an offset.
    """
    (kinds, forms), words = characters, pieces.words
    most = 3 * len(codes)
    ids, positions = np.empty(most, np.int32), np.empty(most, np.int64)
    left = np.empty((len(codes) // 2 + len(offsets), 3), np.int64)
    word = np.empty(min(pieces.max_word_length, most) + 2, np.int64)
    count = left_count = 0
    for text in range(len(offsets) - 1):
        index, end = offsets[text], offsets[text + 1]
        while index < end:
            kind = kinds[codes[np.uint64(index)]]
            if kind >= SPACE:
                ids[np.uint64(count)], positions[np.uint64(count)] = kind, index
                count, index = count + (kind != SPACE), index + 1
                continue
            start, packed, stop = index, 0, min(index + _SHORT, end)
            while index < stop:
                form = forms[codes[np.uint64(index)]]
                if not 0 < form < 0x80:
                    break
                packed, index = packed << 7 | form, index + 1
            if packed and (index == end or kinds[codes[index]] >= SPACE):
                row = _word_row(words, packed)
                if words[row, 0]:
                    ids[count], positions[count] = words[row, 1], start
                    count += 1
                    continue
            index, length, hardest = start, 0, LETTER
            while index < end and kinds[codes[index]] < SPACE:
                hardest, form = min(hardest, kinds[codes[index]]), forms[codes[index]]
                while form:
                    word[min(length, len(word) - 1)] = form & _CODE_MASK
                    length, form = length + 1, form >> FORM_BITS
                index += 1
            if hardest == COMPOUND or (hardest == MOVABLE and length <= pieces.max_word_length):
                left[left_count] = start, index, count
                left_count += 1
                continue
            stop = _put_word(pieces, word, length, ids, count)
            while count < stop:
                positions[count] = start
                count += 1
    return ids[:count], positions[:count], left[:left_count]
