"""Whole-word masking.

The random numbers are SplitMix64's, computed here, so that no library's version changes a mask.
"""

from dataclasses import dataclass, replace

import numpy as np

from corpusmill.arrays import ByteArray, IdArray, IntArray, RandomStates
from corpusmill.kernel import kernel
from corpusmill.records.packing import IN_WORD, WORD_START, Records
from corpusmill.settings import MaskPolicy
from corpusmill.tokens.tokenizer import Tokenizer

_ONE = 1 << 32  # probabilities are fractions of this
_MASK_BELOW, _KEEP_BELOW = int(0.8 * _ONE), int(0.9 * _ONE)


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
        threshold = int(self.policy.mask_rate * _ONE)
        at_least_one = not (self.may_mask_nothing or self.policy.compat)
        return _draw_masks(
            states, token_ids, roles, threshold, at_least_one, self.mask_id, self.pool
        )


def mask_whole_words(records: Records, policy: MaskPolicy, random_state: int) -> Records:
    """The records in a random order, with `mask_ids`."""
    state = np.array([random_state], np.uint64)
    order = _permutation(state, len(records))
    token_ids, roles = records.features["token_ids"][order], records.roles[order]
    mask_ids = Masker.of(records.tokenizer, policy).mask_ids(token_ids, roles, state)
    return replace(records, features={"token_ids": token_ids, "mask_ids": mask_ids}, roles=roles)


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
def _draw_masks(
    states: RandomStates,
    token_ids: IdArray,
    roles: ByteArray,
    threshold: int,
    at_least_one: bool,
    mask_id: int,
    pool: IdArray,
) -> IdArray:
    rows, length = token_ids.shape
    mask_ids = np.zeros((rows, length), np.int32)
    words = np.empty(length, np.int64)
    for row in range(rows):
        state = states[row % len(states) :]
        word_count = 0
        for column in range(length):
            words[word_count] = column
            word_count += roles[row, column] == WORD_START
        chosen = 0  # the chosen words move to the front
        for word in range(word_count):
            if _draw(state) < threshold:
                words[chosen] = words[word]
                chosen += 1
        if at_least_one and word_count and not chosen:
            words[0], chosen = words[_below(state, word_count)], 1
        for word in range(chosen):
            column = words[word]
            while column == words[word] or (column < length and roles[row, column] == IN_WORD):
                fate = _draw(state)
                if fate < _MASK_BELOW:
                    mask_ids[row, column] = mask_id + 1
                elif fate < _KEEP_BELOW:
                    mask_ids[row, column] = token_ids[row, column] + 1
                else:
                    mask_ids[row, column] = pool[_below(state, len(pool))] + 1
                column += 1
    return mask_ids
