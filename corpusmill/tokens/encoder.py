"""Turning paragraphs of text into token ids and whole-word boundaries."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, Growing, IdArray, IntArray, offsets_of
from corpusmill.articles import Articles, Origins, is_space
from corpusmill.histograms import (
    ARTICLE_TOKENS,
    UNKNOWN_CHARACTERS,
    Histogram,
    Histograms,
    by_powers_of_two,
)
from corpusmill.kernel import kernel
from corpusmill.text.sentences import Paragraphs, Sentences
from corpusmill.tokens.library_call import LibraryCall
from corpusmill.tokens.path import Encoded, Path
from corpusmill.tokens.tables import path_for
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter

_FIRST_WIDE = 0x2E80  # from here on are the scripts and punctuation that are written unspaced


@dataclass(frozen=True)
class Tokens:
    """Token ids, end to end, and the offsets of what they make up."""

    tokenizer: Tokenizer
    ids: IdArray
    word_starts: BoolArray  # empty, if they were not looked for
    sentence_offsets: IntArray  # into the ids
    article_offsets: IntArray  # into the sentences
    paragraph_offsets: IntArray  # into the articles
    unknown_count: int = 0
    unknown_characters: Histogram = field(default_factory=dict)
    bytes_dropped: int = 0  # by a BPE that has no token for them
    origins: Origins | None = None

    @property
    def article_bounds(self) -> IntArray:
        """The articles' offsets into the ids."""
        return self.sentence_offsets[self.article_offsets]

    @property
    def places(self) -> IntArray:
        """Each article's file and line, or zeros."""
        if self.origins:
            return self.origins.places
        return np.zeros((len(self.article_offsets) - 1, 2), np.int64)

    def places_at(self, positions: IntArray) -> IntArray:
        """Those of the articles that have the tokens at these positions."""
        return self.places.take(_articles_at(self.article_bounds, positions), axis=0)

    def histograms(self) -> Histograms:
        lengths = np.diff(self.article_bounds)
        return {
            ARTICLE_TOKENS: by_powers_of_two(lengths),
            UNKNOWN_CHARACTERS: self.unknown_characters,
        }

    def counts(self) -> dict[str, int]:
        dropped = {"bytes_dropped": self.bytes_dropped} if self.bytes_dropped else {}
        return {"tokens": len(self.ids), "unknown_tokens": self.unknown_count} | dropped


def _by_article(sentences: Sentences, _: BoolArray | None) -> tuple[CodeArray, IntArray]:
    return sentences.articles.codes, sentences.articles.offsets


class Encoder:
    """Holds the tables of one thread.

    From the sentences and their words' starts, `cut` makes the texts that `path` tokenizes.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        segmenter: Segmenter | None = None,
        *,
        segmented: bool = False,
        path: Path | LibraryCall | None = None,
        cut: Callable[[Sentences, BoolArray | None], tuple[CodeArray, IntArray]] = _by_article,
    ) -> None:
        self._tokenizer, self._segmenter, self._segmented = tokenizer, segmenter, segmented
        self._path, self._cut = path or path_for(tokenizer), cut

    def encode(self, paragraphs: Paragraphs) -> Tokens:
        sentences = paragraphs.sentences
        starts = self._segmenter.word_starts(sentences.articles) if self._segmenter else None
        if self._segmented:
            sentences, starts = unspaced(sentences)
        found, word_starts, last = _Gathered(self._tokenizer), Growing(np.bool_), -1
        sentence_offsets, done = np.empty(len(sentences.offsets), np.int64), 0
        for part in self._path(*self._cut(sentences, starts), placed=True):
            if (positions := part.positions) is not None and len(positions):
                stop = int(sentences.offsets.searchsorted(positions[-1], "right"))
                places = _places(positions, sentences.offsets[done:stop])
                sentence_offsets[done:stop] = len(found.ids) + places
                word_starts.extend(self._word_starts(part.ids, positions, last, starts))
                done, last = stop, positions[-1]
            found.add(part)
        sentence_offsets[done:] = len(found.ids)
        articles = np.searchsorted(sentences.offsets, sentences.articles.offsets)
        return found.tokens(paragraphs, word_starts.values, sentence_offsets, articles)

    def encode_whole(self, paragraphs: Paragraphs) -> Tokens:
        """Faster, for articles that may be cut anywhere. Each is one sentence, and has no words."""
        articles, found, bounds = paragraphs.sentences.articles, _Gathered(self._tokenizer), []
        for part in self._path(articles.codes, articles.offsets, placed=False):
            bounds.append(len(found.ids) + part.firsts)
            found.add(part)
        offsets = np.concatenate([*bounds, [len(found.ids)]])
        return found.tokens(paragraphs, np.empty(0, bool), offsets, np.arange(len(offsets)))

    def _word_starts(
        self, ids: IdArray, positions: IntArray, last: int, starts: BoolArray | None
    ) -> BoolArray:
        """`last` is the position of the token before these."""
        word_starts = np.ones(len(ids), bool)
        if self._tokenizer.word_prefix:
            word_starts = ~self._tokenizer.continues_word.take(ids)
        if not self._tokenizer.is_word_piece:
            word_starts[0] &= positions[0] > last
            word_starts[1:] &= positions[1:] > positions[:-1]
        if starts is not None:
            word_starts &= starts.take(positions)
        return word_starts


class _Gathered:
    """The sum of what a path gives for a batch."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self.ids = tokenizer, Growing(np.int32)
        self._unknown_characters: Counter[str] = Counter()
        self._unknown = self._bytes_dropped = 0

    def add(self, part: Encoded) -> None:
        self.ids.extend(part.ids)
        self._unknown_characters.update(part.unknown_characters)
        self._bytes_dropped += part.bytes_dropped
        self._unknown += part.unknown_count

    def tokens(
        self, text: Paragraphs, word_starts: BoolArray, sentences: IntArray, articles: IntArray
    ) -> Tokens:
        return Tokens(
            self._tokenizer,
            self.ids.values,
            word_starts,
            sentence_offsets=sentences,
            article_offsets=articles,
            paragraph_offsets=text.offsets,
            unknown_count=self._unknown,
            unknown_characters=self._unknown_characters,
            bytes_dropped=self._bytes_dropped,
            origins=text.sentences.articles.origins,
        )


@kernel
def _articles_at(bounds: IntArray, positions: IntArray) -> IntArray:
    """Most positions are in the same article as the one before, or in the next.

    >>> _articles_at(np.array([0, 2, 2, 5]), np.array([4, 0, 1, 2]))
    array([2, 0, 0, 2])
    """
    articles, article = np.empty(len(positions), np.int64), 0
    for index in range(len(positions)):
        position = positions[index]
        if position >= bounds[article + 1]:
            article += 1
        if not bounds[article] <= position < bounds[article + 1]:
            article, stop = 0, len(bounds) - 1
            while article + 1 < stop:
                middle = article + stop >> 1
                article, stop = (middle, stop) if bounds[middle] <= position else (article, middle)
        articles[index] = article
    return articles


@kernel
def _places(positions: IntArray, offsets: IntArray) -> IntArray:
    """`np.searchsorted(positions, offsets)`, in one sweep, since both are sorted.

    >>> _places(np.array([1, 1, 4]), np.array([0, 1, 2, 9]))
    array([0, 0, 2, 3])
    """
    places, place = np.empty(len(offsets), np.int64), 0
    for index, offset in enumerate(offsets):
        for stride in (32, 8, 1):
            while place + stride <= len(positions) and positions[place + stride - 1] < offset:
                place += stride
        places[index] = place
    return places


def unspaced(sentences: Sentences) -> tuple[Sentences, BoolArray]:
    """Segmented text as it would be written, and for each character, whether it starts a word.

    >>> from corpusmill.text.sentences import cut_sentences
    >>> text, starts = unspaced(cut_sentences(Articles.from_texts(["渡船 开 往 New York"])))
    >>> text.texts(), np.flatnonzero(starts)
    (['渡船开往New York'], array([0, 2, 3, 4, 7, 8]))
    """
    codes, offsets = sentences.articles.codes, sentences.articles.offsets
    spaces, wide = is_space(codes), np.pad(codes >= _FIRST_WIDE, 1)
    starts = np.append(spaces, True) | np.append(True, spaces)
    starts[offsets] = True
    before, after = wide[:-2].copy(), wide[2:].copy()
    before[offsets[offsets < len(codes)]] = False  # another article's characters do not count
    after[offsets[offsets > 0] - 1] = False
    kept = ~(spaces & (codes != ord("\n")) & (before | after))
    moved = offsets_of(kept)
    articles = Articles(codes[kept], moved[offsets])
    return Sentences(articles, np.unique(moved[sentences.offsets])), starts[:-1][kept]
