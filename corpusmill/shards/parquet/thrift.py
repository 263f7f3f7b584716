"""Thrift's compact encoding, as far as Parquet's headers and footers need it."""

from typing import Any

Struct = dict[int, Any]  # by field number, in rising order


class Long(int):
    """An i64. A plain int is an i32."""


_TYPES = {int: 5, Long: 6, str: 8, list: 9, dict: 12}


def varint(value: int) -> bytes:
    return bytes([value & 127 | 128]) + varint(value >> 7) if value > 127 else bytes([value])


def to_bytes(value: Any) -> bytes:
    """
    >>> to_bytes({1: -2, 3: ["a"]}).hex(" ")
    '15 03 29 18 01 61 00'
    """
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, str):
        return varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        head = bytes([min(len(value), 15) << 4 | _TYPES[type(value[0])]])
        return (
            head
            + (varint(len(value)) if len(value) >= 15 else b"")
            + b"".join(map(to_bytes, value))
        )
    pieces, before = [], 0
    for number, field in value.items():
        pieces += [bytes([number - before << 4 | _TYPES[type(field)]]), to_bytes(field)]
        before = number
    return b"".join([*pieces, b"\0"])
