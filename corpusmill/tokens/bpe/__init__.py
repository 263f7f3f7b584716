"""The fast path for byte-level BPE. `path.py` has its steps in order."""

from typing import NamedTuple

from corpusmill.arrays import IdArray, IntArray

TEXT = -1  # in place of an id: a piece that is still to be tokenized


class Pieces(NamedTuple):
    """The stretches of a text that BPE merges within."""

    offsets: IntArray
    ids: IdArray  # of the added token that each one is, or TEXT
