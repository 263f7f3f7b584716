"""BERT's tokenization in one pass, from a table of characters and a trie of the vocabulary.

The library says what it does with each character, when that is first seen. Only words with odd
characters go to it. No word is cached, so text that never repeats one takes no more time or memory.
"""

import sys
import unicodedata
from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import tokenizers
from tokenizers import models

from corpusmill.arrays import CodeArray, IdArray, IntArray, codes_of, offsets_of, text_of
from corpusmill.kernel import kernel
from corpusmill.tokens.unseen import UNSEEN, unseen_codes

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

_LONGEST_FORM = 3  # a Korean syllable's letters
_RUNS_PER_CALL = 4096  # the library's results are large objects


class Characters(NamedTuple):
    kinds: IdArray
    forms: IntArray  # a letter once normalized: up to three code points, the first lowest


class Trie(NamedTuple):
    """A trie in a hash table, where a node is the index of its slot.

    Most Latin words are one short token. Those are also in `words`, so one look finds them.
    """

    keys: IntArray  # the parent node and the character, or 0 in an empty slot
    ids: IdArray
    words: IntArray  # a hash table of rows: ASCII packed into a number, and its id
    unknown_id: int
    max_word_length: int


class WordPiecePath:
    """Learns what a slow tokenizer does with each character, by asking it when we first meet one.

    `words` normalizes a text and splits it at white space, punctuation and Chinese characters.
    `encode` gives the ids of the oddest words, for which no table can answer. No word is
    remembered, so memory does not grow with the corpus.
    """

    def __init__(
        self,
        model: models.WordPiece,
        vocabulary: Mapping[str, int],
        words: Callable[[str], list[str]],
        encode: Callable[[list[str]], list[list[int]]],
    ) -> None:
        self._vocabulary, self._words, self._encode = vocabulary, words, encode
        self._decomposes = words("é") != ["é"]
        self._pieces = _build_trie(model, vocabulary)
        size = sys.maxunicode + 1
        self._characters = Characters(np.full(size, UNSEEN, np.int32), np.zeros(size, np.int64))

    @classmethod
    def of(cls, library: tokenizers.Tokenizer) -> "WordPiecePath":
        def words(text: str) -> list[str]:
            normalized = library.normalizer.normalize_str(text)
            return [word for word, _ in library.pre_tokenizer.pre_tokenize_str(normalized)]

        def encode(texts: list[str]) -> list[list[int]]:
            return [each.ids for each in library.encode_batch_fast(texts, add_special_tokens=False)]

        return cls(library.model, library.get_vocab(with_added_tokens=False), words, encode)

    def __call__(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray]:
        """The ids, and where each one's character or word starts."""
        kinds, forms = self._characters
        if len(unseen := unseen_codes(kinds, codes)):
            entries = map(self._classify, map(chr, unseen.tolist()))
            kinds[unseen], forms[unseen] = zip(*entries, strict=True)
        ids, positions, left = _tokenize(self._characters, self._pieces, codes, offsets)
        if not len(left):
            return ids, positions
        encoded: list[list[int]] = []
        for first in range(0, len(left), _RUNS_PER_CALL):
            runs = left[first : first + _RUNS_PER_CALL].tolist()
            encoded += self._encode([text_of(codes[start:end]) for start, end, _ in runs])
        starts, _, places = left.repeat([*map(len, encoded)], axis=0).T
        more = [*chain.from_iterable(encoded)]
        return np.insert(ids, places, more), np.insert(positions, places, starts)

    def _classify(self, character: str) -> tuple[int, int]:
        match self._words(f"a{character}a"):
            case ["a", "a"]:
                return SPACE, 0
            case ["aa"]:
                return REMOVED, 0
            case [word] if len(form := word[1:-1]) <= _LONGEST_FORM and all(map(self._stays, form)):
                return LETTER, sum(ord(each) << FORM_BITS * n for n, each in enumerate(form))
            case [_]:
                return MOVABLE, 0
            case ["a", word, "a"] if len(word) == 1:
                return self._vocabulary.get(word, self._pieces.unknown_id), 0
        return COMPOUND, 0

    def _stays(self, letter: str) -> bool:
        """Decomposing sorts neighbouring marks. The library may know more of them than Python."""
        is_mark = unicodedata.combining(letter) or unicodedata.category(letter) == "Cn"
        return letter != "\0" and not (self._decomposes and is_mark)


def _build_trie(model: models.WordPiece, ids: Mapping[str, int]) -> Trie:
    prefix = model.continuing_subword_prefix
    later = {token.removeprefix(prefix): n for token, n in ids.items() if token.startswith(prefix)}
    size = 2 << (sum(map(len, ids)) + sum(map(len, later)) + _LATER).bit_length()
    trie = np.zeros(size, np.int64), np.full(size, _NO_TOKEN, np.int32)
    words = np.zeros((2 << len(ids).bit_length(), 2), np.int64)
    pieces = Trie(*trie, words, ids[model.unk_token], model.max_input_chars_per_word)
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
def _insert(pieces: Trie, root: int, codes: CodeArray, offsets: IntArray, ids: IdArray) -> None:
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
def _put_word(pieces: Trie, word: IntArray, length: int, out: IdArray, count: int) -> int:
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
def _tokenize(
    characters: Characters, pieces: Trie, codes: CodeArray, offsets: IntArray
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
