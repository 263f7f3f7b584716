"""Normalizing text, converting its script, and folding it into a vocabulary."""

import html
import html.entities
import re
import unicodedata
from functools import cache
from typing import Any, get_args

from corpusmill.curating.character_map import CharacterMap
from corpusmill.settings import Script
from corpusmill.text.articles import Articles
from corpusmill.tokens.tokenizer import Tokenizer

_CHINESE_PUNCTUATION = "！（），．：；？［］｛｝～…"  # which NFKC would make ASCII
_ZERO_WIDTH = re.compile("[\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Only with its semicolon, or the `&copy=1` of a URL would go too.
_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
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


def _compatible(character: str) -> str:
    if _ZERO_WIDTH.match(character):
        return ""
    is_spared = character in _CHINESE_PUNCTUATION
    return character if is_spared else unicodedata.normalize("NFKC", character)


def _unescaped(entity: re.Match[str]) -> str:
    return (
        html.unescape(entity[0])
        if entity[1][0] == "#"
        else html.entities.html5.get(entity[1], entity[0])
    )


class Normalizer:
    r"""
    >>> Normalizer()(Articles.from_texts(["Ａ&amp;Ｂ，e\u200b\u0301！"])).texts()
    ['A&B，é！']
    """

    def __init__(self) -> None:
        self._compatible = CharacterMap(_compatible)

    def __call__(self, articles: Articles) -> Articles:
        articles = Articles.from_texts([_ENTITY.sub(_unescaped, text) for text in articles.texts()])
        # NFKC of each character, then NFC of the whole, is NFKC of the whole.
        texts = self._compatible(articles).texts()
        return Articles.from_texts([unicodedata.normalize("NFC", text) for text in texts])


@cache
def _converter(script: Script) -> Any:
    import opencc

    return opencc.OpenCC("t2s" if script == "simplified" else "s2t")


def in_script(articles: Articles, script: Script) -> Articles:
    """
    >>> in_script(Articles.from_texts(["皇后后来"]), "traditional").texts()
    ['皇后後來']
    """
    return Articles.from_texts([*map(_converter(script).convert, articles.texts())])


def look_alikes(character: str) -> list[str]:
    """What might stand for it, the likest first."""
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", character))
    forms = _PLAINER.get(character, character), unicodedata.normalize("NFKC", character), unaccented
    return [form for form in forms if form.strip()]


def folding_map(tokenizer: Tokenizer, script: Script | None) -> CharacterMap:
    """Replaces each character that would be [UNK] by the first plainer form that would not."""
    library, unknown_id = tokenizer.library(), tokenizer.id_of("unk")

    def is_known(text: str) -> bool:
        return unknown_id not in library.encode(text, add_special_tokens=False).ids

    def fold(character: str) -> str:
        if is_known(character):
            return character
        scripts = () if script else get_args(Script)  # never away from one that was asked for
        forms = look_alikes(character) + [_converter(each).convert(character) for each in scripts]
        return next(filter(is_known, forms), character)

    return CharacterMap(fold)
