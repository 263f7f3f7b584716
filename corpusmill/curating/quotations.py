"""Finding where articles quote an evaluation set. All texts here are letters and digits alone.

Evidence is weighed, since a Chinese character tells as much as two and a half letters. An article
quotes a set if it has any of these:

- a run of a passage that weighs RUN;
- the whole of a question that is telling by itself;
- the whole of a question, and right after it enough of its options, in any order.

The index has a few seeds of each text. Where an article has one, the texts are compared.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IdArray, IntArray, offsets_of, ranges
from corpusmill.articles import Articles
from corpusmill.kernel import kernel

CHARACTER, LETTER = 5, 2  # weights
RUN = 30 * CHARACTER  # or 75 letters, which are about 16 English words
LEAST_ITEM = 6 * CHARACTER  # a question with all its options
SHORT_SEED = 3  # characters. No shorter question is looked for.
# Each text has one of these, or else is a question and has the number of its options. Those are
# the texts that follow it. A question with 0 options is telling by itself.
PASSAGE, OPTION = -1, -2

_WITH_TWO_OPTIONS = 20 * CHARACTER
_BEFORE_OPTIONS = 12 * CHARACTER  # as in "（单选题）"
_BETWEEN_OPTIONS = 4 * CHARACTER  # as in "Option B"
_SEED = 16
_STRIDE = RUN // CHARACTER - _SEED + 1  # so that every run holds a seed
_FIRST_IDEOGRAPH = 0x2E80
_BASE = 0x2545F4914F6CDD1D


def weights_of(texts: Articles) -> IntArray:
    heavy = offsets_of(texts.codes >= _FIRST_IDEOGRAPH)[texts.offsets]
    return np.asarray(LETTER * texts.lengths + (CHARACTER - LETTER) * np.diff(heavy))


class _Seeds(NamedTuple):
    size: int
    power: int  # of the hash's base
    bitmap: ByteArray  # which rules out nearly all other hashes in one look
    hashes: IntArray  # in order
    places: IntArray  # of each among the codes
    texts: IdArray


class Finder:
    def __init__(self, sets: Sequence[tuple[list[str], list[list[str]]]]) -> None:
        """Each set has its passages, and its items: a question and then its options."""
        texts: list[str] = []
        options: list[int] = []
        ends = []
        for passages, items in sets:
            texts += chain(passages, *items)
            options += [PASSAGE] * len(passages)
            for item in items:
                options += [len(item) - 1] + [OPTION] * (len(item) - 1)
            ends.append(len(texts))
        self._texts, self._options = Articles.from_texts(texts), np.array(options, np.int32)
        self._set_of_text = np.arange(len(sets), dtype=np.int32).repeat(np.diff(ends, prepend=0))
        self._set_count = len(sets)
        lengths, is_question = self._texts.lengths, self._options >= 0
        in_passages = np.where(self._options == PASSAGE, (lengths - _SEED) // _STRIDE + 1, 0)
        long = in_passages + (is_question & (lengths >= _SEED))
        short = is_question & (lengths >= SHORT_SEED) & (lengths < _SEED)
        counts = {_SEED: long, SHORT_SEED: short.astype(np.int64)}
        self._seeds = [_seeds(self._texts, size, n) for size, n in counts.items() if n.any()]

    def quotations(self, articles: Articles) -> Sequence[tuple[int, int]]:
        """Each pair of an article and a set that it quotes, in order."""
        found: set[tuple[int, int]] = set()
        sought = self._texts.codes, self._texts.offsets, self._set_of_text, self._options
        for seeds in self._seeds:
            index: list[Any] = [*sought, *seeds, self._set_count]
            found.update(_search(articles.codes, articles.offsets, *index))
        return sorted(found)


def _seeds(sought: Articles, size: int, counts: IntArray) -> _Seeds:
    texts = np.arange(len(counts), dtype=np.int32).repeat(counts)
    places = sought.offsets[texts] + _STRIDE * ranges(np.zeros_like(counts), counts)
    hashes = _hashes(sought.codes, places, size)
    order, power = hashes.argsort(kind="stable"), np.uint64(pow(_BASE, size, 1 << 64))
    return _Seeds(
        size, int(power.view(np.int64)), _bitmap(hashes), hashes[order], places[order], texts[order]
    )


@kernel
def _hashes(codes: CodeArray, places: IntArray, size: int) -> IntArray:
    hashes = np.empty(len(places), np.int64)
    for index, place in enumerate(places):
        rolling = 0
        for at in range(place, place + size):
            rolling = (rolling + codes[at]) * _BASE
        hashes[index] = rolling
    return hashes


@kernel
def _bits(rolling: int, size: int) -> tuple[int, int]:
    """A byte of the bitmap, and three bits in it."""
    bits = 1 << (rolling >> 33 & 7) | 1 << (rolling >> 30 & 7) | 1 << (rolling >> 27 & 7)
    return rolling >> 36 & size - 1, bits


@kernel
def _bitmap(hashes: IntArray) -> ByteArray:
    size = 1024
    while size < 4 * len(hashes):
        size *= 2
    bitmap = np.zeros(size, np.uint8)
    for rolling in hashes:
        byte, bits = _bits(rolling, size)
        bitmap[byte] |= bits
    return bitmap


@kernel
def _weight(code: int) -> int:
    return CHARACTER if code >= _FIRST_IDEOGRAPH else LETTER


@kernel
def _search(
    codes: CodeArray,
    offsets: IntArray,
    known: CodeArray,
    bounds: IntArray,
    sets: IdArray,
    options: IdArray,
    size: int,
    power: int,
    bitmap: ByteArray,
    hashes: IntArray,
    places: IntArray,
    texts: IdArray,
    set_count: int,
) -> list[tuple[int, int]]:
    hits, last_hit = [(0, 0)][:0], np.full(set_count, -1)
    for article in range(len(offsets) - 1):
        text, rolling = codes[offsets[article] : offsets[article + 1]], 0
        for end in range(len(text)):
            start = end + 1 - size
            rolling = (rolling + text[end] - (text[start - 1] * power if start > 0 else 0)) * _BASE
            byte, bits = _bits(rolling, len(bitmap))
            if bitmap[byte] & bits != bits or start < 0:
                continue
            seed = int(np.searchsorted(hashes, rolling))
            while seed < len(hashes) and hashes[seed] == rolling:
                number, place, seed = texts[seed], places[seed], seed + 1
                if last_hit[sets[number]] == article:
                    continue
                if options[number] == PASSAGE:
                    passage = known[bounds[number] : bounds[number + 1]]
                    is_quoted = _has_run(text, start, passage, place - bounds[number])
                else:
                    is_quoted = _has_item(text, start, known, bounds, number, options[number])
                if is_quoted:
                    last_hit[sets[number]] = article
                    hits.append((article, int(sets[number])))
    return hits


@kernel
def _has_run(text: CodeArray, at: int, passage: CodeArray, place: int) -> bool:
    weight = 0
    for step in range(min(len(text) - at, len(passage) - place)):
        if weight >= RUN or text[at + step] != passage[place + step]:
            break
        weight += _weight(text[at + step])
    for step in range(1, min(at, place) + 1):
        if weight >= RUN or text[at - step] != passage[place - step]:
            break
        weight += _weight(text[at - step])
    return weight >= RUN


@kernel
def _weight_if_at(text: CodeArray, at: int, known: CodeArray, bounds: IntArray, number: int) -> int:
    """That of one of the known texts, or 0 if the article does not have it there."""
    start, length, weight = bounds[number], bounds[number + 1] - bounds[number], 0
    for step in range(length):
        if at + step >= len(text) or text[at + step] != known[start + step]:
            return 0
        weight += _weight(text[at + step])
    return weight


@kernel
def _has_item(
    text: CodeArray, at: int, known: CodeArray, bounds: IntArray, question: int, options: int
) -> bool:
    weight = _weight_if_at(text, at, known, bounds, question)
    if not weight or not options:
        return weight > 0
    at += bounds[question + 1] - bounds[question]
    seen, count, gap = 0, 0, _BEFORE_OPTIONS
    while at < len(text) and gap >= 0:
        best, most = 0, 0
        for option in range(1, options + 1):
            if not seen >> option & 1:
                found = _weight_if_at(text, at, known, bounds, question + option)
                best, most = (option, found) if found > most else (best, most)
        if not best:
            gap, at = gap - _weight(text[at]), at + 1
            continue
        at += bounds[question + best + 1] - bounds[question + best]
        seen, count, weight = seen | 1 << best, count + 1, weight + most
        gap = max(gap, _BETWEEN_OPTIONS)  # a short option may have been found too early
        needed = RUN if count == 1 else LEAST_ITEM if count == options else _WITH_TWO_OPTIONS
        if weight >= needed:
            return True
    return False
