"""Hash tables and tries as flat arrays, which NumPy fills and kernels read.

A table is an array of keys. Whatever goes with a key is kept at the same slot of another array.
"""

import numpy as np

from corpusmill.arrays import CodeArray, IntArray
from corpusmill.kernel import kernel

EMPTY = -1
ROOT = -1  # of a trie, whose other nodes are slots
MIXER = 0x2545F4914F6CDD1D

_CODE_BITS = 21


def new_table(most_keys: int) -> IntArray:
    """With that many, it is at most half full."""
    return np.full(2 << int(most_keys).bit_length(), EMPTY, np.int64)


def insert(table: IntArray, keys: IntArray) -> IntArray:
    """Puts the keys in, and gives their slots. Equal keys share one.

    >>> table = new_table(3)
    >>> slots = insert(table, np.array([7, 9, 7]))
    >>> table[slots], slot_of(table, 9) == slots[1], table[slot_of(table, 8)] == EMPTY
    (array([7, 9, 7]), np.True_, np.True_)
    """
    mask = len(table) - 1
    slots, waiting = keys * MIXER >> 32 & mask, np.arange(len(keys))
    while len(waiting):
        free = waiting[table[slots[waiting]] == EMPTY]
        table[slots[free]] = keys[free]  # of several that want one slot, one gets it
        waiting = waiting[table[slots[waiting]] != keys[waiting]]
        slots[waiting] = slots[waiting] + 1 & mask
    return slots


def build_trie(codes: CodeArray, offsets: IntArray) -> tuple[IntArray, IntArray]:
    """A table with a node for each beginning of a word, and the node at which each word ends."""
    table, _ = _trie_in(new_table(len(codes)), codes, offsets)  # to learn how many nodes it has
    return _trie_in(new_table(int(np.count_nonzero(table != EMPTY)) * 3 // 4), codes, offsets)


def _trie_in(table: IntArray, codes: CodeArray, offsets: IntArray) -> tuple[IntArray, IntArray]:
    lengths = np.diff(offsets)
    nodes, going_on = np.full(len(lengths), ROOT), np.flatnonzero(lengths)
    for depth in range(lengths.max(initial=0)):
        keys = nodes[going_on] + 1 << _CODE_BITS | codes[offsets[going_on] + depth]
        nodes[going_on] = insert(table, keys)
        going_on = going_on[lengths[going_on] > depth + 1]
    return table, nodes


@kernel
def _first_slot(table: IntArray, key: int) -> int:
    return key * MIXER >> 32 & len(table) - 1


@kernel
def slot_of(table: IntArray, key: int) -> int:
    """The slot that holds it, or an empty one."""
    slot = _first_slot(table, key)
    while (table[np.uint64(slot)] != key) & (table[np.uint64(slot)] != EMPTY):
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def likely_child_of(trie: IntArray, node: int, code: int) -> int:
    """Where `child_of` will look first, for fetching that ahead of time."""
    return _first_slot(trie, node + 1 << _CODE_BITS | code)


@kernel
def child_of(trie: IntArray, node: int, code: int) -> int:
    """The node that this character leads to, or an empty slot."""
    return slot_of(trie, node + 1 << _CODE_BITS | code)
