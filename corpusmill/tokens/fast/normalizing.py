"""One of the library's normalizers, such as NFC or SentencePiece's character map.

Most characters stay as they are, and most others change in the same way wherever they stand. The
library is asked about each once. Only a stretch whose characters may act on each other, such as a
letter and its marks, goes to the library itself.

The library's tables of Unicode may be older or newer than Python's, which only raise suspicion.
"""

import unicodedata
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np
import orjson
import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

from corpusmill import arrays
from corpusmill.arrays import (
    CodeArray,
    IntArray,
    codes_of,
    end_to_end,
    join_offsets,
    offsets_of,
    ranges,
    text_of,
)
from corpusmill.articles import Articles
from corpusmill.tokens.fast.characters import CODE_POINTS, Marks
from corpusmill.tokens.fast.edits import Forms, edited
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage
from corpusmill.words.splitting import distinct

# By type: whether it sorts the marks that follow a letter.
NORMALIZERS = dict.fromkeys(["NFC", "NFD", "NFKC", "NFKD", "BertNormalizer"], True)
NORMALIZERS |= dict.fromkeys(["Precompiled", "Lowercase", "StripAccents", "Nmt"], False)

_CHANGES = 1  # by itself
_ATTACHES = 2  # may act on the character before it
_LEADS = 4  # may act on the one after it
_INERT = 8  # attaches, but leaves a plain letter alone, as the marks of Hindi and Thai do
_IS_SORTED = 16

_HANGUL_ENDINGS = range(0x1160, 0x1200)  # which compose by arithmetic, and are in no table
_LAST_COMPOSITE = 0x1FFFF
_LAST_MARK = "\u0345"  # alone in the highest class, so any other mark is sorted before it
# A character map takes a grapheme at a time. These join one, though they are no marks.
_EXTEND_GRAPHEMES = "\u0e33\u0eb3\uff9e\uff9f"
_LEAD_GRAPHEMES = "\r\u0d4e"

_SAME = -1  # in place of a form's number
_FEW = 200  # stretches, among which it does not pay to find the distinct
_CONTEXT = 16  # characters on each side of a cut that is tried
_LONGEST_TRACED = 1 << 16  # the library takes 500 bytes for each character that it traces
_LONGEST_MARKED = 1 << 22  # more than any batch's run of articles
_MOST_COMPOSED = 4  # marks of one class that a letter can take in


class Normalize(Stage[Pieces]):
    """
    >>> text = Pieces.of(codes_of("ae\\u0301b"), np.array([0, 4]), np.arange(4, dtype=np.int32))
    >>> new = Normalize({"type": "NFC"})(text)
    >>> text_of(new.codes), new.origins
    ('aéb', array([0, 1, 3], dtype=int32))
    """

    def __init__(self, step: dict[str, Any]) -> None:
        self._type = step["type"]
        # It gives one token for each normalized character, whose offsets say where it came from.
        model = {"type": "WordLevel", "vocab": {"": 0}, "unk_token": ""}
        document = orjson.dumps({"normalizer": step, "model": model})
        self._tracer = tokenizers.Tokenizer.from_buffer(document)
        self._tracer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
        self._of_text = self._tracer.normalizer.normalize_str
        self._forms = Forms(np.empty(0, np.uint32), np.zeros(1, np.int64), np.empty(0, np.int32))
        self._form_of = np.zeros(CODE_POINTS, np.int32)
        self._marks = Marks(self._learn)

    def __call__(self, text: Pieces) -> Pieces:
        if len(text) > _LONGEST_MARKED:
            return self._unsettled(text)
        places = self._marks.find(text.codes)
        if len(places) and (text.ids != TEXT).any():
            places = places[text.ids[text.offsets.searchsorted(places, "right") - 1] == TEXT]
        if not len(places):
            return text
        marks = self._marks.table[text.codes[places]]
        starts = places[marks & _CHANGES != 0]
        ends, which = starts + 1, self._form_of[text.codes[starts]].astype(np.int64)
        lows, highs = self._stretches(text, places, marks)
        if not len(lows):
            return edited(text, starts, ends, self._forms, which)

        is_alone = lows.searchsorted(starts, "right") == highs.searchsorted(starts, "right")
        starts, ends, which = starts[is_alone], ends[is_alone], which[is_alone]
        forms, its_forms = self._traced(text.codes, lows, highs)
        lows, highs, its_forms = (each[its_forms != _SAME] for each in (lows, highs, its_forms))
        gaps = starts.searchsorted(lows)
        return edited(
            text,
            np.insert(starts, gaps, lows),
            np.insert(ends, gaps, highs),
            _joined(self._forms, forms),
            np.insert(which, gaps, its_forms + len(self._forms.offsets) - 1),
        )

    def settled(self, text: Pieces) -> int:
        """Up to the last character that leaves what is before it alone."""
        first = int(text.offsets[-2])
        if text.ids[-1] != TEXT:
            return len(text)
        first = max(first, len(text) - _LONGEST_TRACED)
        self._marks.find(text.codes[first:])
        marks = self._marks.table[text.codes[first:]]
        if len(free := np.flatnonzero((marks[1:] & _ATTACHES | marks[:-1] & _LEADS) == 0)):
            return first + 1 + int(free[-1])
        # Among characters that may act on each other, one that is not sorted acts only nearby.
        for place in np.flatnonzero(marks[_CONTEXT:-_CONTEXT] & _IS_SORTED == 0)[::-1][:_CONTEXT]:
            around = text_of(text.codes[first + place : first + place + 2 * _CONTEXT])
            halves = self._of_text(around[:_CONTEXT]) + self._of_text(around[_CONTEXT:])
            if halves == self._of_text(around):
                return first + int(place) + _CONTEXT
        return int(text.offsets[-2])

    def _unsettled(self, text: Pieces) -> Pieces:
        """For text that was held because it is nearly all one stretch."""
        parts, origins = [], []
        for (start, end), its_id in zip(pairwise(text.offsets.tolist()), text.ids, strict=True):
            codes = text.codes[start:end]
            parts.append(self._untraced(codes) if its_id == TEXT else codes)
            if text.origins is not None and end > start:
                own = text.origins[start:end][: len(parts[-1])]
                origins.append(np.pad(own, (0, len(parts[-1]) - len(own)), "edge"))
        return replace(
            text,
            codes=end_to_end([each[:] for each in parts]),
            offsets=offsets_of([*map(len, parts)]),
            origins=end_to_end([each[:] for each in origins]) if origins else None,
        )

    def _stretches(self, text: Pieces, places: IntArray, marks: Any) -> tuple[IntArray, IntArray]:
        """The starts and ends of the stretches that the library must see whole."""
        if not (marks & (_ATTACHES | _LEADS)).any():
            return places[:0], places[:0]
        joined = places[marks & _ATTACHES != 0]
        if len(led := places[marks & _LEADS != 0] + 1):
            joined = arrays.distinct(np.append(joined, led))
        joined = joined[text.offsets[text.offsets.searchsorted(joined)] != joined]
        starts = joined[np.diff(joined, prepend=-1) > 1] - 1
        ends = joined[np.diff(joined, append=len(text) + 1) > 1] + 1
        letters, seconds = (self._marks.table[text.codes[each]] for each in (starts, starts + 1))
        may_change = (ends - starts > 2) | (letters != 0) | (seconds & _INERT == 0)
        return starts[may_change], ends[may_change]

    def _traced(self, codes: CodeArray, starts: IntArray, ends: IntArray) -> tuple[Forms, IntArray]:
        """What the library makes of the stretches, and the number of each one's form."""
        sizes = np.where(ends - starts > _LONGEST_TRACED, 0, ends - starts)
        stretches = Articles(codes[ranges(starts, sizes)], offsets_of(sizes))
        is_few = len(sizes) < _FEW
        texts, numbers = (
            (stretches.texts(), np.arange(len(sizes))) if is_few else distinct(stretches)
        )
        changed = {old: new for old in texts if (new := self._of_text(old)) != old}
        by_text = {old: number for number, old in enumerate(changed)}
        which = np.array([by_text.get(old, _SAME) for old in texts], np.int64)[numbers]
        new = Articles.from_texts([*changed.values()])
        places = [start for old in changed for start, _ in self._tracer.encode(old).offsets]
        forms = Forms(new.codes, new.offsets, np.array(places, np.int32))
        for stretch in np.flatnonzero(sizes == 0):
            which[stretch] = len(forms.offsets) - 1
            long = self._untraced(codes[starts[stretch] : ends[stretch]])
            in_order = np.arange(len(long), dtype=np.int32)
            forms = _joined(forms, Forms(long, np.array([0, len(long)]), in_order))
        return forms, which

    def _untraced(self, codes: CodeArray) -> CodeArray:
        """For a very long stretch."""
        for start in range(0, len(codes), _LONGEST_TRACED):
            self._marks.find(codes[start : start + _LONGEST_TRACED])
        gaps = np.flatnonzero(np.r_[True, self._marks.table[codes] & _IS_SORTED == 0, True])
        parts, done = [], 0
        for run in np.flatnonzero(np.diff(gaps) > _LONGEST_TRACED):
            start, end = gaps[run], gaps[run + 1] - 1
            parts += self._with_many_marks(codes[done:start], codes[start:end])
            done = end
        return np.concatenate([*parts, self._of_codes(codes[done:])])

    def _with_many_marks(self, before: CodeArray, marks: CodeArray) -> list[CodeArray]:
        """Only the first few of each class can compose, so the library need see no more."""
        steps = range(0, len(marks), _LONGEST_TRACED)
        by_class: dict[int, list[CodeArray]] = {}
        for part in (self._of_codes(marks[n : n + _LONGEST_TRACED]) for n in steps):
            classes = _classes(part)
            for each in np.unique(classes).tolist():
                by_class.setdefault(each, []).append(part[classes == each])
        ordered = {each: np.concatenate(by_class.pop(each)) for each in sorted(by_class)}
        firsts = (each[:_MOST_COMPOSED] for each in ordered.values())
        head = self._of_codes(np.concatenate([before, *firsts]))
        classes = _classes(head)
        letters = np.flatnonzero(np.append(0, classes) == 0)[-1]
        ends = letters + classes[letters:].searchsorted([*ordered], "right")
        rests = [each[_MOST_COMPOSED:] for each in ordered.values()]
        pairs = zip_longest(np.split(head, ends), rests, fillvalue=head[:0])
        return [*chain.from_iterable(pairs)]

    def _of_codes(self, codes: CodeArray) -> CodeArray:
        return codes_of(self._of_text(text_of(codes)))

    def _learn(self, codes: CodeArray) -> list[int]:
        characters = [*map(chr, codes.tolist())]
        forms = Articles.from_texts([*map(self._of_text, characters)])
        changes = forms.differs_from(Articles.from_texts(characters))
        forms, count = forms.where(changes), len(self._forms.offsets) - 1
        self._form_of[codes[changes]] = count + np.arange(len(forms))
        places = np.zeros(len(forms.codes), np.int32)
        self._forms = _joined(self._forms, Forms(forms.codes, forms.offsets, places))
        return [*map(self._mark, characters, changes.tolist())]

    def _mark(self, character: str, changes: bool) -> int:
        category = unicodedata.category(character)
        is_loose = self._type in ("NFKC", "NFKD", "Precompiled")
        first = unicodedata.normalize("NFKD" if is_loose else "NFD", character)[0]
        may_compose = category == "Cn" or ord(first) in _second_halves()
        mark = _CHANGES * changes
        if NORMALIZERS[self._type]:
            vanishes = changes and not self._of_text(character)
            is_sorted = vanishes or _is_sorted(first)
            mark |= _ATTACHES * (is_sorted or may_compose) | _IS_SORTED * is_sorted
        elif self._type == "Precompiled":
            is_unsure = category in ("Cf", "Cn")
            mark |= _ATTACHES * (is_unsure or category[0] == "M" or character in _EXTEND_GRAPHEMES)
            mark |= _LEADS * (is_unsure or character in _LEAD_GRAPHEMES)
        return mark | _INERT * (mark & ~_IS_SORTED == _ATTACHES and not may_compose)


def _joined(first: Forms, second: Forms) -> Forms:
    return Forms(
        np.concatenate([first.codes, second.codes]),
        join_offsets([first.offsets, second.offsets]),
        np.concatenate([first.places, second.places]),
    )


def _classes(codes: CodeArray) -> IntArray:
    kinds, which = np.unique(codes, return_inverse=True)
    return np.array([*map(unicodedata.combining, text_of(kinds))], np.int64)[which]


def _is_sorted(character: str) -> bool:
    """Whether the library takes it for a mark that has a class."""
    if unicodedata.category(character) not in ("Mn", "Mc", "Cn"):
        return False
    return (
        character == _LAST_MARK
        or normalizers.NFD().normalize_str(_LAST_MARK + character)[0] != _LAST_MARK
    )


@cache
def _second_halves() -> set[int]:
    """The characters that may compose with one before them."""
    found = filter(None, map(unicodedata.decomposition, map(chr, range(_LAST_COMPOSITE))))
    pairs = (each for each in map(str.split, found) if len(each) == 2 and each[0][0] != "<")
    return {*_HANGUL_ENDINGS, *(int(second, 16) for _, second in pairs)}
