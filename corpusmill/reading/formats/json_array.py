"""Finding the elements of a JSON array as it streams by, so that each is parsed on its own.

With --rows_field, the array is inside an object, as in `{"RECORDS": [...]}`. A second kernel
outlines the objects and passes over what is in arrays, so the file is never held whole.
"""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, IntArray
from corpusmill.errors import InputError
from corpusmill.kernel import kernel
from corpusmill.reading.chunks import BoundedBuffer
from corpusmill.reading.fields import listing, same_name
from corpusmill.reading.source import Source

_MAX_DEPTH = 1000
_MAX_KEY_BYTES = 1000
_MAX_ARRAYS_NOTED = 100

_STATE_SIZE = 6  # what `_edges` carries from chunk to chunk
_IN_ARRAY, _IN_VALUE, _IN_STRING, _ESCAPED, _DEPTH, _NEWLINES = range(_STATE_SIZE)
_OUTLINE_STATE_SIZE, _OUTLINE_NEWLINES = 4, 3  # the same for `_outline`

_QUOTE, _BACKSLASH, _COMMA, _NEWLINE, _OPEN_ARRAY, _CLOSE_ARRAY = b'"\\,\n[]'
_OPEN_OBJECT, _CLOSE_OBJECT = b"{}"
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
    for piece in _rows_array(source, path):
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


class _Piece(NamedTuple):
    """Some bytes of an array that is in no other array. No bytes mark a whole object's end."""

    path: str  # the keys that lead to the array, with dots between them
    line: int  # on which the array, or that object, begins
    data: bytes
    is_first: bool = False


def _rows_array(source: Source, path: str) -> Iterator[_Piece]:
    """The array at `path` in each of the file's objects, of which there is usually one."""
    others: dict[str, None] = {}
    is_found = has_objects = False
    for piece in _pieces(source.chunks(), source.path):
        if not piece.data:
            if not is_found:
                raise _no_array(source, piece.line, path, others)
            is_found, has_objects = False, True
        elif same_name(piece.path, path):
            if is_found and piece.is_first:
                raise InputError(
                    f'{source.path}:{piece.line}: a second array named "{path}". Rename one.'
                )
            is_found = True
            yield piece
        elif not piece.path:
            raise InputError(
                f"{source.path}:{piece.line}: an array, not an object. Leave --rows_field out."
            )
        elif len(others) < _MAX_ARRAYS_NOTED:
            others[piece.path] = None
    if not has_objects and source.head.strip(b"\xef\xbb\xbf \t\r\n"):
        raise _no_array(source, 1, path, others)


def _no_array(source: Source, line: int, path: str, others: Iterable[str]) -> InputError:
    return InputError(
        f'{source.path}:{line}: no array "{path}" (found: {listing(others)}). Check --rows_field.'
    )


def rows_field_advice(start: bytes) -> str | None:
    """If a JSON object, or its beginning, seems to be a wrapper of rows.

    >>> rows_field_advice(b'{"tags": ["a"], "data": {"valid": [{}, {}], "train": [{"text": "')
    'If its rows are the array in it, pass --rows_field data.train (or data.valid).'
    """
    sizes: dict[str, int] = {}
    with suppress(InputError):  # it is only a beginning
        for piece in _pieces([start], ""):
            if piece.path and piece.data[1:].lstrip().startswith((b"{", b"[")):
                sizes[piece.path] = len(piece.data)
    if not sizes:
        return None
    likely = sorted(sizes, key=lambda path: (not path.lower().endswith("train"), -sizes[path]))
    first, *others = (shlex.quote(path[:80]) for path in likely[:4])
    choices = f" (or {', '.join(others)})" if others else ""
    return f"If its rows are the array in it, pass --rows_field {first}{choices}."


def _pieces(chunks: Iterable[bytes], name: str) -> Iterator[_Piece]:
    state = np.zeros(_OUTLINE_STATE_SIZE, np.int64)
    keys: list[bytes] = []  # for each open object, its latest string: at a bracket, that is a key
    array: _Piece | None = None  # the open one
    in_string, object_line = False, 1
    for chunk in chunks:
        start = 0
        for index, line in _outline(np.frombuffer(chunk, np.uint8), state).tolist():
            byte = chunk[index]
            if array:
                yield array._replace(data=chunk[start : index + 1])
                array = None
            elif in_string:
                keys[-1:] = [(key + chunk[start:index])[:_MAX_KEY_BYTES] for key in keys[-1:]]
                in_string = False
            elif byte == _QUOTE:
                keys[-1:] = [b""] * len(keys[-1:])
                in_string, start = True, index + 1
            elif byte == _OPEN_ARRAY:
                array, start = _Piece(".".join(map(_key_text, keys)), line, b"", True), index
            elif byte == _OPEN_OBJECT:
                object_line = object_line if keys else line
                keys.append(b"")
                if len(keys) > _MAX_DEPTH:
                    raise InputError(f"{name}:{line}: nested over {_MAX_DEPTH:,} deep. Flatten it.")
            elif keys:
                keys.pop()
                if not keys:
                    yield _Piece("", object_line, b"")
        if array and chunk[start:]:
            yield array._replace(data=chunk[start:])
            array = array._replace(is_first=False)
        elif in_string and keys:
            keys[-1] = (keys[-1] + chunk[start:])[:_MAX_KEY_BYTES]
    if array or keys:
        raise InputError(
            f"{name}:{state[_OUTLINE_NEWLINES] + 1}: the file ends inside a JSON array or object. "
            "It is cut short, or a bracket is missing. Fetch it again, or repair it."
        )


def _key_text(key: bytes) -> str:
    with suppress(ValueError):
        return str(json.loads(b'"%s"' % key)) or '""'  # no path at all is a top-level array
    return key.decode(errors="replace")


@kernel
def _outline(data: ByteArray, state: IntArray) -> IntArray:
    """The (index, line) of the ends of all that is in no array: arrays, objects, strings."""
    marks = np.empty((len(data), 2), np.int64)
    count = 0
    in_string, escaped, depth, newlines = state[0], state[1], state[2], state[3]
    for index in range(len(data)):
        byte, is_mark = data[index], False
        if in_string:
            # A string holds no raw newline, so a lost quote spoils only its own line.
            if byte == _NEWLINE or (byte == _QUOTE and not escaped):
                in_string, is_mark = 0, not depth
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _QUOTE:
            in_string, is_mark = 1, not depth
        elif byte == _OPEN_ARRAY:
            depth, is_mark = depth + 1, not depth
        elif byte == _CLOSE_ARRAY and depth:
            depth, is_mark = depth - 1, depth == 1
        elif byte in (_OPEN_OBJECT, _CLOSE_OBJECT):
            is_mark = not depth
        if is_mark:
            marks[count, 0], marks[count, 1] = index, newlines + 1
            count += 1
        newlines += byte == _NEWLINE
    state[0], state[1], state[2], state[3] = in_string, escaped, depth, newlines
    return marks[:count]
