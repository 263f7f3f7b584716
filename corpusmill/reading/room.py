"""Gathering a batch's code points without copying them, which would cost more than decoding."""

import numpy as np

from corpusmill.arrays import CodeArray
from corpusmill.reading.chunks import CHUNK_BYTES


class Room:
    """A reader may decode into the `free` space. If that text is added next, it stays where it is.

    >>> room = Room(100)
    >>> text = room.free(2)
    >>> text[:] = 7
    >>> room.add(text), room.add(np.array([8], np.uint32)), room.take()
    (None, None, array([7, 7, 8], dtype=uint32))
    """

    def __init__(self, usual_size: int) -> None:
        self.chunk_bytes = max(usual_size // 2, CHUNK_BYTES)  # to decode at once
        self._usual_size = usual_size + 2 * self.chunk_bytes  # what is not used is never touched
        self._codes, self._size = np.empty(0, np.uint32), 0

    def free(self, size: int) -> CodeArray:
        if self._size + size > len(self._codes):
            held = self._codes[: self._size]
            self._codes = np.empty(
                self._size + max(size + self.chunk_bytes, self._usual_size), np.uint32
            )
            self._codes[: self._size] = held
        return self._codes[self._size : self._size + size]

    def add(self, codes: CodeArray) -> None:
        self.free(len(codes))[:] = codes  # NumPy does nothing if they are the same memory
        self._size += len(codes)

    def take(self) -> CodeArray:
        """All that was added. The next batch gets new space."""
        taken = self._codes[: self._size]
        self._codes, self._size = np.empty(0, np.uint32), 0
        return taken
