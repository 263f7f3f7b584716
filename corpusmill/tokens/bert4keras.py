"""Tokenizing as bert4keras's script does, for --compat.

It goes by Python's Unicode tables, keeps private-use characters, and takes words of up to 200
characters. It is given one sentence, or one of jieba's words, at a time.
"""

import re
import string
import unicodedata

import numpy as np
from tokenizers import models

from corpusmill.arrays import BoolArray, CodeArray, IntArray, text_of
from corpusmill.errors import InputError
from corpusmill.text.sentences import Sentences
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.fast.word_pieces import WordPieces
from corpusmill.tokens.path import Path
from corpusmill.tokens.special import UNK
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter

_HAN = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
    "\U0002f800-\U0002fa1f]"
)


def bert4keras_encoder(tokenizer: Tokenizer, segmenter: Segmenter | None) -> Encoder:
    require_word_piece(tokenizer)
    vocabulary, lower_case = tokenizer.library().get_vocab(), tokenizer.lower_case
    model = models.WordPiece(vocabulary, unk_token=UNK, max_input_chars_per_word=200)

    def words(text: str) -> list[str]:
        text = unicodedata.normalize("NFD", text.lower()) if lower_case else text
        return "".join([_rewritten(char, lower_case) for char in text]).split()

    def encode(texts: list[str]) -> list[list[int]]:
        return [[each.id for word in words(t) for each in model.tokenize(word)] for t in texts]

    def cut(sentences: Sentences, starts: BoolArray | None) -> tuple[CodeArray, IntArray]:
        codes = sentences.articles.codes
        offsets = sentences.offsets if starts is None else np.flatnonzero(np.append(starts, 1))
        return _lower_sigmas(codes, offsets) if lower_case else codes, offsets

    path = Path([], WordPieces(model, vocabulary, words, encode), tokenizer.id_of("unk"))
    return Encoder(tokenizer, segmenter, path=path, cut=cut)


def _rewritten(char: str, lower_case: bool) -> str:
    category = unicodedata.category(char)
    if category[0] == "P" or char in string.punctuation or _HAN.match(char):
        return f" {char} "
    invisible = char == "\ufffd" or (category in ("Cc", "Cf") and char not in "\t\n\r")
    return "" if invisible or (category == "Mn" and lower_case) else char


def _lower_sigmas(codes: CodeArray, offsets: IntArray) -> CodeArray:
    """Lower-case each `Σ` as `str.lower` does within its piece: it alone depends on context.

    >>> from corpusmill.arrays import codes_of
    >>> text_of(_lower_sigmas(codes_of("ΑΣ.Β ΑΣ"), np.array([0, 7])))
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


def require_word_piece(tokenizer: Tokenizer) -> None:
    if not tokenizer.is_word_piece:
        raise InputError(
            f"{tokenizer.name}: not a WordPiece vocabulary, which --compat bert4keras needs. Drop "
            "that flag, or pass another --vocab."
        )
