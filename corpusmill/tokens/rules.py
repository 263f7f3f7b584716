"""The slow, authoritative tokenizers from which the fast path learns its tables."""

import re
import string
import unicodedata
from typing import Protocol

import numpy as np
import tokenizers
from tokenizers import models

from corpusmill.arrays import CodeArray, IntArray, text_of
from corpusmill.tokens.special import UNK
from corpusmill.tokens.tokenizer import Tokenizer


class Rules(Protocol):
    model: models.WordPiece
    vocabulary: dict[str, int]

    def words(self, text: str) -> list[str]:
        """Normalize, and split at white space, punctuation and Chinese characters."""

    def encode(self, texts: list[str]) -> list[list[int]]: ...


class LibraryRules:
    def __init__(self, library: tokenizers.Tokenizer) -> None:
        self._library = library
        self.model: models.WordPiece = library.model
        self.vocabulary: dict[str, int] = library.get_vocab(with_added_tokens=False)

    def words(self, text: str) -> list[str]:
        normalized = self._library.normalizer.normalize_str(text)
        return [word for word, _ in self._library.pre_tokenizer.pre_tokenize_str(normalized)]

    def encode(self, texts: list[str]) -> list[list[int]]:
        encodings = self._library.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]


_HAN = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
    "\U0002f800-\U0002fa1f]"
)


class Bert4kerasRules:
    """Python's Unicode tables, private-use characters kept, and words of up to 200 characters."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.require_word_piece()
        self._lower_case = tokenizer.lower_case
        self.vocabulary: dict[str, int] = tokenizer.library().get_vocab()
        self.model = models.WordPiece(self.vocabulary, unk_token=UNK, max_input_chars_per_word=200)

    def words(self, text: str) -> list[str]:
        if self._lower_case:
            text = unicodedata.normalize("NFD", text.lower())
        return "".join(map(self._rewrite, text)).split()

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [
            [piece.id for word in self.words(text) for piece in self.model.tokenize(word)]
            for text in texts
        ]

    def _rewrite(self, char: str) -> str:
        category = unicodedata.category(char)
        if category[0] == "P" or char in string.punctuation or _HAN.match(char):
            return f" {char} "
        invisible = char == "\ufffd" or (category in ("Cc", "Cf") and char not in "\t\n\r")
        return "" if invisible or (category == "Mn" and self._lower_case) else char


def lower_sigmas(codes: CodeArray, offsets: IntArray) -> CodeArray:
    """Lower-case each `Σ` as `str.lower` does within its piece: it alone depends on context.

    >>> from corpusmill.arrays import codes_of
    >>> text_of(lower_sigmas(codes_of("ΑΣ.Β ΑΣ"), np.array([0, 7])))
    'Ασ.Β Ας'
    """
    capitals = np.flatnonzero(codes == ord("Σ"))
    if len(capitals):
        codes = codes.copy()
    for piece in np.unique(np.searchsorted(offsets, capitals, side="right") - 1):
        view = codes[offsets[piece] : offsets[piece + 1]]
        text = text_of(view)
        places = [match.start() for match in re.finditer("[Σσς]", text)]
        view[places] = [ord(sigma) for sigma in re.findall("[σς]", text.lower())]
    return codes
