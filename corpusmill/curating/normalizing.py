"""--normalize: one spelling for what only looks different. It never changes what a text says."""

import html
import html.entities
import re
import unicodedata

from corpusmill.articles import Articles
from corpusmill.curating.character_map import CharacterMap

_CHINESE_PUNCTUATION = "！（），．：；？［］｛｝～…"  # which NFKC would make ASCII
# Only with its semicolon, or the `&copy=1` of a URL would go too.
_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
_WIDE = "[０-９Ａ-Ｚａ-ｚ／＿－＝＆＃％＠]"  # what numbers and addresses are made of, at full width
# Between those, Chinese punctuation is only the full-width form of a point, a colon or the like.
_PART_OF_A_WIDE_WORD = re.compile(
    f"[．：？，](?:(?<!，)(?:(?<={_WIDE}.)(?={_WIDE}|[0-9A-Za-z/])|(?<=[0-9A-Za-z].)(?={_WIDE}))"
    "|(?<=[０-９]，)(?<![０-９]{4}.)(?=[０-９]{3}(?![０-９])))"
)

_NEVER_SPELLS = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2065-\u2069\ufeff]")
# Arabic to Sinhala, Tibetan, Myanmar, Khmer and Mongolian, where a joiner chooses a letter's form.
_JOINING = "[\u0600-\u0dff\u0f00-\u109f\u1780-\u180d\u180f-\u18af]"
_EMOJI = "[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]"
_SPELLS_NOTHING_HERE = re.compile(
    "[\u180e\u200c\u200d\u2061-\u2064]"
    f"(?<!{_JOINING}.)(?!{_JOINING})"
    f"(?!(?<={_EMOJI}\u200d){_EMOJI})"
    "(?!(?<=\\d[\u2061-\u2064])\\d)"  # MathML's invisible times, comma and plus
)


def carries_meaning(character: str) -> bool:
    """Whether its NFKC would change a number or a formula, as 10⁸ to 108 or ①2020 to 12020.

    >>> [each for each in "⁸₁½①⒈㎡ⁿℝ８Ａﬁ™㎏Ⅳ" if carries_meaning(each)]
    ['⁸', '₁', '½', '①', '⒈', '㎡', 'ⁿ', 'ℝ']
    """
    plain, category = unicodedata.normalize("NFKC", character), unicodedata.category(character)
    if plain == character or category == "Nd":
        return False
    if category == "No" or any(map(str.isdigit, plain)):
        return True
    tag = unicodedata.decomposition(character).partition(" ")[0]
    is_math_letter = tag == "<font>" and category in ("Lu", "Ll")
    return is_math_letter or (tag in ("<super>", "<sub>") and len(plain) == 1)


def _compatible(character: str) -> str:
    if _NEVER_SPELLS.match(character):
        return ""
    is_spared = character in _CHINESE_PUNCTUATION or carries_meaning(character)
    return character if is_spared else unicodedata.normalize("NFKC", character)


def _unescaped(entity: re.Match[str]) -> str:
    if entity[1][0] == "#":
        return html.unescape(entity[0])
    return html.entities.html5.get(entity[1], entity[0])


def _narrow(mark: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", mark[0])


class Normalizer:
    r"""
    >>> Normalizer()(Articles.from_texts(["Ａ&amp;Ｂ，e\u200b\u0301！２³"])).texts()
    ['A&B，é！2³']
    >>> Normalizer()(Articles.from_texts(["１４：３０，涨３．５％，共１，２００人：好．"])).texts()
    ['14:30，涨3.5%，共1,200人：好．']
    """

    def __init__(self) -> None:
        self._compatible = CharacterMap(_compatible)

    def __call__(self, articles: Articles) -> Articles:
        unescaped = (_ENTITY.sub(_unescaped, text) for text in articles.texts())
        articles = Articles.from_texts([_PART_OF_A_WIDE_WORD.sub(_narrow, t) for t in unescaped])
        # NFKC of each character, then NFC of the whole, is NFKC of the whole.
        texts = (_SPELLS_NOTHING_HERE.sub("", text) for text in self._compatible(articles).texts())
        return Articles.from_texts([unicodedata.normalize("NFC", text) for text in texts])
