"""From the stated encoding to UTF-8. A file that is plainly in another is refused, not guessed."""

import codecs
import re
from collections.abc import Iterable, Iterator

from corpusmill.errors import InputError

_SAMPLE_BYTES = 1 << 16
_ASCII = bytes(range(128))
_TWO_CJK_IN_UTF8 = re.compile(rb"([\xe3-\xef][\x80-\xbf]{2}){2}")

# Undecodable bytes become one byte that is not UTF-8 either, so only their own line is rejected.
_MARK_DAMAGE = "corpusmill.mark_damage"
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", getattr(error, "end", 0)))


def has_byte_newlines(codec: str) -> bool:
    return "\n".encode(codec) == b"\n"


def encoding_advice(codec: str) -> str:
    example = "gbk" if codec == "utf-8" else "utf-8"
    return f"Pass the file's encoding, as in --encoding {example}."


def as_utf8(chunks: Iterable[bytes], path: str, codec: str) -> Iterable[bytes]:
    return chunks if codec == "utf-8" else _transcoded(chunks, path, codec)


def _transcoded(chunks: Iterable[bytes], path: str, codec: str) -> Iterator[bytes]:
    if has_byte_newlines(codec):
        chunks = (_unless_utf8(chunk, path, codec) for chunk in chunks)
    try:
        for text in codecs.iterdecode(chunks, codec, _MARK_DAMAGE):
            yield text.encode(errors="surrogateescape")
    except UnicodeError as error:  # UTF-16 without a byte-order mark
        raise InputError(f"{path}: not {codec} ({error}). {encoding_advice(codec)}") from None


def refuse_undecodable(head: bytes, path: str, codec: str) -> None:
    """Refuse a file if much of its head, given as UTF-8, did not decode.

    Rejecting line by line is not enough: a few of its lines would decode by chance, as nonsense.
    """
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: this file is UTF-16. Pass --encoding utf-16.")
    if b"\0" not in head and _is_utf8(head[:_SAMPLE_BYTES]):
        return
    lines = head[:_SAMPLE_BYTES].splitlines()
    telling = [(n, line) for n, line in enumerate(lines, 1) if not line.isascii() or b"\0" in line]
    failed = [number for number, line in telling if b"\0" in line or not _is_utf8(line)]
    if len(failed) > max(1, len(telling) / 2, len(lines) / 10):
        raise InputError(f"{path}:{failed[0]}: not {codec} text. {encoding_advice(codec)}")


def _unless_utf8(chunk: bytes, path: str, codec: str) -> bytes:
    """GB18030 decodes most UTF-8 without an error, while the reverse next to never happens."""
    # The first bytes may finish a character from the chunk before.
    lines = chunk[:_SAMPLE_BYTES].lstrip(bytes(range(0x80, 0xC0))).splitlines()
    valid = b"".join(line for line in lines if _is_utf8(line)).translate(None, _ASCII)
    beyond_chance = len(valid) >= 24 or _TWO_CJK_IN_UTF8.search(valid)
    if beyond_chance and len(valid) > len(b"".join(lines).translate(None, _ASCII)) / 2:
        raise InputError(
            f"{path}: this is UTF-8, not {codec}. Drop --encoding, or convert all files to one."
        )
    return chunk


def _is_utf8(line: bytes) -> bool:
    try:
        codecs.utf_8_decode(line, "strict", False)  # the sample may end inside a character
    except UnicodeDecodeError:
        return False
    return True
