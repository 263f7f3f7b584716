"""Splitting chunks of bytes into lines, without ever holding one that is too long."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

_FIRST_LINE = re.compile(rb"[^\r\n]*+(\r\n?|\n)")


class BoundedBuffer:
    """Collects pieces up to a limit. Past it, only the fact is kept."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self.size = 0

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size <= self._limit:
            self._pieces.append(piece)
        else:
            self._pieces.clear()

    def overflow(self) -> None:
        self.size += self._limit + 1
        self._pieces.clear()

    def take(self) -> bytes | None:
        """Empty the buffer. The result is None if it overflowed."""
        whole = b"".join(self._pieces) if self.size <= self._limit else None
        self._pieces, self.size = [], 0
        return whole


def whole_lines(chunks: Iterable[bytes], limit: int) -> Iterator[bytes | None]:
    r"""Blocks that end with a line end, and None for each line that was too long to hold.

    >>> [*whole_lines([b"a\r", b"\nb", b"c\rtoo long", b"\n\nd"], limit=4)]
    [b'a\r', b'bc\r', None, b'\n', b'd\n']
    """
    unfinished = BoundedBuffer(limit)
    after_cr = False
    for chunk in filter(None, chunks):
        rest = chunk.removeprefix(b"\n") if after_cr else chunk
        after_cr = chunk.endswith(b"\r")
        end = rest.rfind(b"\n") + 1
        if end := max(end, rest.rfind(b"\r", end) + 1):
            if (before := unfinished.take()) is None:
                yield None
                yield _FIRST_LINE.sub(b"", rest[:end], count=1)
            else:
                yield before + memoryview(rest)[:end] if before else rest[:end]
        unfinished.add(rest[end:])
    if unfinished.size:
        last = unfinished.take()
        yield last and last + b"\n"


def split_lines(chunks: Iterable[bytes], limit: int) -> Iterator[bytes | None]:
    r"""Lines without their ends or byte-order marks, and None for each one over the limit.

    >>> [*split_lines([b"a\r", b"\nb", b"c\rtoo long\n\nd"], limit=4)]
    [b'a', b'bc', None, b'', b'd']
    """
    for block in whole_lines(chunks, limit):
        if block is None:
            yield None
        else:
            for line in block.splitlines():
                yield clean_line(line, limit)


def clean_line(line: bytes, limit: int) -> bytes | None:
    return line.removeprefix(BOM_UTF8) if len(line) <= limit else None
