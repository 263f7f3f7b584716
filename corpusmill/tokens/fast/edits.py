"""Replacing stretches of a text, and keeping track of where each character came from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corpusmill.arrays import CodeArray, IdArray, IntArray, codes_of, offsets_of
from corpusmill.kernel import kernel
from corpusmill.tokens.fast.pieces import Pieces

NO_ORIGINS = np.empty(0, np.int32)


class Forms(NamedTuple):
    """Texts to put in, end to end."""

    codes: CodeArray
    offsets: IntArray
    places: IdArray  # for each character: which of those that are replaced it comes from


def replaced(text: Pieces, starts: IntArray, ends: IntArray, content: str) -> Pieces:
    """With the same content for each stretch. As in the library, it comes from a stretch's end.

    >>> text = Pieces.of(codes_of("a  b"), np.array([0, 4]), np.arange(4, dtype=np.int32))
    >>> new = replaced(text, np.array([0, 1]), np.array([0, 3]), "_")
    >>> "".join(map(chr, new.codes)), new.origins
    ('_a_b', array([0, 0, 2, 3], dtype=int32))
    """
    last = np.full(len(content), len(text), np.int32)
    form = Forms(codes_of(content), offsets_of([len(content)]), last)
    return edited(text, starts, ends, form, np.zeros_like(starts))


def edited(text: Pieces, starts: IntArray, ends: IntArray, forms: Forms, which: IntArray) -> Pieces:
    """The stretches are in order, and each is inside a piece. `which` has the form of each."""
    if not len(starts):
        return text
    growth = offsets_of(forms.offsets[which + 1] - forms.offsets[which] - (ends - starts))
    codes = np.empty(len(text) + growth[-1], np.uint32)
    old, new = NO_ORIGINS, NO_ORIGINS
    if text.origins is not None:
        old, new = text.origins, np.empty(len(codes), np.int32)
    _edit(text.codes, old, starts, ends, *forms, which, codes, new)
    offsets = text.offsets + growth[starts.searchsorted(text.offsets)]
    return replace(text, codes=codes, offsets=offsets, origins=None if old is NO_ORIGINS else new)


@kernel
def _edit(
    codes: CodeArray,
    origins: IdArray,
    starts: IntArray,
    ends: IntArray,
    forms: CodeArray,
    form_offsets: IntArray,
    places: IdArray,
    which: IntArray,
    new_codes: CodeArray,
    new_origins: IdArray,
) -> None:
    done = size = 0
    for edit in range(len(starts) + 1):
        start = starts[edit] if edit < len(starts) else len(codes)
        for step in range(start - done):
            new_codes[np.uint64(size + step)] = codes[np.uint64(done + step)]
        for step in range(start - done if len(origins) else 0):
            new_origins[np.uint64(size + step)] = origins[np.uint64(done + step)]
        size += start - done
        if edit == len(starts):
            break
        done = ends[edit]
        for index in range(form_offsets[which[edit]], form_offsets[which[edit] + 1]):
            new_codes[size] = forms[index]
            if len(origins):
                new_origins[size] = origins[max(min(start + places[index], done - 1), start)]
            size += 1
