"""How tokens stand for bytes."""

from collections.abc import Mapping, Sequence

import numpy as np

from corpusmill.arrays import ByteArray, IdArray, IntArray, codes_of, lengths_of, offsets_of


def byte_tokens() -> str:
    """The character that stands for each byte: itself if it prints, or else one from U+0100 on.

    >>> byte_tokens()[ord(" ")], byte_tokens()[ord("a")]
    ('Ġ', 'a')
    """
    spare = iter(range(0x100, 0x200))
    prints = (chr(byte).isprintable() and byte != ord(" ") for byte in range(256))
    return "".join(chr(byte if itself else next(spare)) for byte, itself in enumerate(prints))


def token_bytes(tokens: Sequence[str]) -> tuple[ByteArray, IntArray]:
    """Those of a byte-level BPE, with offsets. A special token that is not so spelled has none."""
    alphabet = frozenset(byte_tokens())
    tokens = [token if alphabet.issuperset(token) else "" for token in tokens]
    values = np.zeros(ord(max(alphabet)) + 1, np.uint8)
    values[codes_of(byte_tokens())] = np.arange(256)
    return values[codes_of("".join(tokens))], offsets_of(lengths_of(tokens))


def fallback_token(byte: int) -> str:
    """With such tokens, SentencePiece spells a character that it lacks."""
    return f"<0x{byte:02X}>"


def fallback_ids(ids: Mapping[str, int]) -> IdArray:
    """By byte. It is empty for an empty vocabulary."""
    return np.array([ids.get(fallback_token(byte), 0) for byte in range(256) if ids], np.int32)
