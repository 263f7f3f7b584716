"""Cutting text into characters, jieba's words or white-space words, and finding the distinct."""

import numpy as np

from corpusmill.arrays import IdArray, IntArray, offsets_of
from corpusmill.articles import Articles, is_space
from corpusmill.settings import TokenKind


def split_tokens(lines: Articles, kind: TokenKind) -> tuple[Articles, IntArray]:
    r"""Each token as an article, and each line's offset among them. All white space is a space.

    >>> line = Articles.from_texts(["a\tbc\n"])
    >>> [split_tokens(line, kind)[0].texts() for kind in ("char", "jieba", "whitespace")]
    [['a', ' ', 'b', 'c', ' '], ['a', ' ', 'bc', ' '], ['a', 'bc']]
    """
    spaces = is_space(lines.codes)
    codes = np.where(spaces, np.uint32(ord(" ")), lines.codes)
    offsets = lines.offsets
    if kind == "char":
        return Articles(codes, np.arange(len(codes) + 1)), offsets
    if kind == "jieba":
        from corpusmill.words.segmenter import Segmenter

        is_start = Segmenter().word_starts(Articles(codes, offsets))
    else:
        follows_gap = np.append(True, spaces)
        follows_gap[offsets] = True
        codes, is_start = codes[~spaces], follows_gap[:-1][~spaces]
        offsets = offsets_of(~spaces)[offsets]
    starts = np.flatnonzero(np.append(is_start, True))
    return Articles(codes, starts), np.searchsorted(starts, offsets)


def distinct(tokens: Articles) -> tuple[list[str], IdArray]:
    """The tokens in order of first appearance, and each token's index among them.

    >>> distinct(Articles.from_texts(["b", "ab", "b"]))
    (['b', 'ab'], array([0, 1, 0], dtype=int32))
    """
    import pyarrow  # which most jobs never need

    byte_offsets = tokens.offsets * tokens.codes.itemsize
    buffers = [None, pyarrow.py_buffer(byte_offsets), pyarrow.py_buffer(tokens.codes)]
    array = pyarrow.Array.from_buffers(pyarrow.large_binary(), len(tokens), buffers)
    found = array.dictionary_encode()
    texts = [each.decode("utf-32-le") for each in found.dictionary.to_pylist()]
    # Its own `to_numpy` would import pandas.
    return texts, np.frombuffer(found.indices.buffers()[1], np.int32, len(tokens))
