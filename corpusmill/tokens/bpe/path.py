"""Tokenizing with a byte-level BPE in kernels, step for step as the `tokenizers` library does."""

import numpy as np
from tokenizers import normalizers

from corpusmill.arrays import BoolArray, ByteArray, CodeArray, IdArray, IntArray
from corpusmill.kernel import kernel
from corpusmill.tokens.bpe.merging import SLACK_BYTES, build_tables, merge
from corpusmill.tokens.bpe.nfc import Composer
from corpusmill.tokens.bpe.pieces import PASSED_OVER, TEXT, AddedTokens, Pieces, Splitter
from corpusmill.tokens.bpe.support import Document, split_rules, steps_of


class BpePath:
    """For a tokenizer in which `support.obstacle` finds none. Its memory is fixed."""

    def __init__(self, document: Document) -> None:
        is_nfc = any(steps_of(document["normalizer"]))
        self._raw_words = _added_words(document, normalized=False, is_nfc=False)
        self._composer = Composer() if is_nfc else None
        self._normalized_words = _added_words(document, normalized=True, is_nfc=is_nfc)
        self._splitter = Splitter(split_rules(document) or [])
        self._tables = build_tables(document["model"])
        self._has_byte = self._tables.byte_ids >= 0
        self.bytes_dropped = 0  # in the last call, for want of a token

    def __call__(self, codes: CodeArray, offsets: IntArray) -> tuple[IdArray, IntArray]:
        """The ids and their positions, which are those that `LibraryCall` gives."""
        offsets, origins = np.unique(offsets), None
        pieces = Pieces(offsets, np.full(len(offsets) - 1, TEXT, np.int32))
        if self._raw_words:
            pieces = self._raw_words.split(codes, pieces)
        if self._composer:
            codes, pieces, origins = self._composer.compose(codes, pieces)
        if self._normalized_words:
            pieces = self._normalized_words.split(codes, pieces)
        pieces = self._splitter.split(codes, pieces)

        data, owners, byte_offsets = _to_utf8(codes, pieces.offsets)
        pieces, is_utf8, self.bytes_dropped = Pieces(byte_offsets, pieces.ids), True, 0
        if origins is not None:
            owners = origins.astype(np.int32)[owners]
        if not self._has_byte.all() and _lacks_any(self._has_byte, data[:-SLACK_BYTES]):
            data, owners, pieces, is_utf8 = self._without_unknown_bytes(data, owners, pieces)
        ids, starts = merge(self._tables, data, *pieces, is_utf8=is_utf8)
        return ids, _positions(starts, owners)

    def _without_unknown_bytes(
        self, data: ByteArray, owners: IdArray, pieces: Pieces
    ) -> tuple[ByteArray, IdArray, Pieces, bool]:
        """The library drops them before it merges. Last comes whether valid UTF-8 is left."""
        sizes, text = np.diff(pieces.offsets), data[:-SLACK_BYTES]
        lost = np.flatnonzero(~self._has_byte[text] & (pieces.ids == TEXT).repeat(sizes))
        offsets = pieces.offsets - lost.searchsorted(pieces.offsets)
        pieces = Pieces(np.unique(offsets), pieces.ids[np.diff(offsets) > 0])
        self.bytes_dropped = len(lost)
        return (
            np.delete(data, lost),
            np.delete(owners, lost),
            pieces,
            bool((text[lost] < 0x80).all()),
        )


def _added_words(document: Document, *, normalized: bool, is_nfc: bool) -> AddedTokens | None:
    """A special token in the text stays text, but it hides any added word that overlaps it."""
    tokens = [each for each in document["added_tokens"] if each["normalized"] == normalized]
    if all(each["special"] for each in tokens):
        return None
    spell = normalizers.NFC().normalize_str if is_nfc else str
    return AddedTokens(
        {spell(each["content"]): PASSED_OVER if each["special"] else each["id"] for each in tokens}
    )


@kernel
def _to_utf8(codes: CodeArray, offsets: IntArray) -> tuple[ByteArray, IdArray, IntArray]:
    """The bytes, the index of each one's character, and the offsets in bytes."""
    most = 4 * len(codes) + SLACK_BYTES
    data, owners = np.empty(most, np.uint8), np.empty(most, np.int32)
    byte_offsets, at, piece = np.empty(len(offsets), np.int64), 0, 0
    for index in range(len(codes)):
        byte_offsets[np.uint64(piece)] = at
        piece += index == offsets[np.uint64(piece)]
        code = np.int64(codes[index])
        more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        # Four bytes are written, and the next character overwrites those that are too many.
        aligned = code << 6 * (3 - more)
        data[np.uint64(at)] = 0xF0E0C000 >> 8 * more & 0xFF | aligned >> 18
        for step in range(1, 4):
            data[np.uint64(at + step)] = 0x80 | aligned >> 18 - 6 * step & 0x3F
        for step in range(4):
            owners[np.uint64(at + step)] = index
        at += 1 + int(more)
    byte_offsets[-1] = at
    return data[: at + SLACK_BYTES], owners[:at], byte_offsets


@kernel
def _lacks_any(has_byte: BoolArray, data: ByteArray) -> bool:
    has_all = True
    for byte in data:
        has_all &= has_byte[byte]
    return not has_all


@kernel
def _positions(starts: IntArray, owners: IdArray) -> IntArray:
    """In place. A token that starts inside a character has the position of the one before it."""
    position = 0
    for token in range(len(starts)):
        start = starts[token]
        owner = owners[np.uint64(start)]
        if start == 0 or owner != owners[np.uint64(start - 1)]:
            position = owner
        starts[token] = position
    return starts
