"""Finding the articles that have any of some words.

Case and width are ignored, and so is white space beside a Chinese character. A match may not cut a
run of letters, or one of digits, in a script that puts spaces between words: `ass` is not in
`class`, but `赌场` is in `去赌场玩`.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IntArray
from corpusmill.articles import Articles
from corpusmill.curating.character_map import CharacterMap
from corpusmill.kernel import kernel

_SPACED_SCRIPTS = range(0xE00), range(0x1E00, 0x2000)  # Latin to Sinhala, and more Latin and Greek
_MIXER = 0x2545F4914F6CDD1D
_NO_WORD = -1
_OPENING = 4  # characters


class Blocker:
    """
    >>> texts = Articles.from_texts(["去赌场玩", "a class", "ＡＳＳ!"])
    >>> Blocker(["ass", "赌场"]).first_words(texts)
    array([ 1, -1,  0])
    """

    def __init__(self, words: Sequence[str]) -> None:
        self._plain = CharacterMap(_plain)
        plain = self._comparable(Articles.from_texts(words))
        self._prefixes = _prefixes(plain.codes, plain.offsets)

    def first_words(self, articles: Articles) -> IntArray:
        """For each article, the number of the first word that is found in it, or -1."""
        plain = self._comparable(articles)
        return _first_words(plain.codes, plain.offsets, _runs(), *self._prefixes)

    def _comparable(self, texts: Articles) -> Articles:
        plain = self._plain(texts)
        return Articles(*_without_needless_spaces(plain.codes, plain.offsets))


def _plain(character: str) -> str:
    return " " if character.isspace() else unicodedata.normalize("NFKC", character).casefold()


@cache
def _runs() -> ByteArray:
    """By code point: 1 for a letter and 2 for a digit of a script with spaces, and otherwise 0."""
    kinds = np.zeros(_SPACED_SCRIPTS[-1].stop + 1, np.uint8)
    for codes in _SPACED_SCRIPTS:
        categories = (unicodedata.category(chr(code))[0] for code in codes)
        kinds[codes] = [{"L": 1, "M": 1, "N": 2}.get(each, 0) for each in categories]
    return kinds


@kernel
def _is_unspaced(code: int) -> bool:
    """Chinese and Japanese, with their punctuation."""
    return 0x2E80 <= code < 0xA000 or 0xF900 <= code < 0xFB00 or 0x20000 <= code < 0x40000


@kernel
def _without_needless_spaces(codes: CodeArray, offsets: IntArray) -> tuple[CodeArray, IntArray]:
    """In place. A run of spaces becomes one, or none if it is beside a Chinese character."""
    moved, count = np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        previous, is_after_space = 0, False
        for index in range(offsets[text], offsets[text + 1]):
            code = codes[index]
            if code != 32:
                if (
                    is_after_space
                    and previous
                    and not (_is_unspaced(previous) or _is_unspaced(code))
                ):
                    codes[count], count = 32, count + 1
                codes[count], count, previous = code, count + 1, code
            is_after_space = code == 32
        moved[text + 1] = count
    return codes[:count], moved


@kernel
def _extended(prefix: int, code: int) -> int:
    return (prefix ^ prefix >> 29 ^ code << 8) * _MIXER | 1


@kernel
def _slot(table: IntArray, prefix: int) -> int:
    slot = prefix >> 32 & len(table) - 1
    while table[slot] != prefix and table[slot]:
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def _prefixes(codes: CodeArray, offsets: IntArray) -> tuple[IntArray, IntArray, ByteArray]:
    """A trie as a hash table of every prefix's 64-bit hash, and the word that ends at each slot.

    Also a bitmap of the words' openings. It fits a core's cache, and rules out most places.
    """
    size = 1024
    while size < 1.5 * len(codes):
        size *= 2
    table, words = np.zeros(size, np.int64), np.full(size, _NO_WORD, np.int64)
    openings = np.zeros(size // 2, np.uint8)
    for word in range(len(offsets) - 1):
        prefix = 1
        for index in range(offsets[word], offsets[word + 1]):
            prefix = _extended(prefix, codes[index])
            slot = _slot(table, prefix)
            table[slot] = prefix
            if index + 1 == offsets[word + 1]:
                words[slot] = word
            if index + 1 == min(offsets[word + 1], offsets[word] + _OPENING):
                byte, bits = _bits(prefix, openings)
                openings[byte] |= bits
    return table, words, openings


@kernel
def _bits(prefix: int, openings: ByteArray) -> tuple[int, int]:
    return prefix >> 32 & len(openings) - 1, 1 << (prefix >> 61 & 7) | 1 << (prefix >> 58 & 7)


@kernel
def _may_open(codes: CodeArray, first: int, openings: ByteArray) -> bool:
    prefix, is_opening = 1, False
    for step in range(_OPENING):
        prefix = _extended(prefix, codes[min(first + step, len(codes) - 1)])
        byte, bits = _bits(prefix, openings)
        is_opening |= openings[byte] & bits == bits
    return is_opening


@kernel
def _cuts_run(codes: CodeArray, place: int, runs: ByteArray) -> bool:
    before, after = min(codes[place - 1], len(runs) - 1), min(codes[place], len(runs) - 1)
    return bool(runs[before] != 0 and runs[before] == runs[after])


@kernel
def _first_words(
    codes: CodeArray,
    offsets: IntArray,
    runs: ByteArray,
    table: IntArray,
    words: IntArray,
    openings: ByteArray,
) -> IntArray:
    found = np.full(len(offsets) - 1, _NO_WORD, np.int64)
    places = np.empty(len(codes) + 1, np.int32)  # of one article, where a match may begin
    for article in range(len(found)):
        start, end = offsets[article], offsets[article + 1]
        # In English, most places are spaces or inside a word. A branch would mispredict.
        count = previous = 0
        for index in range(start, end):
            kind = runs[min(codes[index], len(runs) - 1)]
            places[count] = index
            count += ((kind == 0) | (kind != previous)) & (codes[index] != 32)
            previous = kind
        for first in places[:count]:
            if not _may_open(codes, first, openings):
                continue
            prefix = 1
            for index in range(first, end):
                prefix = _extended(prefix, codes[index])
                slot = _slot(table, prefix)
                if not table[slot]:
                    break
                if words[slot] >= 0 and (index + 1 == end or not _cuts_run(codes, index + 1, runs)):
                    found[article] = words[slot]
                    break
            if found[article] >= 0:
                break
    return found
