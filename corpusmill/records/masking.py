"""Whole-word masking, and the `word_starts` from which a loader can do it later.

The random numbers are SplitMix64's, computed here, so that no library's version changes a mask.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, IdArray, IntArray, RandomStates
from corpusmill.histograms import LONGEST_WORD, Histogram, histogram
from corpusmill.kernel import kernel
from corpusmill.records.features import MASK_IDS, TOKEN_IDS
from corpusmill.records.options import MaskPolicy
from corpusmill.records.packing import IN_WORD, NOT_TEXT, WORD_START, Records
from corpusmill.tokens.special import SpecialIds
from corpusmill.tokens.tokenizer import Tokenizer

_ONE = 1 << 32  # probabilities are fractions of this
_SPANS_BELOW = tuple(int(share * _ONE) for share in (0.4, 0.7, 0.9))  # of one to three words
_NO_LIMIT = 1 << 30


class _Rules(NamedTuple):
    start_below: int  # a draw for a word, to mask it or begin a span
    mask_below: int  # a draw for a token, to show [MASK]
    keep_below: int
    spans: bool
    at_least_one: bool
    limit: int  # of a record's masked tokens
    mask_id: int


@dataclass(frozen=True)
class Masker:
    policy: MaskPolicy
    mask_id: int
    pool: IdArray  # what a masked token may be replaced with
    may_mask_nothing: bool = False

    @classmethod
    def of(cls, tokenizer: Tokenizer, policy: MaskPolicy) -> "Masker":
        everything = np.arange(tokenizer.vocab_size, dtype=np.int32)
        pool = everything if policy.compat else tokenizer.ordinary_ids
        return cls(policy, tokenizer.require_mask_id(), pool)

    def mask_ids(self, token_ids: IdArray, roles: ByteArray, states: RandomStates) -> IdArray:
        """0, or the id to show the model plus 1. Rows share one state, or each has its own."""
        policy, spans = self.policy, self.policy.mask_unit == "ngram"
        rate, (masked, kept, _) = policy.mask_rate, policy.percentages
        # A span has two words on average, and the word after it is never masked.
        chances = rate / (2 - 2 * rate) if spans else rate, masked / 100, (masked + kept) / 100
        start_below, mask_below, keep_below = (int(chance * _ONE) for chance in chances)
        at_least_one = not (self.may_mask_nothing or policy.compat)
        limit = policy.max_predictions or _NO_LIMIT
        rules = _Rules(
            start_below, mask_below, keep_below, spans, at_least_one, limit, self.mask_id
        )
        return _draw_masks(states, token_ids, roles, rules, self.pool)


def in_mask_units(records: Records, policy: MaskPolicy) -> Records:
    if policy.mask_unit != "token":
        return records
    return replace(records, roles=np.minimum(records.roles, WORD_START))


def mask_whole_words(records: Records, policy: MaskPolicy, random_state: int) -> Records:
    """The records in a random order, with `mask_ids`."""
    state = np.array([random_state], np.uint64)
    records = in_mask_units(records, policy).in_order(_permutation(state, len(records)))
    masker = Masker.of(records.tokenizer, policy)
    mask_ids = masker.mask_ids(records.features[TOKEN_IDS], records.roles, state)
    return records.with_feature(MASK_IDS, mask_ids)


@kernel
def _draw(state: RandomStates) -> int:
    """A uniform number below _ONE, from the first of the states."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(32)).item()


@kernel
def _below(state: RandomStates, bound: int) -> int:
    return _draw(state) * bound >> 32


@kernel
def _permutation(state: RandomStates, size: int) -> IntArray:
    order = np.arange(size)
    for index in range(size - 1, 0, -1):
        other = _below(state, index + 1)
        order[index], order[other] = order[other], order[index]
    return order


@kernel
def _word_end(roles: ByteArray, start: int) -> int:
    end = start + 1
    while end < len(roles) and roles[end] == IN_WORD:
        end += 1
    return end


@kernel
def _choose(
    state: RandomStates, roles: ByteArray, words: IntArray, rules: _Rules, chosen: IntArray
) -> int:
    """Fill `chosen` with the (start, end) columns of words or spans, and give their number."""
    count = word = 0
    while word < len(words):
        if _draw(state) < rules.start_below:
            start, end = words[word], _word_end(roles, words[word])
            if rules.spans:
                size, word = _draw(state), word + 1
                for below in _SPANS_BELOW:
                    if size >= below and word < len(words) and words[word] == end:
                        end, word = _word_end(roles, end), word + 1
            chosen[count, 0], chosen[count, 1] = start, end
            count += 1
        word += 1
    return count


@kernel
def _within_limit(state: RandomStates, chosen: IntArray, limit: int) -> int:
    """Keep whole ones, in a random order, while they fit. They move to the front."""
    total = 0
    for index in range(len(chosen)):
        total += chosen[index, 1] - chosen[index, 0]
    if total <= limit:
        return len(chosen)
    count = 0
    for start, end in chosen[_permutation(state, len(chosen))]:
        if end - start <= limit:
            chosen[count, 0], chosen[count, 1] = start, end
            count, limit = count + 1, limit - (end - start)
    return count


@kernel
def _draw_masks(
    states: RandomStates, token_ids: IdArray, roles: ByteArray, rules: _Rules, pool: IdArray
) -> IdArray:
    rows, length = token_ids.shape
    mask_ids = np.zeros((rows, length), np.int32)
    words, chosen = np.empty(length, np.int64), np.empty((length, 2), np.int64)
    for row in range(rows):
        state, its_roles, word_count = states[row % len(states) :], roles[row], 0
        for column in range(length):
            words[np.uint64(word_count)] = column
            word_count += its_roles[column] == WORD_START
        count = _choose(state, its_roles, words[:word_count], rules, chosen)
        count = _within_limit(state, chosen[:count], rules.limit)
        if rules.at_least_one and word_count and not count:
            first = _below(state, word_count)
            for step in range(word_count):
                start = words[(first + step) % word_count]
                if _word_end(its_roles, start) - start <= rules.limit:
                    chosen[0, 0], chosen[0, 1], count = start, _word_end(its_roles, start), 1
                    break
        for index in range(count):
            for column in range(chosen[index, 0], chosen[index, 1]):
                fate = _draw(state)
                if fate < rules.mask_below:
                    mask_ids[row, column] = rules.mask_id + 1
                elif fate < rules.keep_below:
                    mask_ids[row, column] = token_ids[row, column] + 1
                else:
                    mask_ids[row, column] = pool[_below(state, len(pool))] + 1
    return mask_ids


def roles_of(token_ids: IntArray, word_starts: IntArray, special: SpecialIds) -> ByteArray:
    roles = np.where(word_starts, np.uint8(WORD_START), np.uint8(IN_WORD))
    for token_id in {special.cls, special.sep, special.pad}:
        roles[token_ids == token_id] = NOT_TEXT
    return roles


def word_lengths(records: Records) -> Histogram:
    """In tokens: of the masked words, or of all words where there are no masks."""
    roles = records.roles.ravel()
    bounds = np.flatnonzero(roles != IN_WORD)
    counted = roles[bounds[:-1]] == WORD_START
    if MASK_IDS in records.features:
        counted &= records.features[MASK_IDS].ravel()[bounds[:-1]] != 0
    return histogram(np.minimum(np.diff(bounds)[counted], LONGEST_WORD))
