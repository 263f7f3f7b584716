"""From the stated encoding to UTF-8. A file that is plainly in another is refused, not guessed."""

import codecs
import re
from collections.abc import Iterable, Iterator

from corpusmill.errors import InputError

SAMPLE_BYTES = 1 << 16

_ASCII = bytes(range(128))
_TWO_CJK_IN_UTF8 = re.compile(rb"([\xe3-\xef][\x80-\xbf]{2}){2}")
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")
# Python's codec, and its name for users. The narrowest come first, as GB18030 decodes Big5 too.
_SUGGESTED = {"utf-8": "utf-8", "gb2312": "gbk", "cp950": "big5", "gb18030": "gbk"}

# Undecodable bytes become one byte that is not UTF-8 either, so only their own line is rejected.
_MARK_DAMAGE = "corpusmill.mark_damage"
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", getattr(error, "end", 0)))


def has_byte_newlines(codec: str) -> bool:
    return "\n".encode(codec) == b"\n"


def as_utf8(chunks: Iterable[bytes], path: str, codec: str) -> Iterator[bytes]:
    if has_byte_newlines(codec):
        chunks = (_unless_utf8(chunk, path, codec) for chunk in chunks)
    for text in codecs.iterdecode(chunks, codec, _MARK_DAMAGE):
        yield text.encode(errors="surrogateescape")


def _unless_utf8(chunk: bytes, path: str, codec: str) -> bytes:
    if _is_plainly_utf8(chunk):
        raise InputError(
            f"{path}: this is UTF-8, not {codec}. Drop --encoding, or convert all files to one."
        )
    return chunk


def is_in_encoding(head: bytes, codec: str) -> bool:
    """False if much of a file's beginning does not decode.

    Rejecting line by line is not enough: a few of its lines would decode by chance, as nonsense.
    """
    head = head[:SAMPLE_BYTES]
    if not has_byte_newlines(codec):  # UTF-16 or UTF-32, in which nearly any bytes are characters
        return _text(head, codec, "replace") is not None and not _is_plainly_utf8(head)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    if codec != "utf-8" and _is_plainly_utf8(head):
        return False
    if b"\0" not in head and _text(head, codec) is not None:
        return True
    lines = head.splitlines()
    telling = [line for line in lines if not line.isascii() or b"\0" in line]
    failed = sum(b"\0" in line or _text(line, codec) is None for line in telling)
    if failed <= max(len(telling) / 2, len(lines) / 10):
        return True
    return failed == 1 and not encoding_that_reads(head)  # one line may only be damaged


def is_surely_utf8(head: bytes) -> bool:
    """Whether it decodes, and has too many characters beyond ASCII to do so by chance."""
    text = _text(head, "utf-8")
    return text is not None and len(head) - len(text) >= 48 and "\0" not in text


def first_undecodable_line(head: bytes, codec: str) -> int:
    lines = enumerate(head.splitlines(), 1)
    return next((number for number, line in lines if _text(line, codec) is None), 1)


def encoding_that_reads(data: bytes) -> str | None:
    """For advice alone: a common encoding in which these bytes are text.

    >>> encoding_that_reads("渡船开了".encode("gbk")), encoding_that_reads(b"\\x89PNG\\0\\1")
    ('gbk', None)
    """
    data = data[:SAMPLE_BYTES]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    if b"\0" in data:
        wide = {codec: _text(data, codec) or "" for codec in ("utf-16-le", "utf-16-be")}
        fitting = (
            name for name, text in wide.items() if "\n" in text and not _CONTROL.search(text)
        )
        return next(fitting, None)
    lines = [line for line in data.splitlines() if not line.isascii()]
    for codec, name in _SUGGESTED.items():
        if sum(_text(line, codec) is None for line in lines) <= len(lines) / 20:
            return name
        if codec == "utf-8" and _is_damaged_utf8(data):
            return None
    text = _text(data, "cp1252") or "\0"
    is_latin = 4 * len(data.translate(None, _ASCII)) < len(data) and not _CONTROL.search(text)
    return "cp1252" if is_latin else None


def ends_inside_character(line: bytes, codec: str) -> bool:
    """For a line as `as_utf8` gives it.

    >>> [ends_inside_character(line, "utf-8") for line in (b"a\\xe6\\xb8", b"\\xe6\\xb8a", b"a")]
    [True, False, False]
    """
    if codec != "utf-8":
        return line.endswith(b"\xff") and line.count(b"\xff") == 1
    whole = _text(line, codec)
    return whole is not None and len(whole.encode()) < len(line)


def conversion(found: str, codec: str) -> str:
    """The command that gives a file the encoding of the others."""
    found = "gb18030" if found == "gbk" else found.replace("-16-", "-16")
    return f"iconv -f {found} -t {codec} FILE"


def _is_plainly_utf8(chunk: bytes) -> bool:
    """GB18030 decodes most UTF-8 without an error, while the reverse next to never happens."""
    # The first bytes may finish a character from the chunk before.
    lines = chunk[:SAMPLE_BYTES].lstrip(bytes(range(0x80, 0xC0))).splitlines()
    valid = b"".join(line for line in lines if _text(line, "utf-8")).translate(None, _ASCII)
    beyond_chance = len(valid) >= 24 or _TWO_CJK_IN_UTF8.search(valid)
    return bool(beyond_chance) and len(valid) > len(b"".join(lines).translate(None, _ASCII)) / 2


def _is_damaged_utf8(data: bytes) -> bool:
    valid = data.decode(errors="ignore").encode().translate(None, _ASCII)
    return len(valid) > 0.7 * len(data.translate(None, _ASCII))


def _text(data: bytes, codec: str, errors: str = "strict") -> str | None:
    """None if it does not decode. It may end inside a character, as a sample can."""
    try:
        return codecs.getincrementaldecoder(codec)(errors).decode(data)
    except UnicodeError:
        return None
