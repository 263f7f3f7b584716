"""--script: converting between simplified and traditional Chinese, only where a text needs it.

OpenCC takes all that it is given to be in the other script. But many characters are right in both,
such as the 里 of 里長 and the 乾 of 乾县. So a change is kept only if the nearest character that
belongs to one script alone belongs to the other one.
"""

import re
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, CodeArray, IntArray, codes_of, text_of
from corpusmill.articles import Articles
from corpusmill.settings import Script

_SHARED, _SIMPLIFIED, _TRADITIONAL, _MOSTLY_SIMPLIFIED = range(4)
_HAN = range(0x3400, 0xA000), range(0x20000, 0x323B0)
# Old forms that the mainland's standard of 2013 keeps, mostly for names.
_KEPT_IN_SIMPLIFIED = (
    "迺桠耑钜昇陞甯飏袷麹仝甦邨氾堃犇龢迳釐脩絜扞喆祕叚勣菉蒐淼椀谿筦澂剳吒穀瞋噘蹚溧勠皙"
)
_OLD_IN_GB2312 = "後菸"  # which simplified text still never uses
_YU, _ZHU, _ZHE = map(ord, "於著着")
# Taiwan writes 著 for 着 too. OpenCC takes these words, for writings and natives, to be such.
_STAYS_ZHU = re.compile(
    "著(?:(?<=[土所原專专卓巨鉅拙遺遗編编譯译].)|(?<=[^討議談爭辯評]論.)"
    "|(?<![^\\W他她並并曾亦也另還还].)[有《])"
)

# How far apart the two sides of a character count as being.
_WIDTHS = np.ones(0x10000, np.int64)
_WIDTHS[codes_of("，、；：,;:（）()「」“”《》")] = 10
_WIDTHS[codes_of("。！？!?\n")] = 100


@cache
def opencc_converter(name: str) -> Any:
    import opencc

    return opencc.OpenCC(name)


def in_script(articles: Articles, script: Script) -> Articles:
    """
    >>> in_script(Articles.from_texts(["皇后后来", "里長說，这里"]), "traditional").texts()
    ['皇后後來', '里長說，這裏']
    """
    if not len(articles.codes):
        return articles
    codes, article_of = articles.codes, np.arange(len(articles)).repeat(articles.lengths)

    def any_in_article(found: BoolArray) -> BoolArray:
        return np.bincount(article_of[found], minlength=len(articles)) > 0

    kinds = _kinds()[codes]
    is_simplified, is_traditional = kinds == _SIMPLIFIED, kinds == _TRADITIONAL
    is_rare_in_traditional = kinds == _MOSTLY_SIMPLIFIED
    if script == "simplified":
        is_own, is_other = is_simplified | is_rare_in_traditional, is_traditional
        is_hint = codes == _ZHU
    else:
        is_own, is_other, is_hint = is_traditional, is_simplified, is_rare_in_traditional
    # A hint of the other script counts unless all else in its article is in the right one.
    has_other = any_in_article(is_other)
    is_needed = has_other | (any_in_article(is_hint) & ~any_in_article(is_own))
    converted = codes.copy()
    converted[is_needed[article_of]] = _converted(articles.where(is_needed), script)
    # 於 is a surname in simplified text, but beside any traditional character it is 于.
    is_other |= (codes == _YU) & has_other[article_of] if script == "simplified" else is_hint
    changed = np.flatnonzero((converted != codes) & ~is_other)
    is_kept = _nearest_is_other(changed, is_own, is_other, codes, article_of)
    is_kept |= is_hint[changed] & ~has_other[article_of[changed]]
    converted[changed[~is_kept]] = codes[changed[~is_kept]]
    return Articles(converted, articles.offsets)


def _nearest_is_other(
    places: IntArray, is_own: BoolArray, is_other: BoolArray, codes: CodeArray, article_of: IntArray
) -> BoolArray:
    """Within each place's article. One in the same clause or sentence counts as much nearer."""
    telling = np.flatnonzero(is_own | is_other)
    if not len(telling):
        return np.zeros(len(places), bool)
    positions = _WIDTHS.take(codes, mode="clip").cumsum()
    after = telling.searchsorted(places)
    neighbours = telling[np.clip([after - 1, after], 0, len(telling) - 1)]
    is_within = article_of[neighbours] == article_of[places]
    # The other script wins a tie.
    distances = 2 * np.abs(positions[neighbours] - positions[places]) - is_other[neighbours]
    nearest = np.where(is_within, distances, sys.maxsize).argmin(axis=0)
    is_kept: BoolArray = (is_other[neighbours] & is_within)[nearest, np.arange(len(places))]
    return is_kept


def _converted(articles: Articles, script: Script) -> CodeArray:
    """All of OpenCC's changes. These dictionaries give a character for a character."""
    convert = opencc_converter("t2s" if script == "simplified" else "s2t").convert
    texts = articles.texts()
    codes = codes_of("".join(_keeping_length(convert, text) for text in texts))
    if script == "simplified" and (is_zhu := articles.codes == _ZHU).any():
        # Only this is taken from Taiwan's dictionary, which would also make 什么 into 什幺.
        taiwanese = (_taiwanese(text) if "著" in text else text for text in texts)
        codes[is_zhu & (codes_of("".join(taiwanese)) == _ZHE)] = _ZHE
    return codes


def _taiwanese(text: str) -> str:
    characters = [*_keeping_length(opencc_converter("tw2s").convert, text)]
    for match in _STAYS_ZHU.finditer(text):
        characters[match.start()] = "著"
    return "".join(characters)


def _keeping_length(convert: Any, text: str) -> str:
    converted: str = convert(text)
    if len(converted) == len(text):
        return converted
    return "".join(convert(each)[:1] or each for each in text)


@cache
def _kinds() -> NDArray[np.uint8]:
    """By code point: which script alone uses it, by OpenCC and each side's character set."""
    han = np.concatenate([np.array(each, np.uint32) for each in _HAN])
    apart = "\n".join(text_of(han))

    def changed_by(name: str) -> BoolArray:
        is_changed: BoolArray = codes_of(opencc_converter(name).convert(apart))[::2] != han
        return is_changed

    kinds = np.zeros(sys.maxunicode + 1, np.uint8)
    for character in text_of(han[changed_by("s2t") & changed_by("s2hk") & changed_by("s2tw")]):
        big5 = character.encode("big5", "ignore")
        if not b"\xa4\x40" <= big5 <= b"\xc6\x7e":  # Big5's common characters
            kinds[ord(character)] = _MOSTLY_SIMPLIFIED if big5 else _SIMPLIFIED
    for character in text_of(han[changed_by("t2s")]):
        is_shared = character.encode("gb2312", "ignore") or character in _KEPT_IN_SIMPLIFIED
        if character in _OLD_IN_GB2312 or not is_shared:
            kinds[ord(character)] = _TRADITIONAL
    return kinds
