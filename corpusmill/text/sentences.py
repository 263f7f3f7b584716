"""Cutting articles into sentences, and grouping consecutive articles into paragraphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IntArray, codes_of, join_offsets
from corpusmill.articles import Articles
from corpusmill.kernel import kernel
from corpusmill.text.cut_sent import sentence_spans
from corpusmill.vectors import LANES, bit_count, bit_length, lowest_bit, within, within_byte

# Those up to _QUOTE matter anywhere, and the rest only near them.
_STOP, _NEWLINE, _DOT, _WIDE_DOT, _QUOTE, _CLOSER, _SPACE, _DIGIT, _OTHER = range(9)
_LAST_CODE = np.uint32(0xFFFF)  # stands for all beyond it too
_AT_ONCE = 4  # offsets, for which the 64 characters ahead leave room
_LF, _CR, _BANG, _QUERY, _PERIOD, _WIDE_PERIOD, _TICKS = map(ord, '\n\r!?.．"')
_WIDE_STOPS, _ASCII_CLOSERS = tuple(map(ord, "。！？…")), tuple(b"')]}")


def _roles() -> ByteArray:
    roles = np.full(_LAST_CODE + 1, _OTHER, np.uint8)
    roles[[code for code in range(0x3001) if chr(code).isspace()]] = _SPACE
    for role, characters in {
        _STOP: "。！？!?…",
        _NEWLINE: "\n\r",
        _DOT: ".",
        _WIDE_DOT: "．",
        _CLOSER: "”’」』）)】》〉〕〗］]｝}»'",
        _QUOTE: '"',
        _DIGIT: "0123456789０１２３４５６７８９",
    }.items():
        roles[codes_of(characters)] = role
    return roles


_ROLES = _roles()


@dataclass(frozen=True)
class Sentences:
    """Articles, and the offsets of their sentences. Each article's offset is among these."""

    articles: Articles
    offsets: IntArray

    def between(self, first: int, stop: int) -> "Sentences":
        """The sentences of articles `first` up to `stop`."""
        start, end = self.articles.offsets[[first, stop]]
        low, high = np.searchsorted(self.offsets, [start, end])
        return Sentences(self.articles.between(first, stop), self.offsets[low : high + 1] - start)

    @staticmethod
    def join(parts: Sequence["Sentences"]) -> "Sentences":
        if len(parts) == 1:
            return parts[0]
        articles = Articles.join([part.articles for part in parts])
        return Sentences(articles, join_offsets([part.offsets for part in parts]))

    def texts(self) -> list[str]:
        return Articles(self.articles.codes, self.offsets).texts()


@dataclass(frozen=True)
class Paragraphs:
    """A record never spans two paragraphs."""

    sentences: Sentences
    offsets: IntArray  # into the articles


class Grouper:
    """Groups a stream of batches, holding back the articles of an unfinished paragraph."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held: list[Sentences] = []
        self._held_count = 0

    def add(self, sentences: Sentences, *, last: bool) -> Paragraphs:
        """The paragraphs that this batch completes, which may be none."""
        self._held.append(sentences)
        total = self._held_count + len(sentences.articles)
        ready = total if last else total - total % self._size
        self._held_count = total - ready
        if ready:
            joined = Sentences.join(self._held)
            self._held = [joined.between(ready, total)] if ready < total else []
            sentences = joined
        offsets = np.array([*range(0, ready, self._size), ready], np.int64)
        return Paragraphs(sentences.between(0, ready), offsets)


def cut_sentences(articles: Articles) -> Sentences:
    """Cut after each run of sentence-ending marks and the quotes and brackets that close it.

    >>> cut_sentences(Articles.from_texts(["她问：“下雨吗？”涨了3．5元。Yes. No"])).texts()
    ['她问：“下雨吗？”', '涨了3．5元。', 'Yes.', ' No']
    """
    offsets = np.empty(len(articles.codes) + 1, np.int64)
    count = _find_sentences(articles.codes, articles.offsets, _ROLES, offsets)
    offsets.resize(count, refcheck=False)
    return Sentences(articles, offsets)


def cut_like_bert4keras(articles: Articles) -> Sentences:
    r"""Cut after each run of `。` or newlines, and drop what follows an article's last one.

    >>> cut_like_bert4keras(Articles.from_texts(["标题\n好！好。。丢了\n"])).texts()
    ['标题\n', '好！好。。']
    """
    texts = [text.strip() for text in articles.texts()]
    kept = Articles.from_texts([t[: max(t.rfind("。"), t.rfind("\n")) + 1] for t in texts])
    stops = (kept.codes == ord("。")) | (kept.codes == ord("\n"))
    ends = np.flatnonzero(stops[:-1] & ~stops[1:]) + 1
    return Sentences(articles.rewritten(kept), np.union1d(ends, kept.offsets))


def cut_like_cut_sent(articles: Articles) -> Sentences:
    """The white space that `cut_sent` drops stays, with the sentence before it."""
    starts = [
        offset + start
        for offset, text in zip(articles.offsets.tolist(), articles.texts(), strict=False)
        for start, _ in islice(sentence_spans(text), 1, None)
    ]
    return Sentences(articles, np.union1d(np.array(starts, np.int64), articles.offsets))


CUTTERS = {
    "default": cut_sentences,
    "bert4keras": cut_like_bert4keras,
    "cut_sent": cut_like_cut_sent,
}


@kernel
def _role_at(codes: CodeArray, index: int, roles: ByteArray) -> int:
    role: int = roles[min(codes[index], _LAST_CODE)]
    return role


@kernel
def _dot_ends_sentence(
    codes: CodeArray, index: int, start: int, end: int, roles: ByteArray
) -> bool:
    if _role_at(codes, index, roles) == _WIDE_DOT:
        return not (
            start < index < end - 1
            and _role_at(codes, index - 1, roles) == _DIGIT
            and _role_at(codes, index + 1, roles) == _DIGIT
        )
    after = index + 1
    while after < end and _role_at(codes, after, roles) in (_CLOSER, _QUOTE):
        after += 1
    return after < end and _role_at(codes, after, roles) in (_SPACE, _NEWLINE)


@kernel
def _plain_stretch(codes: CodeArray, at: int, end: int, quoted: bool) -> tuple[int, int, bool]:
    """Looks at up to 63 characters, as far as a mark that a quote or a bracket may follow.

    Gives their number, a bit for each that is among the marks that end a sentence, and `quoted`.
    """
    newlines = within_byte(codes, at, _LF, _LF) | within_byte(codes, at, _CR, _CR)
    stops = within_byte(codes, at, _BANG, _BANG) | within_byte(codes, at, _QUERY, _QUERY)
    dots, quotes = within_byte(codes, at, _PERIOD, _PERIOD), within_byte(codes, at, _TICKS, _TICKS)
    spaces = within_byte(codes, at, 9, 13) | within_byte(codes, at, 0x1C, 0x20)
    others, unusual, doubtful = within_byte(codes, at, 0x80, 0xFF), 0, quotes
    for code in _ASCII_CLOSERS:
        doubtful |= within_byte(codes, at, code, code)
    if others:
        for code in _WIDE_STOPS:
            stops |= within(codes, at, code, code)
        doubtful |= others ^ within(codes, at, 0x4E00, 0x9FFF)
        unusual = within(codes, at, _WIDE_PERIOD, _WIDE_PERIOD)
    size = lowest_bit(unusual | (stops | dots) & doubtful >> 1 | -1 << min(end - at, LANES) - 1)
    inside = (1 << size) - 1
    earlier_lines = (1 << bit_length(newlines & inside)) - 1
    quoted = (bit_count(quotes & inside & ~earlier_lines) + (quoted & (not earlier_lines))) & 1 == 1
    return size, (stops | newlines | dots & spaces >> 1) & inside, quoted


@kernel
def _find_sentences(
    codes: CodeArray, article_offsets: IntArray, roles: ByteArray, offsets: IntArray
) -> int:
    """Gives how many `offsets` it has written."""
    offsets[0], count = 0, 1
    for article in range(len(article_offsets) - 1):
        start, end = article_offsets[article], article_offsets[article + 1]
        ending = False  # inside the run of marks that ends a sentence
        quoted = False  # a straight quote closes only if this line has opened one
        index, previous = start - 1, _OTHER
        while index + 1 < end:
            index += 1
            if not ending and index + LANES <= len(codes):
                size, marks, quoted = _plain_stretch(codes, index, end, quoted)
                cuts = marks << 1 & ~marks & (1 << size) - 1
                at, count = count, count + bit_count(cuts)
                while True:  # too many are cheaper than a branch for each
                    for spare in range(_AT_ONCE):
                        offsets[np.uint64(at + spare)], cuts = (
                            index + lowest_bit(cuts),
                            cuts & cuts - 1,
                        )
                    at += _AT_ONCE
                    if not cuts:
                        break
                index, ending = index + size, marks << 1 >> size & 1 != 0
                previous = _role_at(codes, index - 1, roles) if ending else _OTHER
            role = roles[min(codes[np.uint64(index)], _LAST_CODE)]
            if role > _QUOTE and not ending:
                continue
            if role in (_STOP, _NEWLINE) or (
                role in (_DOT, _WIDE_DOT) and _dot_ends_sentence(codes, index, start, end, roles)
            ):
                ending = True
            elif ending:
                closes = role == _CLOSER or (role == _QUOTE and quoted)
                if not closes or previous == _NEWLINE:
                    offsets[count] = index
                    count += 1
                    ending = False
            if role == _QUOTE:
                quoted = not quoted
            elif role == _NEWLINE:
                quoted = False
            previous = role
        if end > start:
            offsets[count] = end
            count += 1
    return count
