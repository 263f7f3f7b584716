"""The bytes that a byte-level BPE's tokens, and the characters of a text, stand for."""

import sys
from collections.abc import Mapping

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IntArray, codes_of, offsets_of


def byte_tokens() -> str:
    """The character that stands for each byte: itself if it prints, or else one from U+0100 on.

    >>> byte_tokens()[ord(" ")], byte_tokens()[ord("a")]
    ('Ġ', 'a')
    """
    spare = iter(range(0x100, 0x200))
    prints = (chr(byte).isprintable() and byte != ord(" ") for byte in range(256))
    return "".join(chr(byte if itself else next(spare)) for byte, itself in enumerate(prints))


def token_bytes(ids: Mapping[str, int]) -> tuple[ByteArray, IntArray]:
    """By id, with offsets. A special token that is not spelled in bytes has none."""
    tokens, alphabet = [""] * (max(ids.values()) + 1), frozenset(byte_tokens())
    for token, token_id in ids.items():
        if alphabet.issuperset(token):
            tokens[token_id] = token
    values = np.zeros(ord(max(alphabet)) + 1, np.uint8)
    values[codes_of(byte_tokens())] = np.arange(256)
    return values[codes_of("".join(tokens))], offsets_of([*map(len, tokens)])


def utf8_by_code() -> CodeArray:
    """Each code point's UTF-8 bytes, as one number.

    >>> [f"{number:x}" for number in utf8_by_code()[codes_of("aé的😀")]]
    ['61', 'c3a9', 'e79a84', 'f09f9880']
    """
    table = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    codes = table[0x80:]
    codes[:] = codes & 0x3F | codes << 2 & 0x3F00 | codes << 4 & 0x3F0000 | codes << 6 & 0x7000000
    table[0x80:0x800] |= 0xC080
    table[0x800:0x10000] |= 0xE08080
    table[0x10000:] |= 0xF0808080
    return table
