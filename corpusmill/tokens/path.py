"""Running a tokenizer's stages over a batch, or over one long article a window at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, Ragged, offsets_of
from corpusmill.histograms import Histogram
from corpusmill.tokens.fast.bpe import Bpe
from corpusmill.tokens.fast.model import Ids
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage
from corpusmill.tokens.fast.word_pieces import WordPieces
from corpusmill.tokens.unknown import Culprits

WINDOW = 1 << 18  # characters


class Encoded(NamedTuple):
    """The tokens of some articles, or of part of one."""

    ids: IdArray
    firsts: IntArray  # where among those each article starts that begins here
    # Where in the text each token starts, if that was asked for. Tokens that share a character get
    # the first one's position, and are not cut apart.
    positions: IntArray | None
    unknown_count: int
    unknown_characters: Histogram
    bytes_dropped: int = 0


class Path:
    def __init__(
        self,
        stages: Sequence[Stage[Pieces]],
        model: Stage[Ids],
        unknown_id: int | None,
        window: int = WINDOW,
    ) -> None:
        self._stages, self._model, self._window = stages, model, window
        # So much text goes at once. Only the fastest model gains by more, and the others' arrays
        # are larger.
        self._most = window * (10 if isinstance(model, Bpe) and model.in_bytes else 2)
        self._culprits = Culprits(
            unknown_id, lambda text: Ragged(*model(Pieces.of(text.codes, text.offsets))[:2])
        )

    def __call__(self, codes: CodeArray, offsets: IntArray, *, placed: bool) -> Iterator[Encoded]:
        for first, stop in runs(offsets, self._most):
            start, own = int(offsets[first]), codes[offsets[first] : offsets[stop]]
            text = Pieces.of(own, offsets[first : stop + 1] - start)
            if len(own) > self._most:
                yield from self._in_windows(text, start, placed)
                continue
            places = np.arange(len(own), dtype=np.int32) if placed and self._stages else None
            text = replace(text, origins=places)
            for stage in self._stages:
                text = stage(text)
            text = replace(text, origins=None) if text.origins is places else text
            yield _Finish(self._model, self._culprits, start, placed)(text)

    def _in_windows(self, text: Pieces, start: int, placed: bool) -> Iterator[Encoded]:
        stages, model = self._unfused
        windows = _numbered(text.windows(self._window)) if placed else text.windows(self._window)
        for stage in stages:  # each may give far more than a window at once
            outputs = stage.in_windows(windows)
            windows = chain.from_iterable(each.windows(self._window) for each in outputs)
        return _Finish(model, self._culprits, start, placed).in_windows(windows)

    @cached_property
    def _unfused(self) -> tuple[Sequence[Stage[Pieces]], Stage[Ids]]:
        if isinstance(self._model, Bpe) and (apart := self._model.apart_from_its_rule()):
            return [*self._stages, apart[0]], apart[1]
        return self._stages, self._model


def runs(offsets: IntArray, most: int) -> Iterator[tuple[int, int]]:
    """Articles in runs of at most that many characters. A longer one is a run by itself.

    >>> [*runs(np.array([0, 2, 4, 14, 15]), most=5)]
    [(0, 2), (2, 3), (3, 4)]
    """
    first = 0
    while first < len(offsets) - 1:
        stop = max(int(offsets.searchsorted(offsets[first] + most, "right")) - 1, first + 1)
        yield first, stop
        first = stop


def _numbered(windows: Iterable[Pieces]) -> Iterator[Pieces]:
    done = 0
    for window in windows:
        yield replace(window, origins=np.arange(done, done + len(window), dtype=np.int32))
        done += len(window)


class _Finish(Stage[Encoded]):
    """Gives the model the pieces that are text, and puts the added tokens back among its own."""

    def __init__(self, model: Stage[Ids], culprits: Culprits, start: int, placed: bool) -> None:
        self._model, self._culprits, self._start, self._placed = model, culprits, start, placed
        self._last_origin, self._last_position = -1, 0  # in the window before

    def __call__(self, text: Pieces) -> Encoded:
        added, plain = np.flatnonzero(text.ids != TEXT), text
        if len(added):
            sizes, is_text = np.diff(text.offsets), text.ids == TEXT
            codes = text.codes[is_text.repeat(sizes)]
            plain = replace(text, codes=codes, offsets=offsets_of(sizes * is_text))
        found = self._model(plain)
        unknown = self._culprits.among(found.ids, plain.codes, found.places)
        ids, gaps = found.ids, found.bounds[added]
        places = found.places() if self._placed else None
        if len(added):
            ids = np.insert(ids, gaps, text.ids[added])
            if places is not None:
                places += (text.offsets - plain.offsets)[:-1].repeat(np.diff(found.bounds))
                places = np.insert(places, gaps, text.offsets[added])
        firsts = found.bounds[text.firsts] + added.searchsorted(text.firsts)
        positions = None if places is None else self._positions(places, text.origins)
        return Encoded(ids, firsts, positions, *unknown, found.bytes_dropped)

    def settled(self, text: Pieces) -> int:
        return self._model.settled(text) if text.ids[-1] == TEXT else len(text)

    def _positions(self, places: IntArray, origins: IdArray | None) -> IntArray:
        if origins is not None and len(origins):
            # A normalizer may have made several characters of one, which are not cut apart. BERT's
            # also puts spaces around one, which are in no token.
            is_inside = np.append(origins[0] == self._last_origin, origins[1:] == origins[:-1])
            is_inside &= not isinstance(self._model, WordPieces)
            places[:] = np.where(is_inside[places], self._last_position, origins[places])
            np.maximum.accumulate(places, out=places)
            self._last_origin, self._last_position = (
                origins[-1],
                places[-1:].max(initial=self._last_position),
            )
        if self._start:
            places += self._start
        return places
