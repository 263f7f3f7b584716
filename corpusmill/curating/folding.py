"""Replacing each character that a vocabulary lacks by a plainer one that it has."""

import re
import unicodedata

import numpy as np

from corpusmill.arrays import codes_of
from corpusmill.articles import Articles
from corpusmill.curating.character_map import CharacterMap
from corpusmill.curating.normalizing import carries_meaning
from corpusmill.curating.scripts import opencc_converter
from corpusmill.settings import Script
from corpusmill.tokens.tables import path_for
from corpusmill.tokens.tokenizer import Tokenizer

_ACCENTS = re.compile("[\u0300-\u036f]")
_LOOK_ALIKES = {
    '"': "“”„‟«»〝〞「」",
    "'": "‘’‚‛‹›`´『』",
    "-": "‐‑‒–—―−─",
    "·": "•‧・∙",
    "~": "〜",
    ".": "。",
    ",": "、",
}
_PLAINER = {each: plain for plain, fancy in _LOOK_ALIKES.items() for each in fancy}
_NUMBER_SEPARATORS = codes_of("。、，")  # between digits, `.` or `,` would make one number of two


def look_alikes(character: str) -> list[str]:
    """What might stand for it, the likest first.

    >>> look_alikes("é")[-1], look_alikes("≠")[-1], look_alikes("²")
    ('e', '≠', [])
    """
    if carries_meaning(character):
        return []
    forms = [_PLAINER.get(character, character), unicodedata.normalize("NFKC", character)]
    if unicodedata.category(character) != "Sm":  # whose stroke means "not"
        forms.append(_ACCENTS.sub("", unicodedata.normalize("NFKD", character)))
    return [form for form in forms if form.strip()]


class Folder:
    """Replaces each character that would be [UNK] by the first plainer form that would not."""

    def __init__(self, tokenizer: Tokenizer, script: Script | None) -> None:
        # For one character at a time the library is quicker, but a large one takes 500 MB.
        self._library = tokenizer.library() if tokenizer.is_word_piece else None
        self._path = None if tokenizer.is_word_piece else path_for(tokenizer)
        self._unknown_id = tokenizer.id_of("unk")
        self._conversions = () if script else ("t2s", "s2t")  # never away from the one asked for
        self._map = CharacterMap(self._fold)

    def __call__(self, articles: Articles) -> Articles:
        codes = articles.codes
        is_digit = (codes >= ord("0")) & (codes <= ord("9"))
        between = np.flatnonzero(is_digit[:-2] & is_digit[2:]) + 1
        between = between[np.isin(codes[between], _NUMBER_SEPARATORS)]
        at_edge = np.isin(between, articles.offsets) | np.isin(between + 1, articles.offsets)
        return self._map(articles, spared=between[~at_edge])

    def _is_known(self, text: str) -> bool:
        if self._library:
            return self._unknown_id not in self._library.encode(text, add_special_tokens=False).ids
        if not self._path or self._unknown_id is None:
            return True
        parts = self._path(codes_of(text), np.array([0, len(text)]), placed=False)
        return not any(part.unknown_count for part in parts)

    def _fold(self, character: str) -> str:
        if self._is_known(character):
            return character
        converted = [opencc_converter(name).convert(character) for name in self._conversions]
        return next(filter(self._is_known, look_alikes(character) + converted), character)
