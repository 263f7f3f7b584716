"""Tokenizing with a byte-level BPE in kernels, step for step as the `tokenizers` library does."""

import numpy as np
from tokenizers import normalizers

from corpusmill.arrays import CodeArray, IdArray, IntArray, ranges
from corpusmill.tokens.bpe.merging import Merger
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
        self._merger = Merger(document["model"])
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
        return self._merged(codes, pieces, origins)

    def _merged(
        self, codes: CodeArray, pieces: Pieces, origins: IntArray | None
    ) -> tuple[IdArray, IntArray]:
        """Added tokens are taken out of the text, and put back among its tokens."""
        added, offsets = np.flatnonzero(pieces.ids != TEXT), pieces.offsets
        starts, sizes = offsets[added], offsets[added + 1] - offsets[added]
        if len(added):
            origins = np.arange(len(codes)) if origins is None else origins
            inside = ranges(starts, sizes)
            starts = origins[starts]
            offsets = np.delete(offsets - inside.searchsorted(offsets), added)
            codes, origins = np.delete(codes, inside), np.delete(origins, inside)
        ids, positions, self.bytes_dropped = self._merger.merge(codes, offsets)
        if origins is not None:  # NFC may have made two characters of one, which are not cut apart
            is_inside = np.append(False, origins[1:] == origins[:-1])
            positions = np.maximum.accumulate(np.where(is_inside, 0, origins)[positions])
        if not len(added):
            return ids, positions
        places = positions.searchsorted(starts)
        return np.insert(ids, places, pieces.ids[added]), np.insert(positions, places, starts)


def _added_words(document: Document, *, normalized: bool, is_nfc: bool) -> AddedTokens | None:
    """A special token in the text stays text, but it hides any added word that overlaps it."""
    tokens = [each for each in document["added_tokens"] if each["normalized"] == normalized]
    if all(each["special"] for each in tokens):
        return None
    spell = normalizers.NFC().normalize_str if is_nfc else str
    return AddedTokens(
        {spell(each["content"]): PASSED_OVER if each["special"] else each["id"] for each in tokens}
    )
