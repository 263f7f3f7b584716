"""The slow path, for any tokenizer that no kernel stands in for: the library does the work."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import tokenizers

from corpusmill.arrays import CodeArray, IdArray, IntArray, Ragged, text_of
from corpusmill.articles import Articles
from corpusmill.tokens.path import WINDOW, Encoded, runs
from corpusmill.tokens.unknown import Culprits

Placed = tuple[IdArray, IntArray]  # the ids, and where each starts in the text

_LOOKAHEAD = 1 / 64  # of a window: what must follow a cut, for it to be trusted
_CUTS_TRIED = 8


class LibraryCall:
    """Takes the place of a `Path`. The library needs about 500 bytes of memory a character."""

    def __init__(
        self, library: tokenizers.Tokenizer, unknown_id: int | None = None, window: int = WINDOW
    ) -> None:
        library.post_processor = None  # it would only trim white space off the offsets
        self._library, self._window = library, window
        self._culprits = Culprits(unknown_id, self._ids_of)

    def __call__(self, codes: CodeArray, offsets: IntArray, *, placed: bool) -> Iterator[Encoded]:
        """It gives positions whether or not they are `placed`."""
        for first, stop in runs(offsets, self._window):
            starts, end = offsets[first:stop], offsets[stop]
            parts: Iterable[Placed] = self._in_windows(codes, starts[0], end)
            if end - starts[0] <= self._window:
                parts = [self._whole(Articles(codes, offsets).between(first, stop), starts[0])]
            for ids, positions in parts:
                unknown = self._culprits.among(ids, codes[:end], positions.copy)
                yield Encoded(ids, positions.searchsorted(starts), positions, *unknown)
                starts = starts[:0]

    def _ids_of(self, articles: Articles) -> Ragged:
        ids, positions = self._whole(articles, 0)
        return Ragged(ids, positions.searchsorted(articles.offsets))

    def _whole(self, articles: Articles, start: int) -> Placed:
        return _arrays(self._encode(articles.texts()), start + articles.offsets[:-1])

    def _encode(self, texts: list[str]) -> list[tokenizers.Encoding]:
        encodings: list[tokenizers.Encoding] = self._library.encode_batch(
            texts, add_special_tokens=False
        )
        return encodings

    def _in_windows(self, codes: CodeArray, start: int, end: int) -> Iterator[Placed]:
        """One long article. A window with no safe cut grows, up to the whole article."""
        size = self._window
        while start + size < end:
            stop = start + size
            (encoding,) = self._encode([text_of(codes[start:stop])])
            ids, positions = _arrays([encoding], [start])
            # The model sees one of the tokenizer's words at a time, so only their ends will do.
            cuts = np.flatnonzero(np.diff(np.array(encoding.word_ids)) * np.diff(positions)) + 1
            cuts = cuts[
                (start + size / 2 < positions[cuts]) & (positions[cuts] < stop - size * _LOOKAHEAD)
            ]
            for cut in cuts[::-1][:_CUTS_TRIED]:
                afresh = _arrays(
                    self._encode([text_of(codes[positions[cut] : stop])]), [positions[cut]]
                )
                if np.array_equal(afresh, (ids[cut:], positions[cut:])):
                    yield ids[:cut], positions[:cut]
                    start, size = positions[cut], self._window
                    break
            else:
                size *= 4
        yield _arrays(self._encode([text_of(codes[start:end])]), [start])


def _arrays(encodings: list[tokenizers.Encoding], firsts: Sequence[int] | IntArray) -> Placed:
    """`firsts` are where their texts start."""
    ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32)
    pairs = chain.from_iterable(each.offsets for each in encodings)
    spans = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
    starts, ends = spans.T + np.repeat(firsts, [len(each) for each in encodings])
    starts[1:][starts[1:] < ends[:-1]] = 0
    return ids, np.maximum.accumulate(starts)
