"""Whole-word masking, and the `word_starts` from which a loader can do it later.

The random numbers are SplitMix64's, computed here, so that no library's version changes a mask.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, IdArray, IntArray, RandomStates, as_int
from corpusmill.histograms import LONGEST_WORD, Histogram
from corpusmill.kernel import kernel
from corpusmill.records.features import MASK_IDS, TOKEN_IDS
from corpusmill.records.options import MaskPolicy
from corpusmill.records.packing import IN_WORD, NOT_TEXT, WORD_START, Records
from corpusmill.tokens.special import SpecialIds
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.vectors import LANES, lowest_bit, within

_ONE = 1 << 32  # probabilities are fractions of this
_SPANS_BELOW = tuple(int(share * _ONE) for share in (0.4, 0.7, 0.9))  # of one to three words
_NO_LIMIT = 1 << 30
_STEP = np.uint64(0x9E3779B97F4A7C15)  # by which a state grows with each draw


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
        mask_ids, length = np.zeros(token_ids.shape, np.int32), token_ids.shape[1]
        words, order, starts, ends = np.empty((4, length + 1), np.int64)
        arrays = states, token_ids, np.ascontiguousarray(roles), self.pool
        _draw_masks(rules, *arrays, words, order, starts, ends, mask_ids)
        return mask_ids


def in_mask_units(records: Records, policy: MaskPolicy) -> Records:
    if policy.mask_unit != "token":
        return records
    return replace(records, roles=np.minimum(records.roles, WORD_START))


def mask_whole_words(records: Records, policy: MaskPolicy, random_state: int) -> Records:
    """The records in a random order, with `mask_ids`."""
    state = np.array([random_state], np.uint64)
    order = np.empty(len(records), np.int64)
    _shuffle(state, order)
    records = in_mask_units(records, policy).in_order(order)
    masker = Masker.of(records.tokenizer, policy)
    mask_ids = masker.mask_ids(records.features[TOKEN_IDS], records.roles, state)
    return records.with_feature(MASK_IDS, mask_ids)


@kernel
def _number(state: np.uint64) -> int:
    """The uniform number below _ONE that a state stands for."""
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return as_int(bits >> np.uint64(32))


@kernel
def _draw(state: RandomStates) -> int:
    """The next number, from the first of the states."""
    state[0] += _STEP
    return _number(state[0])


@kernel
def _below(state: RandomStates, bound: int) -> int:
    return _draw(state) * bound >> 32


@kernel
def _shuffle(state: RandomStates, order: IntArray) -> None:
    """Fills it with a permutation."""
    for index in range(len(order)):
        order[index] = index
    for index in range(len(order) - 1, 0, -1):
        other = _below(state, index + 1)
        order[index], order[other] = order[other], order[index]


@kernel
def _word_end(roles: ByteArray, start: int) -> int:
    end = start + 1
    if end + LANES <= len(roles):  # with no branch that depends on a usual word's length
        end += lowest_bit(~within(roles, end, IN_WORD, IN_WORD))
    while end < len(roles) and roles[end] == IN_WORD:
        end += 1
    return end


@kernel
def _choose_words(
    state: RandomStates,
    roles: ByteArray,
    words: IntArray,
    below: int,
    starts: IntArray,
    ends: IntArray,
) -> int:
    """Writes the columns of the chosen words, and gives their number."""
    count, now = 0, state[0]
    for word in range(len(words)):
        now += _STEP
        starts[np.uint64(count)] = words[word]
        count += _number(now) < below
    state[0] = now
    for index in range(count):
        ends[index] = _word_end(roles, starts[index])
    return count


@kernel
def _choose_spans(
    state: RandomStates,
    roles: ByteArray,
    words: IntArray,
    below: int,
    starts: IntArray,
    ends: IntArray,
) -> int:
    count = word = 0
    while word < len(words):
        if _draw(state) < below:
            start, end = words[word], _word_end(roles, words[word])
            size, word = _draw(state), word + 1
            for shorter in _SPANS_BELOW:
                if size >= shorter and word < len(words) and words[word] == end:
                    end, word = _word_end(roles, end), word + 1
            starts[count], ends[count], count = start, end, count + 1
        word += 1
    return count


@kernel
def _within_limit(
    state: RandomStates, starts: IntArray, ends: IntArray, order: IntArray, limit: int
) -> int:
    """Keep whole ones of the first `len(order)`, in a random order, while they fit."""
    total = 0
    for index in range(len(order)):
        total += ends[index] - starts[index]
    if total <= limit:
        return len(order)
    _shuffle(state, order)
    for index in range(len(order)):
        order[index] = starts[order[index]] << 32 | ends[order[index]]
    count = 0
    for index in range(len(order)):
        start, end = order[index] >> 32, order[index] & _ONE - 1
        if end - start <= limit:
            starts[count], ends[count], count, limit = start, end, count + 1, limit - (end - start)
    return count


@kernel
def _draw_masks(
    rules: _Rules,
    states: RandomStates,
    token_ids: IdArray,
    roles: ByteArray,
    pool: IdArray,
    words: IntArray,
    order: IntArray,
    starts: IntArray,
    ends: IntArray,
    mask_ids: IdArray,
) -> None:
    for row in range(len(roles)):
        state, its_roles, word_count = states[row if len(states) > 1 else 0 :], roles[row], 0
        for column in range(len(its_roles)):
            words[np.uint64(word_count)] = column
            word_count += its_roles[column] == WORD_START
        if rules.spans:
            count = _choose_spans(
                state, its_roles, words[:word_count], rules.start_below, starts, ends
            )
        else:
            count = _choose_words(
                state, its_roles, words[:word_count], rules.start_below, starts, ends
            )
        count = _within_limit(state, starts, ends, order[:count], rules.limit)
        if rules.at_least_one and word_count and not count:
            first = _below(state, word_count)
            for step in range(first, first + word_count):
                start = words[step - word_count * (step >= word_count)]
                if _word_end(its_roles, start) - start <= rules.limit:
                    starts[0], ends[0], count = start, _word_end(its_roles, start), 1
                    break
        for index in range(count):
            for column in range(starts[index], ends[index]):
                fate, at = _draw(state), np.uint64(column)
                shown = rules.mask_id if fate < rules.mask_below else token_ids[row, at]
                if fate >= rules.keep_below:
                    shown = pool[_below(state, len(pool))]
                mask_ids[row, at] = shown + 1


def roles_of(token_ids: IntArray, word_starts: IntArray, special: SpecialIds) -> ByteArray:
    roles = np.where(word_starts, np.uint8(WORD_START), np.uint8(IN_WORD))
    for token_id in {special.cls, special.sep, special.pad}:
        roles[token_ids == token_id] = NOT_TEXT
    return roles


def word_lengths(records: Records) -> Histogram:
    """In tokens: of the masked words, or of all words where there are no masks."""
    counts = np.zeros(LONGEST_WORD + 1, np.int64)
    masks = (
        records.features[MASK_IDS]
        if MASK_IDS in records.features
        else records.roles.astype(np.int32)
    )
    _count_words(records.roles.ravel(), masks.ravel(), counts)
    return {str(size): count for size, count in enumerate(counts.tolist()) if count}


@kernel
def _count_words(roles: ByteArray, masks: IdArray, counts: IntArray) -> None:
    for start in range(len(roles)):
        if (masks[start] != 0) & (roles[start] == WORD_START):
            counts[min(_word_end(roles, start) - start, LONGEST_WORD)] += 1
