"""Finding e-mail addresses, and China's mobile, identity and bank card numbers.

A number must have the right shape and check digit. What stands just before it settles the rest: a
word for a phone or a card makes it personal, and one for an order or an amount makes it stay.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NARROW |= dict.fromkeys(map(ord, "\u3000\xa0"), ord(" ")) | dict.fromkeys(
    range(0x2010, 0x2016), 45
)
_NARROW_WANTED = re.compile(f"[{''.join(map(chr, _NARROW))}]+")
_EMAIL = re.compile(
    r"(?<![\w.%+-])[\w.%+-]{1,64}(?:@|%40)(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}(?![a-z])",
    re.ASCII | re.IGNORECASE,
)
_NO_DOMAIN = re.compile(r"@\dx\.|\.(png|jpe?g|gif|webp|svg|css|js|service)$", re.IGNORECASE)
_MOBILE = r"1(?:3\d|4[014-9]|5[0-35-9]|6[2567]|7[0-8]|8\d|9[0-35-9])"
_COUNTRY = r"(?:(?:\(\+?(?:00)?86\)|(?:\+|00)?86) ?-? ?)?"
_GAP = r"(?: ?- ?| {1,2})"
_BORN = r"(?:19|20)\d\d[ -]?(?:0[1-9]|1[0-2])[ -]?(?:0[1-9]|[12]\d|3[01])"
_ISSUERS = ("62", "60", "81", "95", "4", "51", "52", "53", "54", "55", "34", "35", "36", "37")
_CONTEXT, _ADDRESS_CONTEXT = 24, 300  # characters
_AFTER_A_CUE = r"(?:号码|號碼|编号|编码|号|號|no\b|number)?[^\d,;.。、\n]{,6}\.? ?$"
_IMPERSONAL = re.compile(
    r"(?:订单|訂單|单号|單號|编号|編號|编码|流水|序列|批号|货号|条码|条形码|交易号|发票|版本|金额|金額|价格|"
    rf"合计|总额|时间戳|isbn|order|invoice|tracking|serial|version|amount|total){_AFTER_A_CUE}",
    re.IGNORECASE,
)
_PERSONAL = re.compile(
    r"(?:电话|電話|手机|手機|联系|聯繫|致电|拨打|热线|微信|身份证|身份證|身分證|证件|卡|账号|帐号|账户|"
    rf"(?<![a-z])(?:tel|phone|mobile|mob|call|contact|wechat|[vw]x|card)){_AFTER_A_CUE}",
    re.IGNORECASE,
)
_PART_OF_MORE = re.compile(
    r"(?:[a-z_¥$€£]|[¥$€£] |\d\.|(?<!\d)\d{1,10}-|://[!-~]*)$", re.IGNORECASE
)
_GOES_ON = re.compile(
    r"[a-z_%]|[.-]\d{1,10}(?!\d)(?![ -]\d)"
    r"| ?(?:元|块|美元|美金|港元|港币|欧元|日元|万|亿|股|吨|人次|字节)",
    re.IGNORECASE,
)
_CUT_OFF = re.compile(r"[ -~０-９Ａ-Ｚａ-ｚ＠．－＿＋\u3000]{1,80}$")


def _has_identity_check(digits: str) -> bool:
    """ISO 7064, MOD 11-2."""
    values = [10 if each in "xX" else int(each) for each in digits]
    return sum(value << place for place, value in enumerate(reversed(values))) % 11 == 1


def _has_card_check(digits: str) -> bool:
    """Luhn's."""
    doubled = (int(each) << place % 2 for place, each in enumerate(reversed(digits)))
    return digits.startswith(_ISSUERS) and sum(n // 10 + n % 10 for n in doubled) % 10 == 0


class _Shape(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    is_valid: Callable[[str], bool]


def _shape(kind: str, pattern: str, is_valid: Callable[[str], bool] = bool) -> _Shape:
    return _Shape(kind, re.compile(rf"(?<!\d)(?:{pattern})(?!\d)", re.ASCII), is_valid)


_SHAPES = [
    _shape("id", rf"[1-8]\d{{5}}[ -]?{_BORN}[ -]?\d{{3}}[\dxX]", _has_identity_check),
    _shape("card", rf"\d{{4}}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{1,3}}", _has_card_check),
    _shape(
        "card",
        rf"\d{{16,19}}|\d{{4}}(?:{_GAP}\d{{4}}){{3}}|\d{{6}} \d{{13}}"
        r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5}",
        _has_card_check,
    ),
    _shape(
        "phone",
        rf"{_COUNTRY}{_MOBILE}(?:{_GAP}?\d{{4}}{_GAP}?\d{{4}}|\.\d{{4}}\.\d{{4}}"
        rf"|\d{_GAP}\d{{3}}{_GAP}?\d{{4}}|\d{_GAP}\d{{4}}{_GAP}\d{{3}})",
    ),
]
KINDS = "email", "phone", "id", "card"


def masked(text: str, counts: Counter[str] | None = None) -> str:
    """Adds what it replaces to `counts`.

    >>> masked("电话１３８ ００１３ ８０００，li@example.com。订单号：13800138000")
    '电话[PHONE]，[EMAIL]。订单号：13800138000'
    """
    narrow = _NARROW_WANTED.sub(lambda wide: wide[0].translate(_NARROW), text)
    pieces, done = [], 0
    for start, end, kind in sorted(_found(narrow), key=lambda each: (each[0], -each[1])):
        if start >= done:
            pieces += [text[done:start], f"[{kind.upper()}]"]
            if counts is not None:
                counts[kind] += 1
        done = max(done, end)
    return "".join(pieces) + text[done:]


def masked_excerpt(text: str, *, is_cut: bool) -> str:
    """An address or a number that was cut in two cannot be recognized, so such an end goes too.

    >>> masked_excerpt("请致电 138 0013", is_cut=True)
    '请致电'
    """
    text = masked(text)
    return _CUT_OFF.sub("", text) if is_cut else text


def _found(text: str) -> Iterator[tuple[int, int, str]]:
    if "@" in text or "%40" in text:
        addresses = (each for each in _EMAIL.finditer(text) if not _NO_DOMAIN.search(each[0]))
        yield from ((*each.span(), "email") for each in addresses)
    for kind, pattern, is_valid in _SHAPES:
        for match in pattern.finditer(text):
            if is_valid(re.sub("[ -]", "", match[0])) and _is_personal(text, *match.span()):
                yield *match.span(), kind


def _is_personal(text: str, start: int, end: int) -> bool:
    before = text[max(start - _CONTEXT, 0) : start]
    personal, impersonal = _PERSONAL.search(before), _IMPERSONAL.search(before)
    if personal and impersonal:  # 订单联系电话, 身份证编号 and 手机订单号
        return personal.start() > impersonal.start() or impersonal[0].startswith(("编", "編"))
    if personal or impersonal:
        return bool(personal)
    word = text[max(start - _ADDRESS_CONTEXT, 0) : start]
    return not (_PART_OF_MORE.search(word) or _GOES_ON.match(text, end))
