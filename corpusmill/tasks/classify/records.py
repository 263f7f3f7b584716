"""Labelled rows as records: `x`, cut or padded, its `mask`, the class `y`, and the `row`.

Two texts in one record, `[CLS] a [SEP] b [SEP]`, are laid out and cut as `transformers` does.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpusmill.arrays import BoolArray, IdArray, IntArray, Ragged, offsets_of, ranges
from corpusmill.batch import Batch, Reject
from corpusmill.histograms import ARTICLE_TOKENS, CLASSES, by_powers_of_two, by_value
from corpusmill.records.features import TOKEN_TYPE_IDS, Feature, Table
from corpusmill.records.packing import one_place_each
from corpusmill.rows import Row, Rows
from corpusmill.tasks.classify import MASK, ROW, X, Y
from corpusmill.tasks.classify.labels import UNLABELLED, parse_ids
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.tokens.vocabulary import IdEncoder, Vocabulary

_POSITIONS_PER_BATCH = 1 << 20
_NOT_A_NUMBER = "is not a whole number, as most are. Mend it, or give all classes names."


def longest_first(first: IntArray, second: IntArray, room: int) -> tuple[IntArray, IntArray]:
    """How many tokens of each text stay. The longer loses first, and keeps an odd one.

    >>> longest_first(np.array([2, 9, 9, 8]), np.array([9, 8, 9, 1]), room=7)
    (array([2, 4, 3, 6]), array([5, 3, 4, 1]))
    """
    shorter = np.minimum(np.minimum(first, second), room // 2)
    longer = np.minimum(np.maximum(first, second), room - shorter)
    return np.where(first > second, longer, shorter), np.where(first > second, shorter, longer)


@dataclass(frozen=True)
class PairLayout:
    """The special tokens around and between the texts. By default, there are none."""

    before: tuple[int, ...] = ()
    between: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    second_type: int = 1

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "PairLayout":
        """BERT's, unless it has RoBERTa's template: `<s> a </s></s> b </s>`, all of type 0."""
        special = tokenizer.special_ids
        example = tokenizer.library().encode("a", "b")
        if sum(example.special_tokens_mask) == 4:
            return cls((special.cls,), (special.sep,) * 2, (special.sep,), example.type_ids[-1])
        return cls((special.cls,), (special.sep,), (special.sep,))

    @property
    def special_tokens(self) -> int:
        return len(self.before + self.between + self.after)

    def lay_out(
        self, first: Ragged, second: Ragged, length: int, pad: int
    ) -> dict[Feature, IdArray]:
        """Of texts that are already cut to fit.

        >>> first, second = Ragged.of(np.array([[7, 8]])), Ragged.of(np.array([[9]]))
        >>> for feature, row in PairLayout((1,), (2,), (2,)).lay_out(first, second, 7, 0).items():
        ...     print(row[0], feature.name)
        [1 7 8 2 9 2 0] x
        [1 1 1 1 1 1 0] mask
        [0 0 0 0 1 1 0] token_type_ids
        """
        rows = len(first)
        before, between, after = (
            Ragged.of(np.tile(np.array(ids, np.int32), (rows, 1)))
            for ids in (self.before, self.between, self.after)
        )
        x, used = np.full((rows, length), pad, np.int32), np.zeros(rows, np.int64)
        for part in before, first, between, second, after:
            x.flat[ranges(np.arange(rows) * length + used, part.lengths)] = part.values
            used += part.lengths
        mask = np.arange(length) < used[:, None]
        is_second = mask & (np.arange(length) >= (used - second.lengths - after.lengths)[:, None])
        types = is_second.astype(np.int32) * self.second_type
        return {X: x, MASK: mask.astype(np.int32), TOKEN_TYPE_IDS: types}


class LabelledRecords:
    def __init__(
        self,
        vocabulary: Vocabulary | None,
        facts: Mapping[str, Any],
        *,
        length: int,
        pad_id: int | None,
        unlabelled: int | None,
        framed: bool,
        pairs: bool,
    ) -> None:
        """With `framed`, text goes between a tokenizer's [CLS] and [SEP]. Ids stay as they are.

        With `pairs`, each row has two texts.
        """
        self._length, self._first_rows = length, facts["first_rows"]
        self._encoder = vocabulary and IdEncoder(vocabulary)
        self._files = vocabulary.files if vocabulary else {}
        self._id_limit = vocabulary.vocab_size if vocabulary else facts["largest_id"] + 1
        self._pad = _default_pad(vocabulary, self._id_limit) if pad_id is None else pad_id
        self._frame, self._pairs = None, PairLayout() if pairs else None
        if framed and isinstance(vocabulary, Tokenizer):
            self._frame = vocabulary.special_ids
            self._pairs = PairLayout.of(vocabulary) if pairs else None
        unlabelled = UNLABELLED if unlabelled is None else unlabelled
        self._classes = {None: unlabelled, UNLABELLED: unlabelled, **dict(facts["classes"])}
        self._labels = {str(index): str(label) for label, index in facts["classes"]}
        tokenizer = vocabulary.settings["tokenizer"] if vocabulary else {}
        self._settings = {
            "tokenizer": tokenizer | {"vocab_size": max(self._id_limit, self._pad + 1)},
            "pad_id": self._pad,
            "unlabelled_value": unlabelled,
            "special_tokens": self._frame is not None,
        }

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        batch, ids = self._encode(self._without_bad_rows(batch))
        rows = batch.data
        is_framed = np.array([bool(self._frame) and not row.is_ids for row in rows.rows], bool)
        y = np.array([self._classes[row.value] for row in rows.rows], np.int32)
        numbers = np.array(rows.numbers, np.int32) + self._first_rows[batch.unit]
        lengths = ids.lengths.reshape(len(rows), 2 if self._pairs else 1)  # by row and text
        special = is_framed * (self._pairs.special_tokens if self._pairs else 2)
        if self._pairs:
            room = self._length - self._pairs.special_tokens
            kept = np.stack(longest_first(lengths[:, 0], lengths[:, 1], room), axis=1)
        else:
            kept = np.minimum(lengths, self._length - special[:, None])
        counts = {
            "records_per_pass": len(rows),
            "rows_truncated": int(np.count_nonzero((kept < lengths).any(axis=1))),
            "tokens_truncated": len(ids.values) - int(kept.sum()),
            "special_tokens": int(special.sum()),
            "padding": int((self._length - kept.sum(axis=1) - special).sum()),
        }
        histograms = {
            CLASSES + batch.split: by_value(y.astype(np.int64)),
            ARTICLE_TOKENS: by_powers_of_two(lengths.sum(axis=1)),
        }
        batch = batch.counting(counts).with_histograms(histograms).noting(**self._settings)
        if batch.unit == 0:  # the manifest takes its settings from there
            batch = batch.noting(labels=self._labels)
        places = rows.origins.places
        parts = len(rows) * self._length // _POSITIONS_PER_BATCH + 1
        for child, part in batch.children(np.array_split(np.arange(len(rows)), parts)):
            if self._pairs:
                first, second = (ids.take(2 * part + text, kept[part, text]) for text in (0, 1))
                features = self._pairs.lay_out(first, second, self._length, self._pad)
            else:
                features = self._lay_out(ids.take(part, kept[part, 0]), is_framed[part])
            features |= {Y: y[part, None], ROW: numbers[part, None]}
            yield child.holding(Table(features, self._files, one_place_each(places[part])))

    def _without_bad_rows(self, batch: Batch[Rows]) -> Batch[Rows]:
        rows = batch.data
        problems = [
            None
            if row.value in self._classes
            else _reject(row, "bad_label", f"the label {row.value!r} {_NOT_A_NUMBER}")
            for row in rows.rows
        ]
        if self._encoder:
            places = [place for place, row in enumerate(rows.rows) if row.is_ids]
            given = parse_ids(rows.where(row.is_ids for row in rows.rows).parts)
            largest = np.maximum.reduceat(given.values, given.offsets[:-1])
            for index in np.flatnonzero(largest >= self._id_limit).tolist():
                message = f"the id {largest[index]} is not in the vocabulary. Check --vocab."
                problems[places[index]] = _reject(rows.rows[places[index]], "not_ids", message)
        if not any(problems):
            return batch
        good = rows.where(problem is None for problem in problems)
        return batch.holding(good).rejecting([*filter(None, problems)])

    def _encode(self, batch: Batch[Rows]) -> tuple[Batch[Rows], Ragged]:
        """The ids of each row's text, or of each of its two."""
        if self._pairs and self._encoder:
            return self._encoder.encode(batch, batch.data.parts)
        is_ids = np.array([row.is_ids for row in batch.data.rows], bool)
        given = parse_ids(batch.data.where(is_ids).parts)
        batch = batch.counting({"tokens": len(given.values)})
        if not self._encoder:
            return batch, given
        batch, encoded = self._encoder.encode(batch, batch.data.where(~is_ids).parts)
        lengths = np.concatenate([encoded.lengths, given.lengths])
        both = Ragged(np.concatenate([encoded.values, given.values]), offsets_of(lengths))
        return batch, both.take(is_ids.argsort(kind="stable").argsort())

    def _lay_out(self, ids: Ragged, is_framed: BoolArray) -> dict[Feature, IdArray]:
        x = ids.padded(self._length, self._pad)
        if self._frame:
            x[is_framed, 1:] = x[is_framed, :-1]
            x[is_framed, 0] = self._frame.cls
            x[is_framed, ids.lengths[is_framed] + 1] = self._frame.sep
        used = ids.lengths + 2 * is_framed
        return {X: x, MASK: (np.arange(self._length) < used[:, None]).astype(np.int32)}


def _default_pad(vocabulary: Vocabulary | None, id_limit: int) -> int:
    if isinstance(vocabulary, Tokenizer):
        return vocabulary.special_ids.pad
    return vocabulary.vocab.token_to_idx.get("<pad>", id_limit) if vocabulary else id_limit


def _reject(row: Row, reason: str, message: str) -> Reject:
    return Reject(row.file, row.line, reason, message, row.texts[0][:100])
