"""The `word_starts` feature, from which a loader learns the words again, and the words' lengths."""

import numpy as np

from corpusmill.arrays import ByteArray, IntArray
from corpusmill.records.packing import IN_WORD, NOT_TEXT, WORD_START, Records
from corpusmill.tallies import LONGEST_WORD, Tally, histogram
from corpusmill.tokens.special import SpecialIds


def with_word_starts(records: Records) -> Records:
    return records.with_feature("word_starts", records.roles == WORD_START)


def roles_of(token_ids: IntArray, word_starts: IntArray, special: SpecialIds) -> ByteArray:
    roles = np.where(word_starts, np.uint8(WORD_START), np.uint8(IN_WORD))
    for token_id in {special.cls, special.sep, special.pad}:
        roles[token_ids == token_id] = NOT_TEXT
    return roles


def word_lengths(records: Records) -> Tally:
    """In tokens: of the masked words, or of all words where there are no masks."""
    roles = records.roles.ravel()
    bounds = np.flatnonzero(roles != IN_WORD)
    counted = roles[bounds[:-1]] == WORD_START
    if "mask_ids" in records.features:
        counted &= records.features["mask_ids"].ravel()[bounds[:-1]] != 0
    return histogram(np.minimum(np.diff(bounds)[counted], LONGEST_WORD))
