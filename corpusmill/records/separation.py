"""Telling a packed record's articles apart. The loaders and Parquet's columns both go by this."""

from collections.abc import Mapping

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of
from corpusmill.kernel import kernel
from corpusmill.records.features import LENGTH, SEGMENT_IDS, TOKEN_IDS, Feature
from corpusmill.settings import Settings
from corpusmill.task_traits import traits_of
from corpusmill.tokens.special import SpecialIds

_ROBERTAS_IDS = {"cls": 0, "pad": 1, "sep": 2}


def special_ids(settings: Settings) -> SpecialIds:
    return SpecialIds(**settings.tokenizer["special_ids"])


def is_packed(settings: Settings) -> bool:
    """Whether a record holds articles that should not see each other.

    Greedy records between [CLS] and [SEP] do not: BERT's recipes train on a paragraph as one text.
    """
    packing = settings.packing
    return settings.framing == "article" if packing == "greedy" else packing != "none"


def first_position(settings: Settings) -> int:
    """The position of an article's first token, for the models that have this tokenizer."""
    tokenizer = settings.tokenizer
    if not traits_of(settings.task).is_masked:
        return 0
    # The manifests of earlier releases do not say, but the published models all have these ids.
    pad = tokenizer.get("special_tokens", {}).get("pad", {}).get("token", "<pad>")
    is_robertas = pad == "<pad>" and _ROBERTAS_IDS.items() <= tokenizer["special_ids"].items()
    return int(tokenizer.get("first_position", 2 if is_robertas else 0))


def article_numbers(features: Mapping[Feature, IntArray], settings: Settings) -> IntArray:
    """Each position's article, counted from 1 in each record, and 0 on padding.

    Unless they are stored, the end tokens tell, since text never gives one.

    >>> ids = {"pad": 9, "unk": None, "cls": 9, "sep": 9, "mask": None}
    >>> settings = Settings(tokenizer={"special_ids": ids}, framing="article")
    >>> record = {TOKEN_IDS: np.array([[5, 9, 6, 7, 9, 9]]), LENGTH: np.array([[5]])}
    >>> article_numbers(record, settings)
    array([[1, 1, 2, 2, 2, 0]])

    In OPT, the end token also starts an article:

    >>> record = {TOKEN_IDS: np.array([[9, 5, 9, 9, 6, 9]]), LENGTH: np.array([[6]])}
    >>> article_numbers(record, Settings(**vars(settings) | {"start_ids": [9]}))
    array([[1, 1, 1, 2, 2, 2]])
    """
    if SEGMENT_IDS in features:
        return features[SEGMENT_IDS]
    ids = np.ascontiguousarray(features[TOKEN_IDS], np.int64)
    special = special_ids(settings)
    lengths = features[LENGTH] if LENGTH in features else special.lengths(ids)
    is_framed_by_record = settings.framing != "article"
    starts_with_end = special.sep in (settings.start_ids or ())
    return _numbered(
        ids, lengths[:, 0].astype(np.int64), special.sep, int(is_framed_by_record), starts_with_end
    )


@kernel
def _numbered(
    ids: IntArray, lengths: IntArray, end_id: int, text_start: int, starts_with_end: bool
) -> IntArray:
    """What comes before `text_start` frames the record, and ends no article."""
    numbers = np.zeros(ids.shape, np.int64)
    for row in range(len(ids)):
        number = 1
        for column in range(lengths[row]):
            follows_end = column > text_start and ids[row, column - 1] == end_id
            number += follows_end and (ids[row, column] == end_id or not starts_with_end)
            numbers[row, column] = number
    return numbers


def positions_within(articles: IntArray, first: int = 0) -> IntArray:
    """Positions that restart at each article, and at each position of padding.

    >>> positions_within(np.array([[1, 1, 1, 2, 2, 0, 0]]))
    array([[0, 1, 2, 0, 1, 0, 0]])
    """
    return _positions(np.ascontiguousarray(articles, np.int64), int(first))


@kernel
def _positions(articles: IntArray, first: int) -> IntArray:
    positions = np.empty(articles.shape, np.int64)
    for row in range(len(articles)):
        previous, position = 0, first
        for column in range(articles.shape[1]):
            article = articles[row, column]
            position = position + 1 if article and article == previous else first
            positions[row, column], previous = position, article
    return positions


def sequence_lengths(positions: IntArray, used: IntArray) -> Ragged:
    """The lengths of each record's articles, and then that of its padding, as TRL takes them.

    >>> sequence_lengths(np.array([[0, 1, 2, 0, 1, 0, 0]]), used=np.array([5])).values
    array([3, 2, 2])
    """
    columns = np.arange(positions.shape[1])
    starts = (positions == 0) & (columns <= used[:, None])
    lengths = np.diff(np.flatnonzero(starts), append=positions.size)
    return Ragged(lengths, offsets_of(starts.sum(axis=1)))
