"""Gopher's rules on repetition, then FineWeb's and Gopher's on quality, as FineWeb-2 has them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from corpusmill.arrays import BoolArray, FloatArray, IntArray
from corpusmill.articles import Articles
from corpusmill.curating.measures import Ruler
from corpusmill.words import spaced
from corpusmill.words.segmenter import Segmenter

# These are the same for every language.
_MOST_IN_REPEATED_LINES = 0.1
_FEWEST_WORDS, _MOST_WORDS = 50, 100_000
_MOST_SYMBOLS, _MOST_BULLET_LINES, _MOST_ELLIPSIS_LINES = 0.1, 0.9, 0.3
_FEWEST_STOP_WORDS = 2
_LONGEST_MEASURED = 3_000_000  # characters. One with more has too many words, or too long ones.


class Rules:
    def __init__(self, thresholds: Mapping[str, Any]) -> None:
        self._most = most = thresholds
        top, repeated = ([n for n, _ in most[key]] for key in ("top_n_grams", "dup_n_grams"))
        self._ruler = Ruler(most["stopwords"], top, repeated)
        is_chinese = any("\u4e00" <= each <= "\u9fff" for each in "".join(most["stopwords"]))
        self._word_starts = Segmenter().word_starts if is_chinese else spaced.word_starts

    def first_broken(self, texts: Articles) -> list[str]:
        """For each text, the name of the first rule that it breaks, or an empty one."""
        is_measured = texts.lengths <= _LONGEST_MEASURED
        measured = texts if is_measured.all() else texts.where(is_measured)
        names, broken = zip(*self._broken(measured), strict=True)
        found = np.full(len(texts), "many_words", object)
        found[is_measured] = np.select(broken, names, "")
        return [*found]

    def _broken(self, texts: Articles) -> Iterator[tuple[str, BoolArray]]:
        """As in FineWeb-2, a threshold of 0 turns off each rule that `_above` checks."""
        most, (has, n_grams) = self._most, self._ruler(texts, self._word_starts(texts))
        yield "repeated_lines", _above(has.repeated_pieces, has.pieces, most["dup_line_frac"])
        limits = [(f"top_{n}_gram", limit) for n, limit in most["top_n_grams"]]
        limits += [(f"repeated_{n}_grams", limit) for n, limit in most["dup_n_grams"]]
        for (name, limit), characters in zip(limits, n_grams.T, strict=True):
            yield name, _share(characters, texts.lengths) > limit

        yield "few_line_stops", _share(has.lines_with_stop, has.lines) < most["line_punct_thr"]
        in_lines = texts.lengths - has.line_feeds
        yield (
            "repeated_line_text",
            _above(has.repeated_line_characters, in_lines, _MOST_IN_REPEATED_LINES),
        )
        yield "many_lines", _share(has.line_feeds, has.words) > most["new_line_ratio"]

        yield "few_words", has.real_words < _FEWEST_WORDS
        yield "many_words", has.real_words > _MOST_WORDS
        size = has.real_word_characters, has.real_words
        yield "short_words", _share(*size) < most["min_avg_word_length"]
        yield "long_words", _above(*size, most["max_avg_word_length"])
        yield "many_hashes", _above(has.hashes, has.words, _MOST_SYMBOLS)
        yield "many_ellipses", _above(has.ellipses, has.words, _MOST_SYMBOLS)
        yield "bullet_lines", _above(has.bullet_lines, has.all_lines, _MOST_BULLET_LINES)
        yield "ellipsis_lines", _above(has.ellipsis_lines, has.all_lines, _MOST_ELLIPSIS_LINES)
        with_letter = _share(has.words_with_letter, has.words)
        yield "few_letters", with_letter < most["max_non_alpha_words_ratio"]
        yield "few_stop_words", has.stop_words < _FEWEST_STOP_WORDS


def _share(part: IntArray, whole: IntArray) -> FloatArray:
    return part / np.maximum(whole, 1)


def _above(part: IntArray, whole: IntArray, limit: float) -> BoolArray:
    return _share(part, whole) > (limit or np.inf)
