"""Finding the characters that a table has no entry for yet."""

import numpy as np

from corpusmill.arrays import CodeArray, IdArray
from corpusmill.kernel import kernel

UNSEEN = -6  # below every entry that has a meaning


def unseen_codes(table: IdArray, codes: CodeArray) -> CodeArray:
    """
    >>> unseen_codes(np.array([0, UNSEEN, UNSEEN], np.int32), np.array([2, 0, 2], np.uint32))
    array([2], dtype=uint32)
    """
    return np.unique(_unseen(table, codes))


@kernel
def _unseen(table: IdArray, codes: CodeArray) -> CodeArray:
    found, count = np.empty_like(codes), 0
    is_found = np.zeros(len(table), np.bool_)
    for code in codes:
        if table[code] == UNSEEN and not is_found[code]:
            found[count], count, is_found[code] = code, count + 1, True
    return found[:count]
