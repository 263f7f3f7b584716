"""The stages with which SentencePiece's tokenizers treat white space and mark where words begin."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, as_int, codes_of, text_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.edits import NO_ORIGINS, replaced
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage
from corpusmill.tokens.fast.splitting import MATCH, Split

_LAST_CODE = 0x3001  # stands for all beyond it too
# Unicode's, which leaves out four control characters that Python counts.
_IS_SPACE = np.array([chr(code).isspace() and code >> 2 != 7 for code in range(_LAST_CODE + 1)])
_SPACE = ord(" ")


@dataclass(frozen=True)
class Swap(Stage[Pieces]):
    """Replaces one character with another."""

    old: str
    new: str

    def __call__(self, text: Pieces) -> Pieces:
        is_old = text.codes == ord(self.old)
        step = np.uint32((ord(self.new) - ord(self.old)) % (1 << 32))
        return replace(text, codes=text.codes + is_old * step)


class Replace(Stage[Pieces]):
    """Replaces each match of a pattern that does not look ahead."""

    def __init__(self, pattern: str, content: str) -> None:
        self._split, self._content = Split(pattern), content

    def __call__(self, text: Pieces) -> Pieces:
        found, _ = self._split.matches(text)
        matches = np.flatnonzero(found.ids == MATCH)
        return replaced(text, found.offsets[matches], found.offsets[matches + 1], self._content)

    def settled(self, text: Pieces) -> int:
        return self._split.matches(text)[1]


@dataclass(frozen=True)
class Prepend(Stage[Pieces]):
    """Puts a text before each piece that is not empty."""

    content: str

    def __call__(self, text: Pieces) -> Pieces:
        is_wanted = (text.ids == TEXT) & (np.diff(text.offsets) > 0)
        is_wanted[0] &= text.opens
        starts = text.offsets[:-1][is_wanted]
        return replaced(text, starts, starts, self.content)


class Strip(Stage[Pieces]):
    """Removes these characters, or else white space, from the ends of each piece."""

    def __init__(self, left: bool, right: bool, characters: str | None) -> None:
        self._left, self._right, self._is_space = left, right, _IS_SPACE
        if characters:
            self._is_space = np.isin(np.arange(len(_IS_SPACE)), codes_of(characters))

    def __call__(self, text: Pieces) -> Pieces:
        starts, ends = self._kept(text)
        edges = np.column_stack([text.offsets[:-1], starts, ends, text.offsets[1:]])
        lows, highs = edges[text.ids == TEXT].reshape(-1, 2).T
        return replaced(text, lows[lows < highs], highs[lows < highs], "")

    def settled(self, text: Pieces) -> int:
        starts, ends = self._kept(text)
        is_sure = text.ids[-1] != TEXT or starts[-1] == len(text)
        return len(text) if is_sure else int(ends[-1])

    def _kept(self, text: Pieces) -> tuple[IntArray, IntArray]:
        starts, ends, lefts = (
            text.offsets[:-1].copy(),
            text.offsets[1:].copy(),
            np.full(len(text.ids), self._left),
        )
        lefts[0] &= text.opens
        _pass_spaces(self._is_space, text.codes, lefts, self._right, starts, ends)
        return starts, ends


@dataclass(frozen=True)
class Metaspace(Stage[Pieces]):
    """Writes `mark` for each space, and puts one before the pieces that `prepends` names.

    >>> text = Pieces.of(codes_of("a \\n b▁c"), np.array([0, 7]))
    >>> new = Metaspace("▁", "always", splits=True, drops_white_space=True)(text)
    >>> text_of(new.codes), new.offsets
    ('▁a▁b▁c', array([0, 2, 4, 6]))
    """

    mark: str
    prepends: Literal["always", "first", "never"]
    splits: bool  # before each mark
    drops_white_space: bool  # and cuts the text there, before all else

    def __call__(self, text: Pieces) -> Pieces:
        is_marked = np.full(len(text.ids), self.prepends == "always")
        is_marked[text.firsts] = self.prepends != "never"
        is_marked[0] &= text.opens
        most = len(text) + len(text.ids)
        codes, firsts = np.empty(most, np.uint32), np.empty(len(text.ids), np.int64)
        offsets, ids = np.empty(most + 1, np.int64), np.empty(most, np.int32)
        old, new = NO_ORIGINS, NO_ORIGINS
        if text.origins is not None:
            old, new = text.origins, np.empty(most, np.int32)
        is_dropped = _IS_SPACE & self.drops_white_space
        rules = ord(self.mark), self.splits, self.prepends == "always", is_dropped, is_marked
        count = _mark_words(
            *rules, text.codes, old, text.offsets, text.ids, codes, new, offsets, ids, firsts
        )

        size, first = offsets[count], text_of(text.codes[:1])
        return replace(
            text.cut_into(offsets[: count + 1], ids[:count], firsts),
            codes=codes[:size],
            origins=None if old is NO_ORIGINS else new[:size],
            opens=text.opens or self._drops(first) or (self.splits and first in (" ", self.mark)),
        )

    def settled(self, text: Pieces) -> int:
        """White space at the end waits, since it decides whether the next word gets a mark."""
        return len(text) - (text.ids[-1] == TEXT and self._drops(text_of(text.codes[-1:])))

    def _drops(self, character: str) -> bool:
        code = min(ord(character or "a"), _LAST_CODE)
        return self.drops_white_space and bool(_IS_SPACE[code])


@kernel
def _pass_spaces(
    is_space: BoolArray,
    codes: CodeArray,
    lefts: BoolArray,
    right: bool,
    starts: IntArray,
    ends: IntArray,
) -> None:
    for piece in range(len(ends)):
        start, end = starts[piece], ends[piece]
        while lefts[piece] and start < end and is_space[min(codes[start], _LAST_CODE)]:
            start += 1
        while right and start < end and is_space[min(codes[end - 1], _LAST_CODE)]:
            end -= 1
        starts[piece], ends[piece] = start, end


@kernel
def _mark_words(
    mark: int,
    splits: bool,
    marks_words: bool,
    is_dropped: BoolArray,
    is_marked: BoolArray,
    codes: CodeArray,
    origins: IdArray,
    offsets: IntArray,
    ids: IdArray,
    new_codes: CodeArray,
    new_origins: IdArray,
    new_offsets: IntArray,
    new_ids: IdArray,
    firsts: IntArray,
) -> int:
    """Gives the number of new pieces. Each old one has at least one, which may be empty."""
    count = size = 0
    for piece in range(len(ids)):
        firsts[piece], new_offsets[count], new_ids[count] = count, size, ids[piece]
        count, first, is_text = count + 1, size, ids[piece] == TEXT
        begins, wants_mark = True, is_marked[piece]
        for index in range(offsets[piece], offsets[piece + 1] if is_text else 0):
            code = as_int(codes[np.uint64(index)])
            if is_dropped[np.uint64(min(code, _LAST_CODE))]:
                begins, wants_mark = True, marks_words
                continue
            code = mark if code == _SPACE else code
            origin = origins[np.uint64(index)] if len(origins) else 0
            if begins or (splits and code == mark):
                new_offsets[count], new_ids[count] = size, TEXT
                new_codes[size] = mark
                if len(origins):
                    new_origins[size] = origin
                count, size = count + (size > first), size + (wants_mark and code != mark)
                begins = wants_mark = False
            new_codes[np.uint64(size)] = code
            if len(origins):
                new_origins[np.uint64(size)] = origin
            size += 1
        if not is_text:  # one character stands for an added token, whose text has done its part
            new_codes[size] = codes[offsets[piece]]
            if len(origins):
                new_origins[size] = origins[offsets[piece]]
            size += 1
    new_offsets[count] = size
    return count
