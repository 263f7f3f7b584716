"""What the rules measure of each text: its lines, its words, and how much of those repeats.

Lines and runs of words are compared by 64-bit hashes.
"""

import string
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IntArray, as_int, codes_of
from corpusmill.articles import Articles
from corpusmill.hash_tables import EMPTY, MIXER, insert, new_table, slot_of
from corpusmill.kernel import kernel

_SPACE, _LETTER, _MARK, _STOP, _LINE_END = (1 << n for n in range(5))
# The marks that FineWeb-2 counts as such. Its stops have more of ancient scripts.
_STOPS = "!.?։؝؞؟۔܀܁܂।॥၊။።፧፨។៕‼‽⁇⁈⁉。﹒﹖﹗！．？｡"
_MARKS = string.punctuation + "«´»–—’“”„…∶━►、〈〉《》「」【】％（），１：；～"
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_LF, _CR, _HASH, _DOT, _ELLIPSIS, _DASH, _BULLET = map(ord, "\n\r#.…-•")
_UNMIXER = int(np.uint64(pow(MIXER, -1, 1 << 64)).astype(np.int64))
_SIZE, _SUM, _UNDO, _WORD_SUM, _WORD_UNDO = range(5)  # kept for the text before each word


class Measures(NamedTuple):
    """Each has a count for each text."""

    # Between runs of line feeds.
    pieces: IntArray
    repeated_pieces: IntArray
    # Those of them that are not blank.
    lines: IntArray
    lines_with_stop: IntArray
    repeated_line_characters: IntArray
    # As `str.splitlines` gives them.
    all_lines: IntArray
    bullet_lines: IntArray
    ellipsis_lines: IntArray

    line_feeds: IntArray
    hashes: IntArray
    ellipses: IntArray
    words: IntArray
    real_words: IntArray  # which are more than punctuation
    real_word_characters: IntArray
    words_with_letter: IntArray
    stop_words: IntArray  # up to two different ones


class Ruler:
    """`top` and `repeated` are the lengths of the n-grams to measure."""

    def __init__(self, stop_words: Sequence[str], top: Sequence[int], repeated: Sequence[int]):
        words, self._stop_words = Articles.from_texts(stop_words), new_table(len(stop_words))
        hashes = [_hash(each.codes, 0, len(each.codes)) for each in _each_of(words)]
        insert(self._stop_words, np.array(hashes, np.int64))
        self._lengths, self._top_count = np.array([*top, *repeated], np.int64), len(top)

    def __call__(self, texts: Articles, starts: BoolArray) -> tuple[Measures, IntArray]:
        """Also gives, for each length, the characters in the commonest n-gram or in all repeats."""
        counts = np.zeros((len(texts), len(Measures._fields)), np.int64)
        n_grams = np.zeros((len(texts), len(self._lengths)), np.int64)
        most = int(texts.lengths.max(initial=0)) + 2
        words, table = np.empty((most, 5), np.int64), np.empty((4 * most + 16, 2), np.int64)
        text = _traits().take(texts.codes, mode="clip"), texts.codes, texts.offsets, starts
        rules = self._stop_words, self._lengths, self._top_count
        _measure(*text, *rules, words, table, counts, n_grams)
        return Measures(*counts.T), n_grams


def _each_of(texts: Articles) -> list[Articles]:
    return [texts.between(number, number + 1) for number in range(len(texts))]


@cache
def _traits() -> ByteArray:
    characters = np.arange(0x32400, dtype=np.uint32).view("U1")
    traits = _SPACE * np.strings.isspace(characters) | _LETTER * np.strings.isalpha(characters)
    traits[[*range(9), *range(11, 32), *range(127, 160), *codes_of(_MARKS + _STOPS)]] |= _MARK
    traits[codes_of(_STOPS)] |= _STOP
    traits[codes_of(_LINE_ENDS)] |= _LINE_END
    return traits.astype(np.uint8)


@kernel
def _hash(codes: CodeArray, start: int, end: int) -> int:
    value = 1
    for code in codes[start:end]:
        value = (value ^ value >> 29 ^ as_int(code)) * MIXER
    return value & (1 << 63) - 1


@kernel
def _cleared(table: IntArray, keys: int) -> int:
    """Makes room for that many keys, and gives the mask of their slots."""
    size = 16
    while size < 2 * keys:
        size *= 2
    table[:size, 1] = 0
    return size - 1


@kernel
def _slot(table: IntArray, mask: int, key: int) -> int:
    """The key's slot, whose second column counts it."""
    slot = (key ^ key >> 32) * MIXER >> 32 & mask
    while (table[np.uint64(slot), 1] != 0) & (table[np.uint64(slot), 0] != key):
        slot = slot + 1 & mask
    table[np.uint64(slot), 0] = key
    return slot


@kernel
def _count_pieces(
    traits: ByteArray, codes: CodeArray, feeds: int, table: IntArray, counts: IntArray
) -> None:
    mask, start = _cleared(table, feeds + 1), 0
    while start <= len(codes):
        end, is_blank = start, True
        while end < len(codes) and codes[end] != _LF:
            end, is_blank = end + 1, is_blank and traits[end] & _SPACE != 0
        if start < end or start in (0, len(codes)):
            slot = _slot(table, mask, _hash(codes, start, end))
            is_repeat, table[slot, 1] = table[slot, 1] > 0, 1
            counts[0] += 1
            counts[1] += is_repeat
            if not is_blank:
                counts[2] += 1
                counts[3] += traits[end - 1] & _STOP != 0
                counts[4] += is_repeat * (end - start)
        start = end + 1


@kernel
def _count_lines(traits: ByteArray, codes: CodeArray, counts: IntArray) -> None:
    start = dots = 0
    while start < len(codes):
        end, first, last = start, -1, -1
        while end < len(codes) and not traits[end] & _LINE_END:
            code = codes[end]
            if not traits[end] & _SPACE:
                first, last = end if first < 0 else first, end
            dots = dots + 1 if code == _DOT else 0
            if code in (_HASH, _ELLIPSIS) or dots == 3:
                counts[4 + (code != _HASH)] += 1
                dots = 0
            end += 1
        counts[0] += 1
        if first >= 0:
            has_dots = (
                last - first >= 2 and codes[last - 2] == codes[last - 1] == codes[last] == _DOT
            )
            counts[1] += codes[first] in (_DASH, _BULLET)
            counts[2] += has_dots or codes[last] == _ELLIPSIS
        end += end + 1 < len(codes) and codes[end] == _CR and codes[end + 1] == _LF
        counts[3] += end < len(codes) and codes[end] == _LF
        start, dots = end + 1, 0


@kernel
def _count_words(
    traits: ByteArray,
    codes: CodeArray,
    starts: BoolArray,
    stop_words: IntArray,
    words: IntArray,
    counts: IntArray,
) -> None:
    """Fills `words` with running sums, from which any run of words gets its hash in one step."""
    count = size = total = word_total = start = 0
    power = undo = word_power = word_undo = 1
    first_stop_word = -1
    while True:
        for column, value in enumerate((size, total, undo, word_total, word_undo)):
            words[count, column] = value
        while start < len(codes) and traits[start] & _SPACE:
            start += 1
        if start == len(codes):
            break
        end, some, all_are = start, 0, _MARK
        while end == start or (end < len(codes) and not starts[end]):
            total, power, undo = total + as_int(codes[end]) * power, power * MIXER, undo * _UNMIXER
            end, some, all_are = end + 1, some | traits[end], all_are & traits[end]
        word = _hash(codes, start, end)
        word_total += word * word_power
        word_power, word_undo = word_power * MIXER, word_undo * _UNMIXER
        counts[1] += not all_are
        counts[2] += 0 if all_are else end - start
        counts[3] += some & _LETTER != 0
        may_count = counts[4] < 2 and word != first_stop_word
        if may_count and stop_words[slot_of(stop_words, word)] != EMPTY:
            first_stop_word, counts[4] = word, counts[4] + 1
        count, size, start = count + 1, size + end - start, end
    counts[0] = count


@kernel
def _in_commonest(words: IntArray, count: int, n: int, table: IntArray) -> int:
    """With spaces between its words. Of several that tie, the first to appear."""
    mask, most, first = _cleared(table, count), 0, 0
    for at in range(count - n + 1):
        key = (words[at + n, _WORD_SUM] - words[at, _WORD_SUM]) * words[at, _WORD_UNDO]
        slot = np.uint64(_slot(table, mask, key))
        # The count, and below it how early the first one came.
        table[slot, 1] = (table[slot, 1] or count - at) + (1 << 32)
        most = max(most, table[slot, 1])
    first = count - (most & (1 << 32) - 1)
    return (most >> 32) * (words[first + n, _SIZE] - words[first, _SIZE] + n - 1) if most else 0


@kernel
def _in_repeats(words: IntArray, count: int, n: int, table: IntArray) -> int:
    """Without spaces. The search goes on after each repeat, so that none overlap."""
    mask, found, at = _cleared(table, count), 0, 0
    while at <= count - n:
        key = (words[at + n, _SUM] - words[at, _SUM]) * words[at, _UNDO]
        slot = np.uint64(_slot(table, mask, key))
        if table[slot, 1]:
            found, at = found + words[at + n, _SIZE] - words[at, _SIZE], at + n
        else:
            table[slot, 1], at = 1, at + 1
    return found


@kernel
def _measure(
    traits: ByteArray,
    codes: CodeArray,
    offsets: IntArray,
    starts: BoolArray,
    stop_words: IntArray,
    lengths: IntArray,
    top_count: int,
    words: IntArray,
    table: IntArray,
    counts: IntArray,
    n_grams: IntArray,
) -> None:
    """Each of the counting kernels fills a stretch of a row, in the order of `Measures`."""
    for row in range(len(offsets) - 1):
        low, high = offsets[row], offsets[row + 1]
        own, its_traits = codes[low:high], traits[low:high]
        of_pieces, of_lines, of_words = counts[row, :5], counts[row, 5:11], counts[row, 11:]
        _count_lines(its_traits, own, of_lines)
        _count_pieces(its_traits, own, of_lines[3], table, of_pieces)
        _count_words(its_traits, own, starts[low:high], stop_words, words, of_words)
        for column, n in enumerate(lengths):
            if column < top_count:
                n_grams[row, column] = _in_commonest(words, of_words[0], n, table)
            else:
                n_grams[row, column] = _in_repeats(words, of_words[0], n, table)
