"""A page's elements and runs of text, as flat arrays.

One pass over the bytes follows the rules by which browsers close elements that a page leaves open.
Unlike a full parser it never moves or copies an element, so time and memory are linear in any page.
"""

from typing import NamedTuple

import numpy as np

from corpusmill.arrays import ByteArray, IntArray, as_int
from corpusmill.hash_tables import slot_of
from corpusmill.kernel import kernel
from corpusmill.pages.names import (
    BLOCK,
    CELL,
    CLASS,
    CONTENT,
    ENDS_P,
    FENCE,
    FOREIGN,
    FURNITURE,
    HEADING,
    HIDDEN,
    HIDES,
    IGNORED,
    ITEM,
    LINK,
    LIST,
    OPTION,
    PARAGRAPH,
    RAW,
    ROW,
    STYLE,
    TABLE,
    TARGET,
    UNSEEN,
    UTILITY,
    VERBATIM,
    VOID,
    WORDS,
    names,
)
from corpusmill.vectors import LANES, lowest_bit, within

MAX_DEPTH = 1000
SAME_LINE, NEW_CELL, NEW_LINE = range(3)

_PARENT, _END, _TRAITS, _LOOK, _NAME, _INHERITED = range(6)  # of an element
_LT, _GT, _SLASH, _BANG, _QUERY, _DASH, _EQUALS, _SPACE, _AMPERSAND, _SEMICOLON = b"<>/!?-= &;"
_QUOTES, _STOPS = tuple(b"\"'"), tuple(b".,?!;:")
_A, _Z, _CAPITAL_A, _CAPITAL_Z = b"azAZ"
_NO_DISPLAY = tuple(b"display:none")
_TELLING_CLASSES = 3  # later ones are mostly states and categories, such as tag-social
_WIDE = 0xE3  # the first byte of Chinese characters and all after them
_WIDE_STOPS = 0xE38082, 0xE38081, 0xEFBC8C, 0xEFBC81, 0xEFBC9F, 0xEFBC9B  # 。、，！？；
_NO_BREAK_SPACE = tuple(b"&nbsp;")


class TooDeepError(Exception):
    pass


class Elements(NamedTuple):
    """In the page's order, so that each one's descendants follow it. The first is the page."""

    parents: IntArray
    ends: IntArray  # the first that is not inside it
    traits: IntArray  # the bits of `names`
    looks: IntArray  # equal for elements with one tag and one class


class Runs(NamedTuple):
    """The stretches of text between tags, with their entities still spelled out."""

    elements: IntArray
    starts: IntArray
    ends: IntArray
    breaks: IntArray  # what comes before it, such as NEW_LINE
    traits: IntArray  # LINK and VERBATIM, if it is inside such an element
    sizes: IntArray  # in letters. A Chinese character counts as 2, and white space as none.
    stops: IntArray  # commas and full stops


def parse(page: bytes) -> tuple[Elements, Runs]:
    """
    >>> elements, runs = parse(b"<ul><li>a<li><b>b</b></ul><script>1<2</script>c")
    >>> elements.parents, runs.elements, runs.starts
    (array([0, 0, 1, 1, 3]), array([2, 4, 0]), array([ 8, 16, 46]))
    """
    data = np.zeros(len(page) + 2 * LANES, np.uint8)
    data[: len(page)] = np.frombuffer(page, np.uint8)
    most = page.count(b"<") + 2
    elements, runs = np.empty((most, 6), np.int64), np.empty((most, 7), np.int64)
    stack = np.empty(MAX_DEPTH + 1, np.int64)
    element_count, run_count = _parse(*names(), data, len(page), stack, elements, runs)
    if not element_count:
        raise TooDeepError
    return Elements(*elements[:element_count, :4].T.copy()), Runs(*runs[:run_count].T.copy())


@kernel
def _find(data: ByteArray, at: int, end: int, byte: int) -> int:
    while at < end:
        found = within(data, at, byte, byte)
        if found:
            return min(at + lowest_bit(found), end)
        at += LANES
    return end


@kernel
def _hashed(value: int, byte: int) -> int:
    return value * 131 + (as_int(byte) | 0x20) & (1 << 55) - 1


@kernel
def _is_letter(byte: int) -> bool:
    return _A <= byte | 0x20 <= _Z


@kernel
def _name_at(data: ByteArray, at: int, end: int) -> tuple[int, int]:
    """The hash of a tag's or an attribute's name, and where that ends."""
    name = 0
    while at < end and data[at] > _SPACE and data[at] not in (_GT, _SLASH, _EQUALS):
        name, at = _hashed(name, data[at]), at + 1
    return name, at


@kernel
def _after_spaces(data: ByteArray, at: int, end: int) -> int:
    while at < end and data[at] <= _SPACE:
        at += 1
    return at


@kernel
def _words_in(
    words: IntArray, hints: IntArray, data: ByteArray, start: int, end: int
) -> tuple[int, int]:
    """What the words of names such as `post-metaData` suggest, and a hash of their letters.

    Of several names, the first that speaks of content or furniture decides which it is.
    """
    found = own = word = letters = classes = 0
    for at in range(start, end + 1):
        byte = as_int(data[at]) if at < end else _SPACE
        is_hump = _CAPITAL_A <= byte <= _CAPITAL_Z and _A <= data[at - 1] <= _Z
        if word and (is_hump or not _is_letter(byte)):
            hint, word = hints[slot_of(words, word)], 0
            own |= 0 if hint & UTILITY and byte == _DASH else hint
        if _is_letter(byte):
            word, letters = _hashed(word, byte), _hashed(letters, byte)
        elif byte <= _SPACE < data[at - 1]:
            found |= own & ~FURNITURE if found & CONTENT else own
            own, classes = 0, classes + 1
            if classes == _TELLING_CLASSES:
                break
    return found, letters


@kernel
def _hides(data: ByteArray, start: int, end: int) -> bool:
    matched = 0
    for at in range(start, end):
        if data[at] > _SPACE:
            matched = matched + 1 if data[at] | 0x20 == _NO_DISPLAY[matched] else 0
            if matched == len(_NO_DISPLAY):
                return True
    return False


@kernel
def _attributes(
    attributes: IntArray,
    kinds: IntArray,
    words: IntArray,
    hints: IntArray,
    data: ByteArray,
    at: int,
    end: int,
) -> tuple[int, int, int, bool]:
    """Where the tag ends, what its attributes suggest, its class, and whether it has a target."""
    found, look, has_target = 0, 0, False
    while at < end and data[at] != _GT:
        name, stop = _name_at(data, at, end)
        if stop == at:
            at += 1
            continue
        at = start = stop = _after_spaces(data, stop, end)
        if at < end and data[at] == _EQUALS:
            at = start = _after_spaces(data, at + 1, end)
            if data[at] in _QUOTES:
                start, stop = at + 1, _find(data, at + 1, end, data[at])
                at = stop + 1
            else:
                while at < end and data[at] > _SPACE and data[at] != _GT:
                    at += 1
                stop = at
        kind = kinds[slot_of(attributes, name)]
        if kind in (CLASS, WORDS):
            suggested, letters = _words_in(words, hints, data, start, stop)
            found, look = found | suggested, letters if kind == CLASS else look
        elif kind == HIDES or (kind == STYLE and _hides(data, start, stop)):
            found |= HIDDEN
        has_target |= kind == TARGET
    return min(at + 1, end), found, look, has_target


@kernel
def _raw_end(data: ByteArray, at: int, end: int, name: int) -> int:
    """Where the end tag of a script or the like begins."""
    while True:
        at = _find(data, at, end, _LT)
        if at == end or (
            data[at + 1] == _SLASH and _name_at(data, at + 2, min(end, at + 12))[0] == name
        ):
            return at
        at += 1


@kernel
def _comment_end(data: ByteArray, start: int, end: int) -> int:
    at = _find(data, start, end, _GT)
    if data[start + 1] == _BANG and data[start + 2] == data[start + 3] == _DASH:
        while at < end:
            last = at - 1 - (data[at - 1] == _BANG)
            if data[last] == data[last - 1] == _DASH:
                break
            at = _find(data, at + 1, end, _GT)
    return min(at + 1, end)


@kernel
def _measured(data: ByteArray, at: int, end: int) -> tuple[int, int]:
    """A run's size and stops."""
    size = stops = 0
    while at < end:
        byte = as_int(data[at])
        if byte >= _WIDE:
            code = byte << 16 | as_int(data[at + 1]) << 8 | as_int(data[at + 2])
            size, stops, at = size + 2 * (code != 0xE38080), stops + (code in _WIDE_STOPS), at + 2
        elif byte == _AMPERSAND:
            stop = _find(data, at, min(at + 9, end), _SEMICOLON)
            is_entity = data[stop] == _SEMICOLON
            size += not (is_entity and data[at + 1] == _NO_BREAK_SPACE[1] and stop == at + 5)
            at = stop if is_entity else at
        elif byte > _SPACE and byte >> 6 != 2:
            size += 1
            stops += byte in _STOPS and (data[at + 1] <= _SPACE or at + 1 == end)
        at += 1
    return size, stops


@kernel
def _open_one(
    elements: IntArray, stack: IntArray, depth: int, name: int, wanted: int, barrier: int
) -> int:
    """The depth of the nearest open element with that name or a `wanted` trait, or 0."""
    for level in range(depth, 0, -1):
        traits = elements[stack[level], _TRAITS]
        if traits & wanted or elements[stack[level], _NAME] == name:
            return level
        if traits & barrier:
            break
    return 0


@kernel
def _closed_by_start(elements: IntArray, stack: IntArray, depth: int, traits: int) -> int:
    """The depth of the element that a new one ends, as a list's item ends the one before, or 0."""
    level = 0
    if traits & (CELL | ROW):
        level = _open_one(elements, stack, depth, -1, traits & (CELL | ROW), TABLE)
        return level or _open_one(elements, stack, depth, -1, CELL, TABLE)
    if traits & ITEM:
        level = _open_one(elements, stack, depth, -1, ITEM, FENCE | LIST)
    elif traits & (LINK | OPTION | HEADING):
        wanted = traits & (LINK | OPTION | HEADING)
        level = _open_one(elements, stack, depth, -1, wanted, BLOCK | CELL)
    if not level and traits & ENDS_P:
        level = _open_one(elements, stack, depth, -1, PARAGRAPH, BLOCK | CELL)
    return level


@kernel
def _closed_by_end(elements: IntArray, stack: IntArray, depth: int, name: int, traits: int) -> int:
    barrier = BLOCK | CELL
    if traits & (CELL | ROW | TABLE):
        barrier = TABLE
    elif traits & (BLOCK | UNSEEN | FOREIGN) or not traits & LINK:
        barrier = FENCE | (LIST if traits & ITEM else 0) | (0 if traits else BLOCK)
    return _open_one(elements, stack, depth, name, traits & HEADING, barrier)


@kernel
def _break_of(traits: int) -> int:
    return NEW_LINE if traits & BLOCK else NEW_CELL if traits & CELL else SAME_LINE


@kernel
def _parse(
    tags: IntArray,
    tag_traits: IntArray,
    attributes: IntArray,
    kinds: IntArray,
    words: IntArray,
    hints: IntArray,
    data: ByteArray,
    end: int,
    stack: IntArray,
    elements: IntArray,
    runs: IntArray,
) -> tuple[int, int]:
    """Gives the numbers of elements and of runs, or none if the page nests too deep."""
    elements[0, :] = stack[0] = 0
    count, run_count, depth, pending, link = 1, 0, 0, NEW_LINE, 0
    start = at = 0
    while start < end:
        at = _find(data, at, end, _LT)
        following = data[at + 1]
        if at < end and not (_is_letter(following) or following in (_SLASH, _BANG, _QUERY)):
            at += 1
            continue
        inherited = elements[stack[depth], _INHERITED]
        if start < at and not inherited & UNSEEN:
            size, stops = _measured(data, start, at)
            if size or pending == SAME_LINE or inherited & VERBATIM:
                kind = inherited & VERBATIM | (LINK if link else 0)
                for column, value in enumerate(
                    (stack[depth], start, at, pending, kind, size, stops)
                ):
                    runs[run_count, column] = value
                run_count, pending = run_count + 1, SAME_LINE
        is_end = following == _SLASH
        if at == end or not _is_letter(data[at + 1 + is_end]):
            start = at = _comment_end(data, at, end)
            continue

        name, at = _name_at(data, at + 1 + is_end, end)
        traits = tag_traits[slot_of(tags, name)]
        at, suggested, look, has_target = _attributes(
            attributes, kinds, words, hints, data, at, end
        )
        if is_end:
            level = _closed_by_end(elements, stack, depth, name, traits)
        else:
            level = _closed_by_start(elements, stack, depth, traits)
        if not inherited & UNSEEN and (level or not is_end or traits & (PARAGRAPH | VOID)):
            pending = max(pending, _break_of(traits))
        while level and depth >= level:
            elements[stack[depth], _END] = count
            if not elements[stack[depth], _INHERITED] & UNSEEN:
                pending = max(pending, _break_of(elements[stack[depth], _TRAITS]))
            link, depth = 0 if link == stack[depth] else link, depth - 1
        link = 0 if traits & LINK else link

        is_empty = (inherited | traits) & FOREIGN and data[at - 2] == _SLASH
        if traits & RAW and not (is_end or is_empty):
            at = _raw_end(data, at, end, name)
        elif not (is_end or is_empty or traits & (VOID | IGNORED)):
            if depth == MAX_DEPTH:
                return 0, 0
            passed_on = elements[stack[depth], _INHERITED] | traits & (UNSEEN | VERBATIM | FOREIGN)
            own = stack[depth], 0, traits | suggested, look and name ^ look, name, passed_on
            for column, value in enumerate(own):
                elements[count, column] = value
            link = count if traits & LINK and has_target else link
            stack[depth + 1], depth, count = count, depth + 1, count + 1
        start = at
    for level in range(depth + 1):
        elements[stack[level], _END] = count
    return count, run_count
