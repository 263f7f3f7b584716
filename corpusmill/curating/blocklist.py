"""--blocklist: dropping the articles that have any of some words.

Case and width are ignored, and so is white space beside a Chinese character. A match may not cut a
run of letters, or one of digits, in a script that puts spaces between words: `ass` is not in
`class`, but `赌场` is in `去赌场玩`.

With 100,000 words, the ahocorasick-rs library alone took over half the time of a whole gpt job.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IntArray
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.character_map import CharacterMap
from corpusmill.curating.dropping import dropping
from corpusmill.errors import InputError
from corpusmill.kernel import kernel
from corpusmill.storage import location, read_lines

MAX_WORD_CHARACTERS = 500  # which bounds the work at each place of a text

_EMPTY_CELLS = "\t,;|"  # what a spreadsheet leaves around a word
_SEPARATOR = re.compile(f"[{_EMPTY_CELLS}，；、]")
_QUOTED = re.compile(r'^"([^"]+)"$')
_BETWEEN = r"[\s:：=#/]+"
_WITH_A_NUMBER = re.compile(
    rf"""\d+([.)）]\s*|{_BETWEEN})[^\d\s"].*|[^"]*[^\d\s"]({_BETWEEN}\d+(\.\d+)?(\s+[a-z]{{1,4}})?|\s*[(（\[]\d+[)）\]])"""
)
_TWO_PARTS = re.compile(rf'(?=.*[\u4e00-\u9fff])([^\s:：=#/"]+){_BETWEEN}([^\s:：=#/"]+)')
_SPACED_SCRIPTS = range(0xE00), range(0x1E00, 0x2000)  # Latin to Sinhala, and more Latin and Greek
_MIXER = 0x2545F4914F6CDD1D
_NO_WORD = -1
_OPENING = 4  # characters


def read_blocklists(
    names: Sequence[str], rewrite: Callable[[Articles], Articles] | None = None
) -> list[str]:
    """Their words, and what `rewrite` makes of them, as it will of the articles."""
    found = [word for name in names for word in _read_words(name)]
    found += rewrite(Articles.from_texts(found)).texts() if rewrite else []
    return sorted({*filter(str.strip, found)})


def _read_words(name: str) -> list[str]:
    path = location(name, "--blocklist")
    lines = (line.strip().strip(_EMPTY_CELLS).strip() for line in read_lines(path, "--blocklist"))
    words = {number: line for number, line in enumerate(lines, 1) if line}
    if not words:
        raise InputError(f"{path}: no words. Write one on each line.")
    lists = [n for n, word in words.items() if _SEPARATOR.search(_QUOTED.sub("", word))]
    if 2 * len(lists) > len(words) or words[min(words)] in "[{":
        raise InputError(
            f"{path}:{min(lists or words)}: this looks like a table or a list, which would match "
            "nothing. Write one word on each line, and put double quotes around one with a comma."
        )
    for number, word in words.items():
        if len(word) > MAX_WORD_CHARACTERS:
            raise InputError(
                f"{path}:{number}: over {MAX_WORD_CHARACTERS} characters. Write one word on each "
                "line, or pass long texts to --exclude."
            )
    if line := _first_with_a_remark(words):
        raise InputError(
            f"{path}:{line}: {words[line]!r:.60} has a level, a count or a class beside its "
            "word, as most lines do, and so would match nothing. Keep only the words. If these are "
            "whole phrases, put double quotes around each."
        )
    return [_QUOTED.sub(r"\1", word) for word in words.values()]


def _first_with_a_remark(words: Mapping[int, str]) -> int | None:
    """If most lines have one. Some phrases do hold a number, and English ones share words."""
    numbered = [n for n, word in words.items() if _WITH_A_NUMBER.fullmatch(word)]
    pairs = {
        n: match.groups() for n, word in words.items() if (match := _TWO_PARTS.fullmatch(word))
    }
    has_classes = any(
        3 * len({*column}) <= len(column) for column in zip(*pairs.values(), strict=True)
    )
    lines = max(numbered, [*pairs] if has_classes else [], key=len)
    return lines[0] if 2 * len(lines) > len(words) else None


class Blocker:
    """
    >>> texts = Articles.from_texts(["去赌场玩", "a class", "ＡＳＳ!"])
    >>> Blocker(["ass", "赌场"]).first_words(texts)
    array([ 1, -1,  0])
    """

    def __init__(self, words: Sequence[str]) -> None:
        self._words, self._plain = words, CharacterMap(_plain)
        plain = self._comparable(Articles.from_texts(words))
        self._prefixes = _prefixes(plain.codes, plain.offsets)
        self._digest = hashlib.sha256("\n".join(words).encode()).hexdigest()

    def first_words(self, articles: Articles) -> IntArray:
        """For each article, the number of the first word that is found in it, or -1."""
        plain = self._comparable(articles)
        return _first_words(plain.codes, plain.offsets, _runs(), *self._prefixes)

    def _comparable(self, texts: Articles) -> Articles:
        plain = self._plain(texts)
        return Articles(*_without_needless_spaces(plain.codes, plain.offsets))

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        found = self.first_words(batch.data)
        details = [{"word": self._words[number]} for number in found[found >= 0].tolist()]
        batch = batch.noting(blocklist_words=len(self._words), blocklist_sha256=self._digest)
        return dropping(batch, found >= 0, "blocklist", details=details)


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
    for article in range(len(found)):
        start, end = offsets[article], offsets[article + 1]
        for first in range(start, end):
            if not _may_open(codes, first, openings):
                continue
            if first > start and _cuts_run(codes, first, runs):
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
