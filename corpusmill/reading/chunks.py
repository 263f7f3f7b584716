"""A file's bytes in chunks, decompressed as its name says, and those chunks cut into lines.

A line that is too long is never held whole.
"""

import bz2
import lzma
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, BinaryIO

from isal import igzip, isal_zlib  # inflates twice as fast as zlib

from corpusmill.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 1 << 18

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_QUERY = re.compile(r"(?:(?<=\.html)|(?<=\.htm))\?[^/]*$")
_FIRST_LINE = re.compile(rb"[^\r\n]*+(\r\n?|\n)")
_DAMAGE: Any = OSError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError
_Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor | zstd.ZstdDecompressor


def _zstd_decompressor() -> _Decompressor:
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})  # for `zstd --long=31`


_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "zstd": _zstd_decompressor,
}


def _suffixes(path: str) -> tuple[str, str]:
    """The last two, in lower case. `Path` is too slow for millions of files."""
    if "?" in path:  # wget saves page.html?id=1 under that name
        path = _QUERY.sub("", path)
    start = path.find(".", path.rfind("/") + 2)
    return _last_two(path[start:]) if start > 0 else ("", "")


@lru_cache
def _last_two(suffixes: str) -> tuple[str, str]:
    *_, inner, last = suffixes.lower().split(".")
    return inner and f".{inner}", f".{last}"


def suffix_of(path: str) -> str:
    """The one before any of compression."""
    inner, last = _suffixes(path)
    return inner if last in _COMPRESSIONS else last


def compression_of(path: str) -> str | None:
    return _COMPRESSIONS.get(_suffixes(path)[1])


def range_chunks(
    file: BinaryIO, start: int, end: int, size: Callable[[], int] = lambda: CHUNK_BYTES
) -> Iterator[bytes]:
    r"""The lines that begin at or after `start` and before `end`.

    >>> from io import BytesIO
    >>> b"".join(range_chunks(BytesIO(b"ab\ncd\nef\ngh"), 1, 7))
    b'cd\nef\n'
    """
    piece = b"\n"
    if start:
        file.seek(start - 1)
        while (piece := file.readline(CHUNK_BYTES)) and not piece.endswith(b"\n"):
            if file.tell() >= end:
                return
    while file.tell() < end and (piece := file.read(min(size(), end - file.tell()))):
        yield piece
    while not piece.endswith(b"\n") and (piece := file.readline(CHUNK_BYTES)):
        yield piece


def decompressed_chunks(file: BinaryIO, path: str, compression: str) -> Iterator[bytes]:
    try:
        if not file.read(1):
            raise EOFError
        file.seek(0)
        if compression == "gzip":
            yield from iter(partial(igzip.IGzipFile(fileobj=file).read, CHUNK_BYTES), b"")
        else:
            yield from _members(file, _DECOMPRESSORS[compression])
    except EOFError:
        raise InputError(f"{path}: the {compression} data is cut short. Fetch it again.") from None
    except _DAMAGE as error:
        raise InputError(
            f"{path}: not valid {compression} data ({error}). Fetch it again, or correct its "
            "extension."
        ) from None


def _members(file: BinaryIO, new_decompressor: Callable[[], _Decompressor]) -> Iterator[bytes]:
    """Unlike bz2.open and lzma.open, this does not take a damaged member for the file's end."""
    data = b""
    while data or (data := file.read(CHUNK_BYTES)):
        if not (data := data.lstrip(b"\0")):  # padding between members
            continue
        decompressor = new_decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not data and not (data := file.read(CHUNK_BYTES)):
                raise EOFError
            if chunk := decompressor.decompress(data, CHUNK_BYTES):
                yield chunk
            data = b""
        data = decompressor.unused_data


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
                blocks = [before + memoryview(rest)[:end] if before else rest[:end]]
                del before  # a long line is to be held only by whoever takes it
                yield blocks.pop()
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
