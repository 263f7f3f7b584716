"""What the names in a page mean: its tags, its attributes, and the words of its classes.

The kernel knows a name by its hash. No word here belongs to one site.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.hash_tables import insert, new_table

# What a tag or a word suggests of an element.
CONTENT, FURNITURE, COMMENTS, FORUM, HEADLINE, HEADING, HIDDEN, UTILITY = (1 << n for n in range(8))
# How an element is laid out and parsed.
BLOCK, CELL, VOID, RAW, UNSEEN, VERBATIM, LINK, IGNORED, FOREIGN, FENCE, ENDS_P, LIST = (
    1 << n for n in range(8, 20)
)
PARAGRAPH, ITEM, ROW, OPTION, TABLE, ARTICLE = (1 << n for n in range(20, 26))
# What an attribute holds.
CLASS, WORDS, STYLE, HIDES, TARGET = range(1, 6)

_TAGS = {
    BLOCK | ENDS_P: "address article aside blockquote center dd details dialog dir div dl dt "
    "fieldset figcaption figure footer h1 h2 h3 h4 h5 h6 header hgroup hr li listing main menu nav "
    "ol p pre section summary table ul",
    BLOCK: "br caption legend tbody tfoot thead tr",
    CELL: "td th",
    VOID: "area base basefont br col embed frame hr img input keygen link meta param source track "
    "wbr",
    RAW: "iframe noembed noframes script style textarea title xmp",
    UNSEEN: "audio canvas datalist rp rt select svg template video annotation",
    VERBATIM: "listing pre",
    LINK: "a",
    IGNORED: "body form head html",  # which pages open and close in the wrong places
    FOREIGN: "math svg",
    FENCE: "caption table td template th",  # an end tag closes nothing outside these
    LIST: "dir dl menu ol ul",
    PARAGRAPH: "p",
    ITEM: "dd dt li",
    ROW: "tr",
    OPTION: "option",
    TABLE: "table",
    CONTENT | ARTICLE: "article",
    FURNITURE: "aside button dialog footer label menu nav noscript",
    HEADLINE: "h1",
    HEADING: "h1 h2 h3 h4 h5 h6",
}
_ATTRIBUTES = {
    CLASS: "class",
    WORDS: "id itemprop role",
    STYLE: "style",
    HIDES: "hidden",
    TARGET: "href",
}
_WORDS = {
    CONTENT: "article articlebody artibody body cont content detail entry markdown message post "
    "prose rich story text txt zhengwen",
    FURNITURE: "ad ads adsbygoogle advert advertisement aside audio avatar banner bio breadcrumb "
    "breadcrumbs btn button buttons byline complementary consent contentinfo cookie cookies "
    "copyright credit crumb crumbs dialog disclaimer dropdown foot footer gdpr login masthead "
    "menu meta modal nav navbar navigation newsletter pager pagination player popular popup promo "
    "qrcode ranking recirc recommend recommendation recommendations recommended related share "
    "sharing sidebar signature signup social sponsor sponsored statement subscribe subscription "
    "tags teaser toc toolbar tooltip trending tuijian xiangguan",
    UTILITY: "text",  # which says nothing before a dash, as in text-center
    COMMENTS: "comment comments commentlist disqus pinglun replies respond",
    FORUM: "answer answers bbs discussion forum forums question thread topic",
}


class Names(NamedTuple):
    """Hash tables, and the meaning at each of their slots."""

    tags: IntArray
    tag_traits: IntArray
    attributes: IntArray
    attribute_kinds: IntArray
    words: IntArray
    word_hints: IntArray


def name_hash(name: str) -> int:
    """As `markup._hashed` makes it, a byte at a time."""
    value = 0
    for byte in name.encode():
        value = value * 131 + (byte | 0x20) & (1 << 55) - 1
    return value


@cache
def names() -> Names:
    return Names(*_table(_TAGS), *_table(_ATTRIBUTES), *_table(_WORDS))


def _table(meanings: Mapping[int, str]) -> tuple[IntArray, IntArray]:
    pairs = [(name_hash(name), bits) for bits, each in meanings.items() for name in each.split()]
    keys, bits = np.array(pairs).T
    table = new_table(len(keys))
    values = np.zeros_like(table)
    np.bitwise_or.at(values, insert(table, keys), bits)
    return table, values
