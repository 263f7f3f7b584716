"""BPE's merges, on stretches of text that the cache does not have."""

from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, CodeArray, IdArray, IntArray, as_int
from corpusmill.hash_tables import EMPTY, MIXER, ROOT, child_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.model import Spelled
from corpusmill.vectors import get_eight

NO_ID = -1
NO_RANK = (1 << 31) - 1

_BLOCK_BITS = 5
_BLOCK = 1 << _BLOCK_BITS


class Merges(NamedTuple):
    """A model's symbols are bytes, or else characters."""

    pairs: IntArray  # a hash table's rows: the two ids, and beside them the rank and merged id
    sizes: IdArray  # by id, in symbols
    words: IntArray  # a trie of the tokens that merging does not reach, but a whole word is given
    word_ids: IdArray  # by node


def merged(
    merges: Merges,
    symbol_ids: IdArray,
    codes: CodeArray,
    starts: IntArray,
    ends: IntArray,
    is_word: BoolArray,
) -> Spelled:
    """`symbol_ids` is by byte or by code point. A byte with NO_ID is dropped."""
    width = 4 if len(symbol_ids) == 256 else 1
    sizes = (ends - starts) * width  # at most. What is not used is never touched.
    longest = int(sizes.max(initial=0))
    ids, places = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.int32)
    tree = np.empty(4 + 4 * longest // _BLOCK, np.int32)
    bounds = np.empty(len(starts) + 1, np.int64)
    _merge_each(*merges, symbol_ids, codes, starts, ends, is_word, tree, ids, places, bounds)
    return Spelled(ids[: bounds[-1]], places[: bounds[-1]], bounds)


@kernel
def _outcome(pairs: IntArray, left: int, right: int) -> int:
    key, mask = as_int(left) << 32 | right, len(pairs) - 1
    slot = key * MIXER >> 32 & mask
    while (get_eight(pairs, 2 * slot) != key) & (get_eight(pairs, 2 * slot) != EMPTY):
        slot = slot + 1 & mask
    return get_eight(pairs, 2 * slot + 1)


@kernel
def _note_block(ranks: IdArray, size: int, tree: IdArray, leaves: int, block: int) -> None:
    """A leaf of the tree has the lowest rank of a block, and any other node the lowest below it."""
    lowest, node = NO_RANK, leaves + block
    for index in range(block * _BLOCK, min(block * _BLOCK + _BLOCK, size)):
        lowest = min(lowest, ranks[np.uint64(index)])
    tree[np.uint64(node)] = lowest
    while node > 1:
        lowest, node = min(lowest, tree[np.uint64(node ^ 1)]), node >> 1
        tree[np.uint64(node)] = lowest


@kernel
def _merge(
    pairs: IntArray,
    sizes: IdArray,
    ids: IdArray,
    size: int,
    ranks: IdArray,
    tree: IdArray,
) -> None:
    """Merge the pair of lowest rank, the leftmost first, until none is left.

    `ids` starts with those of `size` symbols. A token's id stays at its first symbol, and at the
    last symbol of a longer one is the distance back to the first, negated.
    """
    for index in range(size - 1):
        ranks[index] = _outcome(pairs, ids[index], ids[index + 1]) >> 32
    ranks[size - 1] = NO_RANK
    blocks, leaves = size + _BLOCK - 1 >> _BLOCK_BITS, 1
    while leaves < blocks:
        leaves *= 2
    for node in range(2 * leaves):
        tree[node] = NO_RANK
    for block in range(blocks):
        _note_block(ranks, size, tree, leaves, block)
    while tree[1] != NO_RANK:
        node, lowest = 1, tree[1]
        while node < leaves:
            node = 2 * node + (tree[np.uint64(2 * node)] != lowest)
        left = (node - leaves) * _BLOCK
        while ranks[np.uint64(left)] != lowest:
            left += 1
        right = left + sizes[ids[left]]
        token = _outcome(pairs, ids[left], ids[right]) & NO_RANK
        after = right + sizes[ids[right]]
        before = left - 1 + min(ids[left - 1], 0) if left else 0
        ranks[left] = ranks[right] = NO_RANK
        if left:
            ranks[before] = _outcome(pairs, ids[before], token) >> 32
        if after < size:
            ranks[left] = _outcome(pairs, token, ids[after]) >> 32
        ids[left], ids[after - 1] = token, left - (after - 1)
        for block in range(before >> _BLOCK_BITS, (right >> _BLOCK_BITS) + 1):
            _note_block(ranks, size, tree, leaves, block)


@kernel
def _spell(symbol_ids: IdArray, code: int, ids: IdArray, size: int) -> int:
    """Appends the ids of a character's symbols, and gives the new size."""
    if len(symbol_ids) > 256 or code < 0x80:
        ids[size] = symbol_ids[code]
        return size + as_int(symbol_ids[code] != NO_ID)
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    for step in range(more + 1):
        lead = 0xFF80 >> more & 0xFF if step == 0 else 0x80
        ids[size] = symbol_ids[lead | code >> 6 * (more - step) & 0x3F]
        size += ids[size] != NO_ID
    return size


@kernel
def _merge_each(
    pairs: IntArray,
    sizes: IdArray,
    words: IntArray,
    word_ids: IdArray,
    symbol_ids: IdArray,
    codes: CodeArray,
    starts: IntArray,
    ends: IntArray,
    is_word: BoolArray,
    tree: IdArray,
    ids: IdArray,
    places: IdArray,
    bounds: IntArray,
) -> None:
    bounds[0] = count = 0
    for stretch in range(len(starts)):
        start, end, node = starts[stretch], ends[stretch], ROOT
        for index in range(start, end if is_word[stretch] else start):
            node = child_of(words, node, codes[index])
            if words[node] == EMPTY:
                break
        if node != ROOT and word_ids[node] != NO_ID:
            ids[count], places[count], count = word_ids[node], 0, count + 1
            bounds[stretch + 1] = count
            continue

        own, size = ids[count:], 0
        for index in range(start, end):
            size = _spell(symbol_ids, as_int(codes[index]), own, size)
        if size:  # the ranks are kept where the places will go
            _merge(pairs, sizes, own, size, places[count:], tree)
        symbol = character_end = place = 0
        for index in range(start, end):
            character_start = character_end
            character_end += _spell(symbol_ids, as_int(codes[index]), tree, 0)
            while symbol < character_end:
                place = index - start if symbol == character_start else place
                token = own[symbol]
                ids[count], places[count] = token, place
                count, symbol = count + 1, symbol + sizes[token]
        bounds[stretch + 1] = count
