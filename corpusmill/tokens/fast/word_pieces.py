"""BERT's tokenization in one pass, from a table of characters and a trie of the vocabulary.

The library says what it does with each character, when that is first seen. Only words with odd
characters go to it. No word is cached, so text that never repeats one takes no more time or memory.
"""

import unicodedata
from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import tokenizers
from tokenizers import models

from corpusmill.arrays import CodeArray, IdArray, IntArray, text_of
from corpusmill.articles import Articles
from corpusmill.hash_tables import EMPTY, ROOT, build_trie, child_of, insert, new_table, slot_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.characters import CODE_POINTS, Marks
from corpusmill.tokens.fast.model import Ids
from corpusmill.tokens.fast.pieces import Pieces, Stage

# A character's kind is its id, if it is always one token by itself, or else:
SPACE = -1  # separates words and gives no token
LETTER = -2  # joins its neighbours, as its form
REMOVED = -3  # vanishes, and its neighbours join
MOVABLE = -4  # a letter whose form depends on its neighbours
COMPOUND = -5  # becomes several words or tokens

FORM_BITS = 21
_CODE_MASK = (1 << FORM_BITS) - 1
_LATER = " "  # in the trie, it takes the place of a piece's ##. No word has one.
_NO_TOKEN = -1
_SHORT = 9  # ASCII characters fit one number

_LONGEST_FORM = 3  # a Korean syllable's letters
_RUNS_PER_CALL = 4096  # the library's results are large objects


class Vocabulary(NamedTuple):
    """Most Latin words are one short token. Those are also in `words`, so one look finds them."""

    trie: IntArray
    ids: IdArray  # by node
    later: int  # the node at which a word's later pieces begin
    words: IntArray  # a hash table of ASCII, packed into a number
    word_ids: IdArray
    unknown_id: int
    max_word_length: int


class WordPieces(Stage[Ids]):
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
        self._tables = _tables(model, vocabulary)
        self._kinds = np.zeros(CODE_POINTS, np.int32)
        # A letter once normalized: up to three code points, the first lowest.
        self._forms = np.zeros(CODE_POINTS, np.int64)
        self._seen = Marks(self._learn)

    @classmethod
    def of(cls, library: tokenizers.Tokenizer) -> "WordPieces":
        def words(text: str) -> list[str]:
            normalized = library.normalizer.normalize_str(text) if library.normalizer else text
            return [word for word, _ in library.pre_tokenizer.pre_tokenize_str(normalized)]

        def encode(texts: list[str]) -> list[list[int]]:
            return [each.ids for each in library.encode_batch_fast(texts, add_special_tokens=False)]

        return cls(library.model, library.get_vocab(with_added_tokens=False), words, encode)

    def __call__(self, text: Pieces) -> Ids:
        """A token's place is that of its character or word."""
        ids, places = self._tokens(text.codes, text.offsets)
        return Ids(ids, places.searchsorted(text.offsets), lambda: places)

    def settled(self, text: Pieces) -> int:
        start = int(text.offsets[-2])
        self._seen.find(text.codes[start:])
        ends_word = self._kinds[text.codes[start:]] >= SPACE
        return len(text) - int(ends_word[::-1].argmax()) if ends_word.any() else start

    def _learn(self, codes: CodeArray) -> int:
        entries = map(self._classify, text_of(codes))
        self._kinds[codes], self._forms[codes] = zip(*entries, strict=True)
        return 0

    def _tokens(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray]:
        self._seen.find(codes)
        most = _LONGEST_FORM * len(codes) + 1  # what is not used is never touched
        ids, positions = np.empty(most, np.int32), np.empty(most, np.int64)
        left = np.empty((len(codes) // 2 + len(offsets), 3), np.int64)
        word = np.empty(min(self._tables.max_word_length, most) + 2, np.int64)
        arrays = codes, offsets, word, ids, positions, left
        count, left_count = _tokenize(self._kinds, self._forms, *self._tables, *arrays)
        ids, positions, left = ids[:count], positions[:count], left[:left_count]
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
                return self._vocabulary.get(word, self._tables.unknown_id), 0
        return COMPOUND, 0

    def _stays(self, letter: str) -> bool:
        """Decomposing sorts neighbouring marks. The library may know more of them than Python."""
        is_mark = unicodedata.combining(letter) or unicodedata.category(letter) == "Cn"
        return letter != "\0" and not (self._decomposes and is_mark)


def _tables(model: models.WordPiece, ids: Mapping[str, int]) -> Vocabulary:
    prefix = model.continuing_subword_prefix
    first = {token: n for token, n in ids.items() if token and _LATER not in token}
    later = {_LATER + t.removeprefix(prefix): n for t, n in first.items() if t.startswith(prefix)}
    pieces = first | later | {_LATER: _NO_TOKEN}
    texts = Articles.from_texts([*pieces])
    trie, nodes = build_trie(texts.codes, texts.offsets)
    by_node = np.full(len(trie), _NO_TOKEN, np.int32)
    by_node[nodes] = [*pieces.values()]

    longest = min(_SHORT, model.max_input_chars_per_word)
    short = [t for t in first if len(t) <= longest and t.isascii() and "\0" not in t]
    letters = np.array([token.rjust(_SHORT, "\0") for token in short], f"S{_SHORT}").view(np.uint8)
    words = new_table(len(short))
    word_ids = np.full(len(words), _NO_TOKEN, np.int32)
    packed = letters.reshape(-1, _SHORT) @ (1 << 7 * np.arange(_SHORT))[::-1]
    word_ids[insert(words, packed)] = [first[token] for token in short]
    limits = ids[model.unk_token], model.max_input_chars_per_word
    return Vocabulary(trie, by_node, int(nodes[[*pieces].index(_LATER)]), words, word_ids, *limits)


@kernel
def _put_word(
    trie: IntArray, ids: IdArray, later: int, word: IntArray, length: int, out: IdArray, count: int
) -> int:
    """Append the longest piece, again and again. Gives the new count, or the old if that fails."""
    at, start = count, 0
    while start < length:
        node, stop = later if start else ROOT, start
        for index in range(start, length):
            node = child_of(trie, node, word[index])
            if trie[node] == EMPTY:
                break
            if ids[node] != _NO_TOKEN:
                out[at], stop = ids[node], index + 1
        if stop == start:
            return count
        at, start = at + 1, stop
    return at


@kernel
def _tokenize(
    kinds: IdArray,
    forms: IntArray,
    trie: IntArray,
    node_ids: IdArray,
    later: int,
    words: IntArray,
    word_ids: IdArray,
    unknown_id: int,
    max_word_length: int,
    codes: CodeArray,
    offsets: IntArray,
    word: IntArray,
    ids: IdArray,
    positions: IntArray,
    left: IntArray,
) -> tuple[int, int]:
    """Gives the number of tokens, and of rows in `left`, which is what is left to the library.

    That is a row (start, end, tokens before it) for each run with a character that no table can
    answer for. No word crosses an offset.
    """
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
                token = word_ids[np.uint64(slot_of(words, packed))]
                if token != _NO_TOKEN:
                    ids[count], positions[count] = token, start
                    count += 1
                    continue
            index, length, hardest = start, 0, LETTER
            while index < end and kinds[codes[index]] < SPACE:
                hardest, form = min(hardest, kinds[codes[index]]), forms[codes[index]]
                while form:
                    word[min(length, len(word) - 1)] = form & _CODE_MASK
                    length, form = length + 1, form >> FORM_BITS
                index += 1
            if hardest == COMPOUND or (hardest == MOVABLE and length <= max_word_length):
                left[left_count, 0], left[left_count, 1], left[left_count, 2] = start, index, count
                left_count += 1
                continue
            stop = count
            if length <= max_word_length:
                stop = _put_word(trie, node_ids, later, word, length, ids, count)
            if length and stop == count:
                ids[count], stop = unknown_id, count + 1
            while count < stop:
                positions[count] = start
                count += 1
    return count, left_count
