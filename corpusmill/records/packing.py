"""Packing sentences into records of a fixed length: `[CLS] text [SEP] [PAD]...`.

A record knows the places of the articles that it has text from. A place is a row of file and line.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, ByteArray, IdArray, IntArray, Ragged
from corpusmill.histograms import RECORD_FILL, Histograms, by_fill
from corpusmill.kernel import kernel
from corpusmill.records.features import TOKEN_IDS, Feature, Table
from corpusmill.tokens.encoder import Tokens
from corpusmill.tokens.special import SpecialIds
from corpusmill.tokens.tokenizer import Tokenizer

NOT_TEXT, WORD_START, IN_WORD = range(3)

POSITIONS_PER_BATCH = 1 << 21  # short paragraphs in long records would otherwise fill memory
_RECORD, _COLUMN, _START, _END = range(4)  # a placement: tokens start:end go to record[column:]


@dataclass(frozen=True)
class Records:
    """A matrix for each feature, with a row for each record."""

    tokenizer: Tokenizer
    features: dict[Feature, IdArray]
    roles: ByteArray  # NOT_TEXT, WORD_START or IN_WORD at each position
    lengths: IntArray | None = None  # without padding, where the roles cannot tell
    origins: Ragged | None = None  # the places of each record's articles

    def __len__(self) -> int:
        return len(self.roles)

    def with_feature(self, feature: Feature, values: NDArray[Any]) -> "Records":
        return replace(self, features={**self.features, feature: np.asarray(values, np.int32)})

    def in_order(self, order: IntArray) -> "Records":
        features = {name: matrix.take(order, axis=0) for name, matrix in self.features.items()}
        lengths = None if self.lengths is None else self.lengths[order]
        origins = None if self.origins is None else self.origins.take(order)
        return Records(self.tokenizer, features, self.roles.take(order, axis=0), lengths, origins)

    @property
    def text_tokens(self) -> int:
        return int(np.count_nonzero(self.roles))

    @cached_property
    def used(self) -> IntArray:
        """Each record's length without padding, which may have the id of [SEP]."""
        if self.lengths is not None:
            return self.lengths
        is_text = self.roles[:, ::-1] != NOT_TEXT
        after_text = is_text.argmax(axis=1)  # 0 only where there is no text
        return np.where(after_text, self.roles.shape[1] - after_text + 1, 2)

    def counts(self) -> dict[str, int]:
        used = int(self.used.sum())
        return {
            "records_per_pass": len(self),
            "padding": self.roles.size - used,
            "special_tokens": used - self.text_tokens,
        }

    def histograms(self) -> Histograms:
        return {RECORD_FILL: by_fill(self.used, self.roles.shape[1])}


def as_table(records: Records | Table) -> Table:
    if isinstance(records, Table):
        return records
    return Table(records.features, records.tokenizer.files, records.origins)


def truncated_tokens(tokens: Tokens, capacity: int) -> int:
    """How many tokens bert4keras's rule cuts off the ends of long sentences."""
    return int(np.maximum(np.diff(tokens.sentence_offsets) - capacity, 0).sum())


def pack(tokens: Tokens, length: int, capacity: int, *, truncates: bool) -> Iterator[Records]:
    """Records of `length` with at most `capacity` positions between [CLS] and the last [SEP].

    With `truncates`, bert4keras's rules hold: a long sentence is cut short, no [SEP] parts two
    articles, and even an empty paragraph has a record.
    """
    placements, count = place_sentences(
        tokens.sentence_offsets,
        tokens.article_offsets,
        tokens.paragraph_offsets,
        tokens.word_starts,
        capacity,
        truncates,
    )
    return (records for _, records in laid_out(tokens, placements, count, length))


def laid_out(
    tokens: Tokens, placements: IntArray, count: int, length: int
) -> Iterator[tuple[range, Records]]:
    """All the records, some rows at a time. There is at least one part, which may be empty."""
    special, step = tokens.tokenizer.special_ids, max(POSITIONS_PER_BATCH // length, 1)
    for first in range(0, max(count, 1), step):
        rows = range(first, min(first + step, count))
        ids, roles = lay_out(tokens.ids, tokens.word_starts, placements, rows, length, special)
        pieces = placements[slice(*placements[:, _RECORD].searchsorted([rows.start, rows.stop]))]
        places = tokens.places_at(pieces[:, _START])
        origins = places_by_record(pieces[:, _RECORD] - first, places, len(rows))
        yield rows, Records(tokens.tokenizer, {TOKEN_IDS: ids}, roles, origins=origins)


def lay_out(
    ids: IdArray,
    word_starts: BoolArray,
    placements: IntArray,
    rows: range,
    length: int,
    special: SpecialIds,
) -> tuple[IdArray, ByteArray]:
    """The ids and the roles of some of the records that `place_sentences` planned."""
    token_ids = np.full((len(rows), length), special.pad, np.int32)
    token_ids[:, :2] = special.cls, special.sep
    roles = np.zeros((len(rows), length), np.uint8)
    low, high = np.searchsorted(placements[:, _RECORD], [rows.start, rows.stop])
    _fill(token_ids, roles, placements[low:high], rows.start, ids, word_starts, special.sep)
    return token_ids, roles


def places_by_record(records: IntArray, places: IntArray, count: int) -> Ragged:
    """From each piece of text's record and place, in order, to the places of `count` records.

    >>> places = np.array([[0, 7], [0, 7], [0, 8], [0, 8]])
    >>> found = places_by_record(np.array([0, 0, 0, 2]), places, 3)
    >>> found.values[:, 1], found.offsets
    (array([7, 8, 8]), array([0, 2, 2, 3]))
    """
    is_new = np.ones(len(records), bool)
    is_new[1:] = (records[1:] != records[:-1]) | (places[1:, 1] != places[:-1, 1])
    is_new[1:] |= places[1:, 0] != places[:-1, 0]
    return Ragged(
        places.compress(is_new, axis=0), records[is_new].searchsorted(np.arange(count + 1))
    )


def one_place_each(places: IntArray) -> Ragged:
    return Ragged(places, np.arange(len(places) + 1))


@kernel
def last_word_start(word_starts: BoolArray, start: int, limit: int) -> int:
    """Where to cut so as to end by `limit`. A word longer than a record is cut inside."""
    for index in range(limit, start, -1):
        if word_starts[index]:
            return index
    return limit


@kernel
def place_sentences(
    sentences: IntArray,
    articles: IntArray,
    paragraphs: IntArray,
    word_starts: BoolArray,
    capacity: int,
    truncates: bool,
) -> tuple[IntArray, int]:
    """Rows of (record, column, first token, end token), and the number of records.

    Two articles in one paragraph, with sentences of 2 and of 1 and 3 tokens. Column 3 is left
    for the [SEP] between them, and the last sentence does not fit:

    >>> offsets = np.array([0, 2, 3, 6]), np.array([0, 1, 3]), np.array([0, 2])
    >>> place_sentences(*offsets, np.ones(6, bool), 5, False)
    (array([[0, 1, 0, 2],
           [0, 4, 2, 3],
           [1, 1, 3, 6]]), 2)
    """
    # Any two consecutive pieces of a long sentence hold more than `capacity` tokens.
    placements = np.empty((len(sentences) + 2 * (len(word_starts) // capacity + 1), 4), np.int64)
    count = record = 0
    for paragraph in range(len(paragraphs) - 1):
        used = 0
        for article in range(paragraphs[paragraph], paragraphs[paragraph + 1]):
            gap = 1 if used and not truncates else 0
            for sentence in range(articles[article], articles[article + 1]):
                start, end = sentences[sentence], sentences[sentence + 1]
                if truncates:
                    end = min(end, start + capacity)
                while start < end:
                    if used and used + gap + end - start > capacity:
                        record, used, gap = record + 1, 0, 0
                    too_long = end - start > capacity
                    stop = (
                        last_word_start(word_starts, start, start + capacity) if too_long else end
                    )
                    row = placements[count]
                    row[_RECORD], row[_COLUMN], row[_START], row[_END] = (
                        record,
                        1 + used + gap,
                        start,
                        stop,
                    )
                    count += 1
                    used, gap, start = used + gap + stop - start, 0, stop
        if used or truncates:
            record += 1
    return placements[:count], record


@kernel
def _fill(
    token_ids: IdArray,
    roles: ByteArray,
    placements: IntArray,
    first_record: int,
    ids: IdArray,
    word_starts: BoolArray,
    sep_id: int,
) -> None:
    for placement in placements:
        row, column = placement[_RECORD] - first_record, placement[_COLUMN]
        start, size = placement[_START], placement[_END] - placement[_START]
        for step in range(size):
            source, target = np.uint64(start + step), np.uint64(column + step)
            token_ids[row, target] = ids[source]
            roles[row, target] = WORD_START if word_starts[source] else IN_WORD
        roles[row, column] = WORD_START
        token_ids[row, column + size] = sep_id  # the article's next sentence overwrites it
