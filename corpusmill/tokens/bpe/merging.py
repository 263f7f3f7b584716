"""BPE's merges, from the bytes of pieces to their ids.

A piece of Chinese is a whole clause, which is slow to merge and seldom repeats. But no merge can
join two characters that stand side by side in no token. Cutting a piece at each such place changes
no id, and leaves parts of a character or two, which repeat, and so are found in a cache.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, IdArray, IntArray, codes_of, offsets_of
from corpusmill.kernel import kernel
from corpusmill.tokens.bpe.pieces import TEXT
from corpusmill.tokens.bpe.support import Document, byte_tokens

WORD_BYTES = 8
SLACK_BYTES = 2 * WORD_BYTES  # needed after the bytes of a text, which are read a word at a time

_NO_RANK = (1 << 31) - 1
_NO_ID = -1
_MIXER, _OTHER_MIXER = 0x2545F4914F6CDD1D, 0x3C79AC492BA7B653
_PAIR_BITS = 21
_CACHE_BITS = 18  # 16 MB
_KEY_BYTES = 15  # of a part that may be cached. The last byte of a key holds the length.
_ROW_WIDTH, _COUNT, _FIRST_ID = 16, 4, 5  # a cache row, in int32: the key, a count, and the ids
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(WORD_BYTES)] + [-1], np.int64)
_CHARACTER_SIZES = np.repeat(np.array([1, 2, 3, 4], np.int64), [0xC0, 0x20, 0x10, 0x10])


class Tables(NamedTuple):
    byte_ids: IdArray  # _NO_ID for a byte that the vocabulary lacks
    merges: IntArray  # a hash table of rows: the two ids, and the rank with the merged id
    pairs: ByteArray  # a bit for the hash of each two characters that are adjacent in a token
    torn_pairs: BoolArray  # the same by the two bytes that meet, where a token has only part of one
    token_bytes: ByteArray
    token_offsets: IntArray  # by id
    whole_tokens: IdArray  # a hash table of ids, if a piece that is a token skips merging
    cache: IdArray


def build_tables(model: Document) -> Tables:
    ids: dict[str, int] = model["vocab"]
    token_bytes, token_offsets = _spellings(ids)
    halves = np.fromiter(map(ids.__getitem__, chain.from_iterable(model["merges"])), np.int64)
    merged = np.fromiter(map(ids.__getitem__, map("".join, model["merges"])), np.int64)
    tables = Tables(
        byte_ids=np.array([ids.get(token, _NO_ID) for token in byte_tokens()], np.int32),
        merges=np.full((2 << len(merged).bit_length(), 2), _NO_ID, np.int64),
        pairs=np.zeros(1 << _PAIR_BITS >> 3, np.uint8),
        torn_pairs=np.zeros((256, 256), bool),
        token_bytes=token_bytes,
        token_offsets=token_offsets,
        whole_tokens=np.full(model["ignore_merges"] * 2 << len(ids).bit_length(), _NO_ID, np.int32),
        cache=np.zeros((1 << _CACHE_BITS, _ROW_WIDTH), np.int32),
    )
    _fill(tables, _words_of(token_bytes), halves, merged)
    return tables


def _spellings(ids: dict[str, int]) -> tuple[ByteArray, IntArray]:
    """Each id's bytes. A token that is not spelled in bytes, as some special ones are, has none."""
    tokens, alphabet = [""] * (max(ids.values()) + 1), frozenset(byte_tokens())
    for token, token_id in ids.items():
        if alphabet.issuperset(token):
            tokens[token_id] = token
    values = np.zeros(ord(max(alphabet)) + 1, np.uint8)
    values[codes_of(byte_tokens())] = np.arange(256)
    data = np.pad(values[codes_of("".join(tokens))], (0, SLACK_BYTES))
    return data, offsets_of([*map(len, tokens)])


def _words_of(data: ByteArray) -> IntArray:
    """The eight bytes that start at each byte, as a number."""
    return np.ndarray(len(data) - WORD_BYTES + 1, "<i8", data, strides=(1,))


def merge(
    tables: Tables, data: ByteArray, offsets: IntArray, ids: IdArray, *, is_utf8: bool
) -> tuple[IdArray, IntArray]:
    """The ids of the pieces, and the byte at which each token starts.

    `ids` are those of `Pieces`. The pieces are cut into parts only if `data` is valid UTF-8.
    """
    words = _words_of(data)
    parts = _parts(tables, data, words, offsets) if is_utf8 else np.unique(offsets)
    keys = tables.cache.view(np.int64)
    return _encode(tables, keys, data, words, offsets, ids, parts)


@kernel
def _pair_bit(before: int, after: int) -> int:
    return (before << 32 | after) * _MIXER >> 64 - _PAIR_BITS & (1 << _PAIR_BITS) - 1


@kernel
def _merge_row(merges: IntArray, left: int, right: int) -> int:
    """The row that holds it, or the empty one where it would go."""
    key, mask = np.int64(left) << 32 | right, len(merges) - 1
    row = key * _MIXER >> 40 & mask
    while merges[row, 0] != key and merges[row, 0] != _NO_ID:
        row = row + 1 & mask
    return int(row)


@kernel
def _whole_token_slot(tables: Tables, text: ByteArray) -> int:
    """The slot that holds its id, or the empty one where it would go."""
    slot, mask, offsets = 0, len(tables.whole_tokens) - 1, tables.token_offsets
    for byte in text.astype(np.int64):
        slot = (slot + byte + 1) * _MIXER
    slot = slot >> 40 & mask
    while tables.whole_tokens[slot] != _NO_ID:
        token = tables.whole_tokens[slot]
        if np.array_equal(tables.token_bytes[offsets[token] : offsets[token + 1]], text):
            break
        slot = slot + 1 & mask
    return slot


@kernel
def _fill(tables: Tables, words: IntArray, halves: IntArray, merged: IntArray) -> None:
    for rank in range(len(merged)):
        left, right = halves[2 * rank], halves[2 * rank + 1]
        row = _merge_row(tables.merges, left, right)
        tables.merges[row, 0], tables.merges[row, 1] = left << 32 | right, rank << 32 | merged[rank]
    data = tables.token_bytes
    for token in range(len(tables.token_offsets) - 1):
        start, end = tables.token_offsets[token], tables.token_offsets[token + 1]
        if len(tables.whole_tokens) and start < end:
            tables.whole_tokens[_whole_token_slot(tables, data[start:end])] = token
        for index in range(start + 1, end):
            if data[index] & 0xC0 == 0x80:  # inside a character
                continue
            before, after = _CHARACTER_SIZES[data[start]], _CHARACTER_SIZES[data[index]]
            if data[start] & 0xC0 != 0x80 and start + before == index and index + after <= end:
                bit = _pair_bit(words[start] & _MASKS[before], words[index] & _MASKS[after])
                tables.pairs[bit >> 3] |= 1 << (bit & 7)
            else:
                tables.torn_pairs[data[index - 1], data[index]] = True
            start = index


@kernel
def _parts(tables: Tables, data: ByteArray, words: IntArray, offsets: IntArray) -> IntArray:
    """The pieces' offsets, and those between characters that no token joins."""
    pairs, torn_pairs = tables.pairs, tables.torn_pairs
    parts, count = np.empty(offsets[-1] + 1, np.int64), 0
    piece = index = before = last_byte = 0
    while index < offsets[-1]:  # with no branches, since none could be predicted
        first_byte = data[np.uint64(index)]
        size = _CHARACTER_SIZES[first_byte]
        character = words[np.uint64(index)] & _MASKS[np.uint64(size)]
        bit = _pair_bit(before, character)
        joins = pairs[np.uint64(bit >> 3)] >> (bit & 7) & 1
        joins |= torn_pairs[np.uint64(last_byte), first_byte]
        starts_piece = index == offsets[np.uint64(piece)]
        parts[np.uint64(count)] = index
        count, piece = count + (starts_piece | (joins == 0)), piece + starts_piece
        before, last_byte, index = character, data[np.uint64(index + size - 1)], index + size
    parts[count] = offsets[-1]
    return parts[: count + 1]


@kernel
def _set_rank(ranks: IdArray, leaves: int, index: int, rank: int) -> None:
    """`ranks` is a binary tree, in which a node holds the lowest rank below it."""
    node = leaves + index
    ranks[node] = rank
    while node > 1:
        node >>= 1
        ranks[node] = min(ranks[2 * node], ranks[2 * node + 1])


@kernel
def _rank(merges: IntArray, left: int, right: int) -> int:
    return int(merges[_merge_row(merges, left, right), 1] >> 32 & _NO_RANK)


@kernel
def _merge_part(tables: Tables, text: ByteArray, out: IdArray, ranks: IdArray) -> int:
    """Merge the pair of lowest rank, the leftmost first, until none is left. Gives the count.

    While it works, a token's id is at its first byte in `out`, and at the last byte of a longer
    one is the distance back to the first, negated.
    """
    merges, offsets, size, leaves = tables.merges, tables.token_offsets, len(text), 1
    while leaves < size:
        leaves *= 2
    for index in range(size):
        out[index] = tables.byte_ids[text[index]]
    for index in range(leaves):
        is_pair = index < size - 1
        ranks[leaves + index] = _rank(merges, out[index], out[index + 1]) if is_pair else _NO_RANK
    for node in range(leaves - 1, 0, -1):
        ranks[node] = min(ranks[2 * node], ranks[2 * node + 1])
    while ranks[1] != _NO_RANK:
        node = 1
        while node < leaves:
            node = 2 * node + (ranks[2 * node] != ranks[node])
        left = node - leaves
        right = left + offsets[out[left] + 1] - offsets[out[left]]
        token = merges[_merge_row(merges, out[left], out[right]), 1] & 0xFFFFFFFF
        after = left + offsets[token + 1] - offsets[token]
        out[left], out[after - 1] = token, left - (after - 1)
        _set_rank(ranks, leaves, right, _NO_RANK)
        _set_rank(
            ranks, leaves, left, _rank(merges, token, out[after]) if after < size else _NO_RANK
        )
        if left:
            before = left - 1 + min(out[left - 1], 0)
            _set_rank(ranks, leaves, before, _rank(merges, out[before], token))
    index = count = 0
    while index < size:
        token = out[index]
        out[count], count, index = token, count + 1, index + offsets[token + 1] - offsets[token]
    return count


@kernel
def _encode(
    tables: Tables,
    keys: IntArray,
    data: ByteArray,
    words: IntArray,
    offsets: IntArray,
    ids: IdArray,
    parts: IntArray,
) -> tuple[IdArray, IntArray]:
    cache, token_offsets = tables.cache, tables.token_offsets
    longest = 1
    for part in range(len(parts) - 1):
        longest = max(longest, parts[part + 1] - parts[part])
    ranks = np.empty(4 * longest, np.int32)
    out, starts = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    count, piece = 0, -1
    for part in range(len(parts) - 1):
        start, end = parts[part], parts[part + 1]
        piece += start == offsets[np.uint64(piece + 1)]
        if ids[np.uint64(piece)] != TEXT:
            if start == offsets[piece]:
                out[count], starts[count], count = ids[piece], start, count + 1
            continue
        size = end - start
        may_skip = len(tables.whole_tokens) > 0 and size == offsets[piece + 1] - offsets[piece]
        low = words[np.uint64(start)] & _MASKS[np.uint64(min(size, WORD_BYTES))]
        rest = min(max(size - WORD_BYTES, 0), WORD_BYTES - 1)
        high = words[np.uint64(start + WORD_BYTES)] & _MASKS[np.uint64(rest)]
        high |= (2 * min(size, _KEY_BYTES + 1) + may_skip) << 56
        row = np.uint64((low * _OTHER_MIXER ^ high) * _MIXER) >> np.uint64(64 - _CACHE_BITS)
        if keys[row, 0] == low and keys[row, 1] == high:
            for column in range(_FIRST_ID, _FIRST_ID + cache[row, _COUNT]):
                token = cache[row, np.uint64(column)]
                out[np.uint64(count)], starts[np.uint64(count)] = token, start
                start += token_offsets[np.uint64(token + 1)] - token_offsets[np.uint64(token)]
                count += 1
            continue
        text, found = data[start:end], 1
        out[count] = tables.whole_tokens[_whole_token_slot(tables, text)] if may_skip else _NO_ID
        if out[count] == _NO_ID:
            found = _merge_part(tables, text, out[count:], ranks)
        is_cached = size <= _KEY_BYTES and _FIRST_ID + found <= _ROW_WIDTH
        if is_cached:
            keys[row, 0], keys[row, 1], cache[row, _COUNT] = low, high, found
        for column in range(_FIRST_ID, _FIRST_ID + found):
            if is_cached:
                cache[row, column] = out[count]
            starts[count] = start
            start += token_offsets[out[count] + 1] - token_offsets[out[count]]
            count += 1
    return out[:count], starts[:count]
