"""A text's lines, for --dedup_lines: which of them may be boilerplate, and taking some out."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IntArray, as_int, offsets_of, text_of
from corpusmill.articles import Articles
from corpusmill.hash_tables import MIXER
from corpusmill.kernel import kernel

_OTHER, _SPACE, _LETTER = range(3)
_LF, _CR, _TAB, _BLANK, _BACKTICK, _TILDE, _BAR = b"\n\r\t `~|"
_FENCE, _INDENT = 3, 4
_LONGEST_CODE = 300  # characters of a line that are looked at
_CODE = re.compile(
    r"""
    \#\s*(include|define|if|ifdef|ifndef|else|endif|pragma)\b
    | \#! | // | /\* | <[a-zA-Z/?!] | \$\x20
    | @[a-zA-Z_.]+(\(.*)?$
    | (import|package|using|use|from\ \S+\ import)\ [\w.,:*{} ]+;?$
    | (def|class|if|elif|else|for|while|with|try|except|finally|case|default)\b.*:$
    | (return|break|continue|pass|raise|yield|end|fi|done|esac|then|do|else|begin)(\ \S+)?$
    | (sudo|apt|apt-get|yum|pip3?|npm|conda|git|docker|cd|make|export|curl|wget|mkdir)(\ |$)
    | [\w.$\[\]*, ]+\ ?[-+*/:|&]?=[^=]
    | [ -~]*([;{}(\[\\]|\w\([^()]*\)+,?)$
    | ["'][\w-]+["']\ ?:
    """,
    re.VERBOSE | re.ASCII,
)


class Lines(NamedTuple):
    """Those that have a letter, and are not in a fence, indented as code, or a row of a table."""

    texts: IntArray  # the number of each one's text
    starts: IntArray
    ends: IntArray  # before its line feed
    hashes: IntArray  # without its outer white space


def lines_of(texts: Articles) -> Lines:
    r"""
    >>> lines_of(Articles.from_texts(["甲\n\n|a|b|\n```\nx\n```\n 甲"])).starts
    array([ 0, 19])
    """
    found = np.empty((np.count_nonzero(texts.codes == _LF) + len(texts), 4), np.int64)
    return Lines(*found[: _find(_kinds(), texts.codes, texts.offsets, found)].T)


def text_of_line(texts: Articles, lines: Lines, line: int) -> str:
    """Its beginning, if it is long."""
    return text_of(texts.codes[lines.starts[line] : lines.ends[line]][:_LONGEST_CODE]).strip()


def is_code(line: str) -> bool:
    """
    >>> [*map(is_code, ["import os", "return 0;", "x = f(y)", "All rights reserved.", "Share:"])]
    [True, True, True, False, False]
    """
    return _CODE.match(line) is not None


def without(texts: Articles, lines: Lines, unwanted: BoolArray) -> Articles:
    r"""Each goes with its line end, or if it ends its text, with the one before it.

    >>> texts = Articles.from_texts(["a\r\nb\r\nc\r\nd", "e\nf\n"])
    >>> without(texts, lines_of(texts), np.array([1, 0, 1, 1, 0, 1], bool)).texts()
    ['b', 'e\n']
    """
    kept = np.ones(len(texts.codes), bool)
    gone = Lines(*(each[unwanted] for each in lines))
    _unmark(texts.codes, texts.offsets, gone.texts, gone.starts, gone.ends, kept)
    return Articles(texts.codes[kept], offsets_of(kept)[texts.offsets])


@cache
def _kinds() -> ByteArray:
    characters = np.arange(0x32400, dtype=np.uint32).view("U1")
    is_space, is_letter = np.strings.isspace(characters), np.strings.isalpha(characters)
    return np.select([is_space, is_letter], [_SPACE, _LETTER]).astype(np.uint8)


@kernel
def _kind(kinds: ByteArray, code: int) -> int:
    return as_int(kinds[min(code, len(kinds) - 1)])


@kernel
def _is_fence(codes: CodeArray, low: int, high: int) -> bool:
    """A line of tildes alone is more often a rule, and ```a``` is no fence."""
    mark, at = codes[low], low
    while at < high and codes[at] == mark:
        at += 1
    if mark == _TILDE:
        return at - low == _FENCE
    return mark == _BACKTICK and at - low >= _FENCE and (at == high or codes[high - 1] != mark)


@kernel
def _find(kinds: ByteArray, codes: CodeArray, offsets: IntArray, found: IntArray) -> int:
    count = 0
    for text in range(len(offsets) - 1):
        end, fence = offsets[text] - 1, 0
        while end + 1 < offsets[text + 1]:
            low = start = end = end + 1
            while end < offsets[text + 1] and codes[end] != _LF:
                end += 1
            high = end
            while low < high and _kind(kinds, codes[low]) == _SPACE:
                low += 1
            while low < high and _kind(kinds, codes[high - 1]) == _SPACE:
                high -= 1
            if low == high:
                continue
            if fence in (0, as_int(codes[low])) and _is_fence(codes, low, high):
                fence = 0 if fence else as_int(codes[low])
                continue
            value, has_letter, is_row, highest = 1, False, codes[low] == _BAR, 0
            for code in codes[low:high]:
                value = (value ^ value >> 29 ^ as_int(code)) * MIXER
                has_letter, is_row = (
                    has_letter | (_kind(kinds, code) == _LETTER),
                    is_row | (code == _TAB),
                )
                highest = max(highest, as_int(code))
            # Chinese prose is indented too.
            is_indented = codes[start] == _TAB or (
                codes[start] == _BLANK and low - start >= _INDENT
            )
            if has_letter and not (fence or is_row or (is_indented and highest < 0x80)):
                for column, each in enumerate((text, start, end, (value ^ value >> 32) * MIXER)):
                    found[count, column] = each
                count += 1
    return count


@kernel
def _unmark(
    codes: CodeArray,
    offsets: IntArray,
    texts: IntArray,
    starts: IntArray,
    ends: IntArray,
    kept: BoolArray,
) -> None:
    for line in range(len(texts)):
        first, last, at = offsets[texts[line]], offsets[texts[line] + 1], starts[line] - 1
        kept[starts[line] : min(ends[line] + 1, last)] = False
        if ends[line] == last:
            while at >= first and not kept[at]:
                at -= 1
            if at >= first:
                kept[at - (at > first and codes[at - 1] == _CR) : at + 1] = False
