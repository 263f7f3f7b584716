"""A page's bytes as UTF-8."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

# Browsers read each of these as its superset, and pages rely on that.
_SUPERSETS = {"gbk": "gb18030", "big5": "big5hkscs", "shift_jis": "cp932", "euc_kr": "cp949"}
_SERVERS_DEFAULT = "cp1252"
_MOST_DAMAGE = 0.01  # of the characters beyond ASCII
_REPLACEMENT = "\ufffd"


def as_utf8(page: bytes, declared: str | None) -> bytes | None:
    """By the first charset that fits, or None. `declared` is the server's.

    >>> as_utf8("<meta charset=gb2312>朱镕基".encode("gb18030"), None).decode()
    '<meta charset=gb2312>朱镕基'
    """
    for charset in _charsets(page, declared):
        text = page.decode(_SUPERSETS.get(charset, charset), "replace")
        if _REPLACEMENT not in text and charset == "utf-8":
            return page.removeprefix(BOM_UTF8)
        text = text.removeprefix("\ufeff").removesuffix(_REPLACEMENT)  # a crawler cuts long pages
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
        if text.count(_REPLACEMENT) <= _MOST_DAMAGE * beyond_ascii:
            return text.encode()
    return None


def _charsets(page: bytes, declared: str | None) -> Iterator[str]:
    yield "utf-8"  # which no other text passes for, whatever it is called
    if (named := map_encoding_to_html5(declared or "", False)) not in (None, _SERVERS_DEFAULT):
        yield named or ""
    for trusts_page in True, False:
        yield detect_encoding(page, from_html_meta=trusts_page) or _SERVERS_DEFAULT
