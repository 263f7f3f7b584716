"""BPE's merges: from pieces of text to their ids, a part at a time, through a cache."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IdArray, IntArray
from corpusmill.kernel import kernel
from corpusmill.tokens.bpe.parts import cut_parts, find_joints
from corpusmill.tokens.bpe.spelling import byte_tokens, token_bytes, utf8_by_code
from corpusmill.tokens.bpe.support import Document

_NO_RANK = (1 << 31) - 1
_NO_ID = -1
_MIXER, _OTHER_MIXER = 0x2545F4914F6CDD1D, 0x3C79AC492BA7B653

# A cache row is 16 int32: eight of key, a count, and then each token's id and place in the part.
# A key is the part's characters in 16 bits each, and in the last 16 bits its length.
_CACHE_BITS = 19  # 32 MB
_ROW_WIDTH, _COUNT, _FIRST_TOKEN = 16, 8, 9
_KEY_CHARACTERS = 16
_TOO_WIDE = 0xFFFF  # stands for any character that does not fit. Its part is never cached.
_PLACE_BITS, _PLACE_MASK = 4, 0xF
_USUAL_TOKENS = 2  # most parts have no more
_KEY_MASKS = (np.tri(_KEY_CHARACTERS + 1, _KEY_CHARACTERS, -1, np.uint16) * _TOO_WIDE).view(
    np.int64
)


class _Model(NamedTuple):
    byte_ids: IdArray  # _NO_ID for a byte that the vocabulary lacks
    merges: IntArray  # a hash table of rows: the two ids, and the rank with the merged id
    token_bytes: ByteArray
    token_offsets: IntArray  # by id
    whole_tokens: IdArray  # a hash table of ids, if a piece that is a token skips merging


class Merger:
    def __init__(self, model: Document) -> None:
        ids: dict[str, int] = model["vocab"]
        halves = np.fromiter(map(ids.__getitem__, chain.from_iterable(model["merges"])), np.int64)
        merged = np.fromiter(map(ids.__getitem__, map("".join, model["merges"])), np.int64)
        self._model = _Model(
            np.array([ids.get(token, _NO_ID) for token in byte_tokens()], np.int32),
            np.full((2 << len(merged).bit_length(), 2), _NO_ID, np.int64),
            *token_bytes(ids),
            np.full(model["ignore_merges"] * 2 << len(ids).bit_length(), _NO_ID, np.int32),
        )
        _fill(self._model, halves, merged)
        self._spellings, self._cache = utf8_by_code(), _empty_cache()
        self._joints = find_joints(*self._model[2:4], self._spellings)
        self._losses = _losses(self._model.byte_ids < 0, self._spellings)

    def merge(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray, int]:
        """The ids, their positions, and how many bytes were dropped for want of a token.

        A token that starts inside a character has the position of the one before it.
        """
        dropped = 0 if self._losses is None else int(self._losses.take(codes).sum())
        starts_piece = np.zeros(len(codes) + 1, bool)
        starts_piece[offsets] = True
        # A dropped byte's neighbours may merge, and the joints know nothing of that.
        parts = offsets if dropped else cut_parts(*self._joints, codes, starts_piece)
        may_skip = np.zeros(len(parts) - 1, bool)
        if len(self._model.whole_tokens):
            may_skip = starts_piece[parts[:-1]] & starts_piece[parts[1:]]

        narrow = np.empty(len(codes) + _KEY_CHARACTERS, np.uint16)
        np.minimum(codes, _TOO_WIDE, out=narrow[: len(codes)], casting="unsafe")
        fours = np.ndarray(len(narrow) - 3, np.int64, narrow, strides=narrow.strides)
        keys = self._cache.view(np.int64)
        ids, positions = _encode(
            self._model, self._cache, keys, self._spellings, codes, fours, parts, may_skip
        )
        return ids, positions, dropped


def _empty_cache() -> IdArray:
    """Each row is exactly one of the processor's cache lines."""
    room = np.zeros((1 << _CACHE_BITS) * _ROW_WIDTH + _ROW_WIDTH, np.int32)
    first = -room.ctypes.data // room.itemsize % _ROW_WIDTH
    return room[first : first - _ROW_WIDTH].reshape(-1, _ROW_WIDTH)


def _losses(is_lacking: BoolArray, spellings: CodeArray) -> ByteArray | None:
    """By code point: how many of its bytes have no token. None if all have one."""
    if not is_lacking.any():
        return None
    losses: ByteArray = is_lacking[spellings & 0xFF].astype(np.uint8)
    for shift, first in (8, 0x80), (16, 0x800), (24, 0x10000):
        losses[first:] += is_lacking[spellings[first:] >> shift & 0xFF]
    return losses


@kernel
def _merge_row(merges: IntArray, left: int, right: int) -> int:
    """The row that holds it, or the empty one where it would go."""
    key, mask = np.int64(left) << 32 | right, len(merges) - 1
    row = key * _MIXER >> 40 & mask
    while merges[np.uint64(row), 0] != key and merges[np.uint64(row), 0] != _NO_ID:
        row = row + 1 & mask
    return int(row)


@kernel
def _whole_token_slot(model: _Model, text: ByteArray) -> int:
    """The slot that holds its id, or the empty one where it would go."""
    slot, mask, offsets = 0, len(model.whole_tokens) - 1, model.token_offsets
    for byte in text.astype(np.int64):
        slot = (slot + byte + 1) * _MIXER
    slot = slot >> 40 & mask
    while model.whole_tokens[slot] != _NO_ID:
        token = model.whole_tokens[slot]
        if np.array_equal(model.token_bytes[offsets[token] : offsets[token + 1]], text):
            break
        slot = slot + 1 & mask
    return slot


@kernel
def _fill(model: _Model, halves: IntArray, merged: IntArray) -> None:
    for rank in range(len(merged)):
        left, right = halves[2 * rank], halves[2 * rank + 1]
        row = _merge_row(model.merges, left, right)
        model.merges[row, 0], model.merges[row, 1] = left << 32 | right, rank << 32 | merged[rank]
    for token in range(len(model.token_offsets) - 1 if len(model.whole_tokens) else 0):
        text = model.token_bytes[model.token_offsets[token] : model.token_offsets[token + 1]]
        if len(text):
            model.whole_tokens[_whole_token_slot(model, text)] = token


@kernel
def _set_rank(ranks: IdArray, leaf: int, rank: int) -> None:
    """`ranks` is a binary tree, in which a node holds the lowest rank below it."""
    while leaf:
        ranks[np.uint64(leaf)] = rank
        rank, leaf = min(rank, ranks[np.uint64(leaf ^ 1)]), leaf >> 1


@kernel
def _rank(merges: IntArray, left: int, right: int) -> int:
    return int(merges[np.uint64(_merge_row(merges, left, right)), 1] >> 32 & _NO_RANK)


@kernel
def _merge(merges: IntArray, offsets: IntArray, ids: IdArray, size: int, ranks: IdArray) -> None:
    """Merge the pair of lowest rank, the leftmost first, until none is left.

    `ids` starts with those of `size` bytes. A token's id stays at its first byte, and at the last
    byte of a longer one is the distance back to the first, negated.
    """
    leaves = 1
    while leaves < size:
        leaves *= 2
    for index in range(size - 1):
        ranks[leaves + index] = _rank(merges, ids[index], ids[index + 1])
    first, last = leaves, leaves + max(size - 1, 0)
    ranks[last] = _NO_RANK
    while first > 1:  # a level at a time, and only as much of it as the text needs
        if last % 2 == 0:
            ranks[last + 1] = _NO_RANK
        first, last = first >> 1, last >> 1
        for node in range(first, last + 1):
            ranks[node] = min(ranks[2 * node], ranks[2 * node + 1])
    while ranks[1] != _NO_RANK:
        node, lowest = 1, ranks[1]
        while node < leaves:
            node = 2 * node + (ranks[np.uint64(2 * node)] != lowest)
        left = node - leaves
        right = left + offsets[ids[left] + 1] - offsets[ids[left]]
        token = merges[_merge_row(merges, ids[left], ids[right]), 1] & 0xFFFFFFFF
        after = right + offsets[ids[right] + 1] - offsets[ids[right]]
        before = left - 1 + min(ids[left - 1], 0) if left else 0
        rank_before = _rank(merges, ids[before], token) if left else _NO_RANK
        rank_after = _rank(merges, token, ids[after]) if after < size else _NO_RANK
        ids[left], ids[after - 1] = token, left - (after - 1)
        _set_rank(ranks, leaves + before, rank_before)
        _set_rank(ranks, leaves + right, _NO_RANK)
        _set_rank(ranks, leaves + left, rank_after)


@kernel
def _key(fours: IntArray, start: int, length: int, may_skip: bool) -> tuple[int, ...]:
    """A part's cache row, and its key. `fours` has the four characters from each one on."""
    size, at = np.uint64(min(length, _KEY_CHARACTERS)), np.uint64(start)
    first = fours[at] & _KEY_MASKS[size, 0]
    second = fours[at + np.uint64(4)] & _KEY_MASKS[size, 1]
    third = fours[at + np.uint64(8)] & _KEY_MASKS[size, 2]
    last = (fours[at + np.uint64(12)] & _KEY_MASKS[size, 3]) << 16 | 2 * np.int64(size) + may_skip
    mixed = first * _MIXER + (second + 3 * third) * _OTHER_MIXER + 5 * last
    row = np.uint64((mixed ^ mixed >> 32) * _MIXER) >> np.uint64(64 - _CACHE_BITS)
    return int(np.int64(row)), first, second, third, last


@kernel
def _copy_cached(
    cache: IdArray,
    keys: IntArray,
    fours: IntArray,
    parts: IntArray,
    may_skip: BoolArray,
    ids: IdArray,
    positions: IntArray,
    part: int,
    count: int,
) -> tuple[int, int]:
    """Append the parts' tokens up to one that is not cached. Gives that part, and the new count."""
    while part < len(may_skip):
        at = np.uint64(part)
        start = parts[at]
        found, first, second, third, last = _key(
            fours, start, parts[at + np.uint64(1)] - start, may_skip[at]
        )
        row = np.uint64(found)
        if (
            keys[row, 0] ^ first
            | keys[row, 1] ^ second
            | keys[row, 2] ^ third
            | keys[row, 3] ^ last
        ):
            break
        for step in range(_USUAL_TOKENS):  # too many are cheaper than a branch
            entry, to = cache[row, _FIRST_TOKEN + step], np.uint64(count + step)
            ids[to], positions[to] = entry >> _PLACE_BITS, start + (entry & _PLACE_MASK)
        step = _USUAL_TOKENS
        while step < cache[row, _COUNT]:
            entry, to = cache[row, np.uint64(_FIRST_TOKEN + step)], np.uint64(count + step)
            ids[to], positions[to] = entry >> _PLACE_BITS, start + (entry & _PLACE_MASK)
            step += 1
        part, count = part + 1, count + cache[row, _COUNT]
    return part, count


@kernel
def _spell(
    byte_ids: IdArray, spellings: CodeArray, codes: CodeArray, text: ByteArray, sizes: ByteArray
) -> tuple[int, int]:
    """Write the bytes that have a token, and how many each character has.

    Gives the number of those bytes, and of the others.
    """
    size = lost = 0
    for index, code in enumerate(codes):
        first = size
        for shift in (24, 16, 8, 0):
            byte = spellings[code] >> shift & 0xFF
            if byte or not shift:
                text[size], is_known = byte, byte_ids[byte] != _NO_ID
                size, lost = size + is_known, lost + (not is_known)
        sizes[index] = size - first
    return size, lost


@kernel
def _encode(
    model: _Model,
    cache: IdArray,
    keys: IntArray,
    spellings: CodeArray,
    codes: CodeArray,
    fours: IntArray,
    parts: IntArray,
    may_skip: BoolArray,
) -> tuple[IdArray, IntArray]:
    """The parts' ids and positions. `keys` is the cache, viewed as int64."""
    byte_ids, merges, _, offsets, whole_tokens = model
    most = 4 * len(codes) + _USUAL_TOKENS  # what is not used is never touched, and takes no memory
    ids, positions = np.empty(most, np.int32), np.empty(most, np.int64)
    text, sizes, ranks = np.empty(0, np.uint8), np.empty(0, np.uint8), np.empty(0, np.int32)
    part, count = _copy_cached(cache, keys, fours, parts, may_skip, ids, positions, 0, 0)
    while part < len(may_skip):
        start, own = parts[part], codes[parts[part] : parts[part + 1]]
        if len(sizes) < len(own):
            sizes, text = np.empty(len(own), np.uint8), np.empty(4 * len(own), np.uint8)
            ranks = np.empty(4 * len(text), np.int32)
        size, lost = _spell(byte_ids, spellings, own, text, sizes)
        merged = ids[count:]
        merged[0] = _NO_ID
        if may_skip[part] and not lost:
            merged[0] = whole_tokens[_whole_token_slot(model, text[:size])]
        if merged[0] == _NO_ID:
            for index in range(size):
                merged[index] = byte_ids[text[index]]
            _merge(merges, offsets, merged, size, ranks)

        first, token_start, character_start, place = count, 0, 0, start
        for index in range(len(own)):
            while token_start < character_start + sizes[index]:
                place = start + index if token_start == character_start else place
                token = merged[token_start]
                ids[count], positions[count] = token, place
                count, token_start = count + 1, token_start + offsets[token + 1] - offsets[token]
            character_start += sizes[index]

        fits = len(own) < _KEY_CHARACTERS and count - first <= _ROW_WIDTH - _FIRST_TOKEN
        if fits and own.max() < _TOO_WIDE:
            key = _key(fours, start, len(own), may_skip[part])
            row = key[0]
            keys[row, 0], keys[row, 1], keys[row, 2], keys[row, 3] = key[1:]
            cache[row, _COUNT] = count - first
            for at in range(first, count):
                entry = ids[at] << _PLACE_BITS | positions[at] - start
                cache[row, _FIRST_TOKEN + at - first] = entry
        part, count = _copy_cached(
            cache, keys, fours, parts, may_skip, ids, positions, part + 1, count
        )
    return ids[:count], positions[:count]
