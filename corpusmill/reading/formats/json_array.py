"""Finding the elements of a JSON array as it streams by, so that each is parsed on its own."""

from collections.abc import Iterator

import numpy as np

from corpusmill.arrays import ByteArray, IntArray
from corpusmill.errors import InputError
from corpusmill.kernel import kernel
from corpusmill.reading.chunks import BoundedBuffer
from corpusmill.reading.formats.json_rows import rows_array
from corpusmill.reading.source import Source

_STATE_SIZE = 6
_IN_ARRAY, _IN_VALUE, _IN_STRING, _ESCAPED, _DEPTH, _NEWLINES = range(_STATE_SIZE)

_QUOTE, _BACKSLASH, _COMMA, _NEWLINE, _OPEN_ARRAY, _CLOSE_ARRAY = b'"\\,\n[]'
_OPENERS, _CLOSERS = tuple(b"[{"), tuple(b"]}")
_FILLER = tuple(b" \t\r\n,\xef\xbb\xbf")


def split_values(source: Source) -> Iterator[tuple[int, bytes | None]]:
    """The line and bytes of each element of top-level arrays, and of each value outside one."""
    state = np.zeros(_STATE_SIZE, np.int64)
    value = BoundedBuffer(source.options.max_article_bytes)
    inside, value_line = False, 1
    for chunk in _chunks(source, state):
        start = 0
        for index, line in _edges(np.frombuffer(chunk, np.uint8), state).tolist():
            if inside:
                value.add(chunk[start:index])
                yield value_line, value.take()
            inside, start, value_line = not inside, index, line
        if inside:
            value.add(chunk[start:])
    if state[_IN_ARRAY] or state[_DEPTH]:
        raise InputError(
            f"{source.path}:{value_line}: the file ends inside a JSON array or object. It is cut "
            "short, or a bracket is missing here. Fetch it again, or repair it."
        )
    if inside:
        yield value_line, value.take()


def _chunks(source: Source, state: IntArray) -> Iterator[bytes]:
    """With --rows_field, those of its array alone. The count of lines then skips the rest."""
    if not (path := source.options.rows_field):
        yield from source.chunks()
        return
    for piece in rows_array(source, path):
        if piece.is_first:
            state[_NEWLINES] = piece.line - 1
        yield piece.data


@kernel
def _edges(data: ByteArray, state: IntArray) -> IntArray:
    """The (index, line) at which values start and end, alternately."""
    edges = np.empty((len(data), 2), np.int64)
    count = 0
    for index in range(len(data)):
        byte, edge = data[index], -1
        if state[_IN_STRING]:
            # A string holds no raw newline, so a lost quote spoils only its own element.
            ends = byte == _NEWLINE or (byte == _QUOTE and not state[_ESCAPED])
            state[_IN_STRING] = not ends
            state[_ESCAPED] = byte == _BACKSLASH and not state[_ESCAPED]
        elif not state[_IN_VALUE] and byte in _FILLER:
            pass
        elif not state[_IN_VALUE] and byte == (_CLOSE_ARRAY if state[_IN_ARRAY] else _OPEN_ARRAY):
            state[_IN_ARRAY] ^= 1
        elif state[_IN_VALUE] and not state[_DEPTH] and byte in (_COMMA, _NEWLINE, _CLOSE_ARRAY):
            edge = index  # the end of a number, a string or stray text
            state[_IN_ARRAY] &= byte != _CLOSE_ARRAY
        else:
            if not state[_IN_VALUE]:
                edge = index
            if byte == _QUOTE:
                state[_IN_STRING] = True
            elif byte in _OPENERS:
                state[_DEPTH] += 1
            elif byte in _CLOSERS and state[_DEPTH]:
                state[_DEPTH] -= 1
                edge = -1 if state[_DEPTH] else index + 1
        if edge >= 0:
            edges[count, 0], edges[count, 1] = edge, state[_NEWLINES] + 1
            count += 1
            state[_IN_VALUE] ^= 1
        state[_NEWLINES] += byte == _NEWLINE
    return edges[:count]
