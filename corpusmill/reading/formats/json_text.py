"""JSON lines or UTF-8 strings straight to code points, where they are plainly right.

A plain line is a strictly valid object with the wanted key once, and there a string that is
not blank. Anything else is left to a real parser, so nothing is rejected here.
"""

import numpy as np

from corpusmill.arrays import ByteArray, CodeArray, IntArray, as_int
from corpusmill.kernel import kernel
from corpusmill.vectors import LANES, copy_lanes, lowest_bit, within

_NOT_PLAIN = -1
_MAX_DEPTH = 32
_MAX_NUMBER_BYTES = 100  # a longer one may not fit a float

_QUOTE, _BACKSLASH, _COMMA, _COLON, _CR, _LF, _SPACE, _TAB = b'"\\,:\r\n \t'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY, _U, _MINUS, _DOT, _ZERO = b"{}[]u-.0"
_WORDS = np.frombuffer(b"true false null ", np.uint8)
_ESCAPED = np.full(256, _NOT_PLAIN, np.int64)
_ESCAPED[[*b'"\\/bfnrt']] = [*b'"\\/\b\f\n\r\t']
_HEX = np.full(256, -0x10000, np.int64)
_HEX[[*b"0123456789abcdefABCDEF"]] = [*range(16), *range(10, 16)]

# The kernels read ahead unchecked. The data ends with a line end, at which each of them stops.


@kernel
def _hex(data: ByteArray, at: int) -> int:
    """The number in a \\uXXXX at this place, or a negative one."""
    if at + 6 >= len(data) or data[at] != _BACKSLASH or data[at + 1] != _U:
        return _NOT_PLAIN
    value = 0
    for place in range(at + 2, at + 6):
        value = value << 4 | _HEX[data[place]]
    return value


@kernel
def _escape(data: ByteArray, at: int) -> tuple[int, int]:
    """The code point that a backslash begins, or a negative number, and its bytes."""
    if data[at + 1] != _U:
        return _ESCAPED[data[at + 1]], 2
    code = _hex(data, at)
    if not 0xD800 <= code < 0xE000:
        return code, 6
    low = _hex(data, at + 6)
    if code < 0xDC00 <= low < 0xE000:
        return 0x10000 + (code - 0xD800 << 10) + low - 0xDC00, 12
    return _NOT_PLAIN, 0


@kernel
def _rare_character(data: ByteArray, at: int) -> tuple[int, int]:
    """The same for UTF-8 of two or four bytes."""
    size, lowest = (2, 0x80) if data[at] < 0xE0 else (4, 0x10000)
    if not (0xC0 <= data[at] < 0xE0 or 0xF0 <= data[at] < 0xF8):
        return _NOT_PLAIN, 0
    code = data[at] & 0x7F >> size
    for place in range(at + 1, at + size):
        if data[place] & 0xC0 != 0x80:
            return _NOT_PLAIN, 0
        code = code << 6 | data[place] & 0x3F
    return code if lowest <= code <= 0x10FFFF else _NOT_PLAIN, size


@kernel
def _string(data: ByteArray, at: int, out: CodeArray, count: int) -> tuple[int, int]:
    """Decode from after a quote into `out[count:]`. Gives the place after it, and the count."""
    while True:
        byte = as_int(data[np.uint64(at)])
        if byte & 0xF0 == 0xE0 and data[at + 1] & 0xC0 == 0x80 and data[at + 2] & 0xC0 == 0x80:
            code, size = (byte & 0xF) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F, 3
            if code < 0x800 or code & 0xF800 == 0xD800:
                return _NOT_PLAIN, 0
        elif _SPACE <= byte < 0x80 and byte != _QUOTE and byte != _BACKSLASH:
            code, size = byte, 1
            if at + LANES <= len(data):
                marks = within(data, at, _QUOTE, _QUOTE) | within(data, at, _BACKSLASH, _BACKSLASH)
                size = lowest_bit(marks | ~within(data, at, _SPACE, 0x7F))
                copy_lanes(data, at, out, count)
                at, count = at + size, count + size
                continue
        elif byte == _QUOTE:
            return at + 1, count
        else:
            code, size = _escape(data, at) if byte == _BACKSLASH else _rare_character(data, at)
            if code < 0:
                return _NOT_PLAIN, 0
        out[np.uint64(count)] = code
        at, count = at + size, count + 1


@kernel
def _skip_spaces(data: ByteArray, at: int) -> int:
    while data[at] == _SPACE or data[at] == _TAB:
        at += 1
    return at


@kernel
def _skip_digits(data: ByteArray, at: int) -> int:
    while _ZERO <= data[at] <= _ZERO + 9:
        at += 1
    return at


@kernel
def _skip_literal(data: ByteArray, at: int) -> int:
    """Past true, false, null, or a number with no exponent."""
    for start in (0, 5, 11):
        size = 0
        while _WORDS[start + size] != _SPACE and data[at + size] == _WORDS[start + size]:
            size += 1
        if _WORDS[start + size] == _SPACE:
            return at + size
    first = at + (data[at] == _MINUS)
    end = first + 1 if data[first] == _ZERO else _skip_digits(data, first)
    if end > first and data[end] == _DOT:
        first, end = end + 1, _skip_digits(data, end + 1)
    return end if first < end < at + _MAX_NUMBER_BYTES else _NOT_PLAIN


@kernel
def _is_name(name: CodeArray, out: CodeArray, start: int, stop: int) -> bool:
    same = stop - start == len(name)
    for index in range(len(name) if same else 0):
        same &= out[start + index] == name[index]
    return same


@kernel
def _line(data: ByteArray, at: int, name: CodeArray, out: CodeArray, count: int) -> tuple[int, int]:
    """Decode an object's text into `out[count:]`. Gives the place after the object, and the count.

    Other strings are decoded too, beyond the count, since that checks them.
    """
    arrays = depth = found = 0  # `arrays` has a bit for each open bracket, the innermost lowest
    while True:  # at a value, or in an object, at its key
        is_text = False
        if depth and not arrays & 1:
            at, stop = _string(data, at + 1, out, count) if data[at] == _QUOTE else (_NOT_PLAIN, 0)
            if at < 0 or data[_skip_spaces(data, at)] != _COLON:
                return _NOT_PLAIN, 0
            is_text = depth == 1 and _is_name(name, out, count, stop)
            at = _skip_spaces(data, _skip_spaces(data, at) + 1)
        found += is_text
        if data[at] == _QUOTE:
            at, stop = _string(data, at + 1, out, count)
            count = stop if is_text else count
        elif data[at] == _OPEN_OBJECT or data[at] == _OPEN_ARRAY:
            arrays, depth = arrays << 1 | (data[at] == _OPEN_ARRAY), depth + 1
            at = _skip_spaces(data, at + 1)
            if depth > _MAX_DEPTH:
                return _NOT_PLAIN, 0
            if data[at] != (_CLOSE_ARRAY if arrays & 1 else _CLOSE_OBJECT):
                continue
        else:
            at = _skip_literal(data, at)
        if at < 0:
            return _NOT_PLAIN, 0
        at = _skip_spaces(data, at)
        while depth and data[at] == (_CLOSE_ARRAY if arrays & 1 else _CLOSE_OBJECT):
            arrays, depth, at = arrays >> 1, depth - 1, _skip_spaces(data, at + 1)
        if not depth or data[at] != _COMMA:
            return (at, count) if found == 1 and not depth else (_NOT_PLAIN, 0)
        at = _skip_spaces(data, at + 1)


@kernel
def _is_blank(out: CodeArray, start: int, stop: int) -> bool:
    """Or may be: the ranges hold all white space, and a little more."""
    for index in range(start, stop):
        code = out[index]
        if not (code <= _SPACE or code in (0x85, 0xA0, 0x1680, 0x3000) or code >> 7 == 0x40):
            return False
    return True


def plain_texts(
    data: ByteArray, name: CodeArray, limit: int, out: CodeArray | None = None
) -> tuple[CodeArray, IntArray, IntArray, IntArray, IntArray]:
    r"""The plain lines' texts, their offsets and their numbers from 0; the other lines that are
    not empty, as rows of (number, start, end, texts before it); and where every line starts.

    The texts go to `out`, if there is one, which must be as long as `data`.

    >>> data = np.frombuffer(b'{"t": "a\\n"}\r\n\n{"t": 1}\n', np.uint8)
    >>> [each.tolist() for each in plain_texts(data, np.array([ord("t")], np.uint32), 99)]
    [[97, 10], [0, 2], [0], [[2, 15, 23, 1]], [0, 14, 15]]
    """
    most, out = _count_controls(data) + 1, np.empty(len(data), np.uint32) if out is None else out
    (offsets, numbers, starts), others = (
        np.empty((3, most), np.int64),
        np.empty((most, 4), np.int64),
    )
    texts, lines, other_count = _find_texts(
        data, name, limit, out, offsets, numbers, others, starts
    )
    codes = out[: offsets[texts]]
    return codes, offsets[: texts + 1], numbers[:texts], others[:other_count], starts[:lines]


@kernel
def _count_controls(data: ByteArray) -> int:
    count = np.int32(0)
    for index in range(len(data)):
        count = np.int32(count + (data[index] <= _CR))
    return as_int(count)


@kernel
def _find_texts(
    data: ByteArray,
    name: CodeArray,
    limit: int,
    out: CodeArray,
    offsets: IntArray,
    numbers: IntArray,
    others: IntArray,
    starts: IntArray,
) -> tuple[int, int, int]:
    """Gives how many texts, lines and other lines there are."""
    offsets[0] = start = lines = texts = other = 0
    while start < len(data):
        starts[lines] = start
        end, count = _line(data, _skip_spaces(data, start), name, out, offsets[texts])
        is_whole = 0 <= end <= start + limit and (data[end] == _LF or data[end] == _CR)
        if is_whole and not _is_blank(out, offsets[texts], count):
            numbers[texts] = lines
            texts += 1
            offsets[texts] = count
        else:
            end = start
            while data[end] != _LF and data[end] != _CR:
                end += 1
            others[other, 0], others[other, 1] = lines, start
            others[other, 2], others[other, 3] = end, texts
            other += end > start
        is_crlf = data[end] == _CR and end + 1 < len(data) and data[end + 1] == _LF
        start, lines = end + 1 + is_crlf, lines + 1
    return texts, lines, other


@kernel
def decode_texts(
    data: ByteArray, bounds: IntArray, limit: int
) -> tuple[CodeArray, IntArray, IntArray]:
    r"""The strings between `bounds`, their offsets, and the numbers of those that are not plain.

    Those may be blank, too long or not UTF-8, and are left empty. A line end follows the last.

    >>> decode_texts(np.frombuffer(b"a \xff\xe5\xa5\xbd\n", np.uint8), np.array([0, 1, 2, 3, 6]), 9)
    (array([   97, 22909], dtype=uint32), array([0, 1, 1, 1, 2]), array([1, 2]))
    """
    out = np.empty(len(data), np.uint32)
    offsets, others = np.zeros(len(bounds), np.int64), np.empty(len(bounds), np.int64)
    other_count = 0
    for row in range(len(bounds) - 1):
        at, end, count, code = bounds[row], bounds[row + 1], offsets[row], 0
        while at < end and code >= 0:
            code, size = as_int(data[at]), 1
            if code & 0xF0 == 0xE0 and data[at + 1] & 0xC0 == 0x80 and data[at + 2] & 0xC0 == 0x80:
                code = (code & 0xF) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
                code, size = _NOT_PLAIN if code < 0x800 or code & 0xF800 == 0xD800 else code, 3
            elif code >= 0x80:
                code, size = _rare_character(data, at)
            out[count] = code
            at, count = at + size, count + 1
        if code < 0 or at > end or end - bounds[row] > limit or _is_blank(out, offsets[row], count):
            others[other_count], count = row, offsets[row]
            other_count += 1
        offsets[row + 1] = count
    return out[: offsets[-1]], offsets, others[:other_count]
