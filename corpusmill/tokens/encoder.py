"""Turning paragraphs of text into token ids and whole-word boundaries."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import tokenizers

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, offsets_of, ranges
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
from corpusmill.tokens.bpe.path import BpePath
from corpusmill.tokens.library_call import LibraryCall
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.tokens.word_pieces import WordPiecePath
from corpusmill.words.segmenter import Segmenter

_FIRST_WIDE = 0x2E80  # from here on are the scripts and punctuation that are written unspaced
_SEARCHED = 100  # characters of a word; a longer one is [UNK] for its length


@dataclass(frozen=True)
class Tokens:
    """Token ids, end to end, and the offsets of what they make up."""

    tokenizer: Tokenizer
    ids: IdArray
    word_starts: BoolArray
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


def _path_for(tokenizer: Tokenizer) -> WordPiecePath | BpePath | LibraryCall:
    if tokenizer.slow_because:
        return LibraryCall(tokenizer.library())
    if tokenizer.is_word_piece:
        return WordPiecePath.of(tokenizer.library())
    return BpePath(tokenizer.document())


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
        path: WordPiecePath | None = None,
        cut: Callable[[Sentences, BoolArray | None], tuple[CodeArray, IntArray]] = _by_article,
    ) -> None:
        self._tokenizer, self._segmenter, self._segmented = tokenizer, segmenter, segmented
        self._tokenize, self._cut = path or _path_for(tokenizer), cut
        self._unknown_id = tokenizer.id_of("unk")
        self._lacks: dict[int, bool] = {}  # by code point

    def encode(self, paragraphs: Paragraphs) -> Tokens:
        sentences = paragraphs.sentences
        starts = self._segmenter.word_starts(sentences.articles) if self._segmenter else None
        if self._segmented:
            sentences, starts = unspaced(sentences)
        codes, offsets = self._cut(sentences, starts)
        ids, positions = self._tokenize(codes, offsets)

        word_starts = np.ones(len(ids), bool)
        if self._tokenizer.word_prefix:
            word_starts = ~_taken(self._tokenizer.continues_word, ids)
        if not self._tokenizer.is_word_piece:
            word_starts[1:] &= positions[1:] > positions[:-1]
        if starts is not None:
            word_starts &= starts.take(positions)
        unknown = np.flatnonzero([] if self._unknown_id is None else ids == self._unknown_id)
        return Tokens(
            self._tokenizer,
            ids,
            word_starts,
            sentence_offsets=_places(positions, sentences.offsets),
            article_offsets=np.searchsorted(sentences.offsets, sentences.articles.offsets),
            paragraph_offsets=paragraphs.offsets,
            unknown_count=len(unknown),
            unknown_characters=self._culprits(codes, positions, unknown),
            bytes_dropped=getattr(self._tokenize, "bytes_dropped", 0),
            origins=paragraphs.sentences.articles.origins,
        )

    def _culprits(self, codes: CodeArray, positions: IntArray, unknown: IntArray) -> Counter[str]:
        """Blame each of the `unknown` tokens on its first character that the vocabulary lacks."""
        starts = positions[unknown]
        following = unknown + 1
        shared = positions.take(following, mode="clip") == starts  # rare, and searching is slow
        following[shared] = np.searchsorted(positions, starts[shared], side="right")
        ends = np.where(
            following < len(positions), positions.take(following, mode="clip"), len(codes)
        )
        lengths = np.minimum(ends - starts, _SEARCHED)
        tokens = np.repeat(np.arange(len(starts)), lengths)
        characters = codes[ranges(starts, lengths)]
        distinct, which = np.unique(characters, return_inverse=True)
        lacking = np.flatnonzero(np.array([*map(self._is_lacking, distinct.tolist())], bool)[which])
        _, firsts = np.unique(tokens[lacking], return_index=True)
        culprits, counts = np.unique(characters[lacking[firsts]], return_counts=True)
        return Counter(dict(zip(map(chr, culprits.tolist()), counts.tolist(), strict=True)))

    def _is_lacking(self, code: int) -> bool:
        if code not in self._lacks:
            # Twice, since a letter also needs its ## form.
            ids = self._library.encode(chr(code) * 2, add_special_tokens=False).ids
            self._lacks[code] = self._unknown_id in ids
        return self._lacks[code]

    @cached_property
    def _library(self) -> tokenizers.Tokenizer:
        """A large one takes a second to load, and a byte-level BPE never needs it."""
        return self._tokenizer.library()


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
            article = int(np.searchsorted(bounds, position, "right")) - 1
        articles[index] = article
    return articles


@kernel
def _taken(flags: BoolArray, ids: IdArray) -> BoolArray:
    """`flags[ids]`, for which NumPy would first copy the ids to a wider type."""
    result = np.empty(len(ids), np.bool_)
    for index in range(len(ids)):
        result[index] = flags[np.uint32(ids[index])]
    return result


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
