"""Unicode's NFC. A kernel finds the few stretches that it may change, and the library does those.

The library's tables may be older or newer than Python's, so Python's only raise suspicion.
"""

import sys
import unicodedata
from functools import cache

import numpy as np
import tokenizers
from tokenizers import Regex, models, normalizers, pre_tokenizers

from corpusmill.arrays import CodeArray, IdArray, IntArray, Ragged, offsets_of, ranges
from corpusmill.articles import Articles
from corpusmill.kernel import kernel
from corpusmill.tokens.bpe import TEXT, Pieces
from corpusmill.tokens.unseen import UNSEEN, unseen_codes
from corpusmill.words.splitting import distinct

# A character's kind is its combining class, or else:
_MAY_CHANGE = 256  # by itself, or by joining the one before it

_HANGUL_ENDINGS = range(0x1160, 0x1200)  # which compose by arithmetic, and are in no table
_LAST_COMPOSITE = 0x1FFFF


class Composer:
    def __init__(self) -> None:
        self._kinds = np.full(sys.maxunicode + 1, UNSEEN, np.int32)
        # It gives one token for each normalized character, whose offsets say where it came from.
        self._tracer = tokenizers.Tokenizer(models.WordLevel({"": 0}, unk_token=""))
        self._tracer.normalizer = normalizers.NFC()
        self._tracer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")

    def compose(
        self, codes: CodeArray, pieces: Pieces
    ) -> tuple[CodeArray, Pieces, IntArray | None]:
        """The new text and pieces and, if they changed, each character's place in the old text.

        >>> from corpusmill.arrays import codes_of
        >>> whole = Pieces(np.array([0, 4]), np.array([TEXT], np.int32))
        >>> codes, pieces, origins = Composer().compose(codes_of("ae\\u0301b"), whole)
        >>> "".join(map(chr, codes)), pieces.offsets, origins
        ('aéb', array([0, 3]), array([0, 1, 3]))
        """
        while True:
            starts, ends = _suspect_stretches(codes, *pieces, self._kinds).T
            sizes = ends - starts
            suspects = codes[ranges(starts, sizes)]  # among them, all that are new to the table
            if not len(unseen := unseen_codes(self._kinds, suspects)):
                break
            self._kinds[unseen] = [*map(_kind, map(chr, unseen.tolist()))]
        if not len(starts):
            return codes, pieces, None
        texts, which = distinct(Articles(suspects, offsets_of(sizes)))
        forms = [*map(self._tracer.normalizer.normalize_str, texts)]
        if forms == texts:
            return codes, pieces, None
        traces = self._tracer.encode_batch(texts)
        places = np.array([start for trace in traces for start, _ in trace.offsets], np.int64)
        composed, rows = Articles.from_texts(forms), which.astype(np.int64)
        new = Ragged(composed.codes, composed.offsets).take(rows)
        origins = Ragged(places, composed.offsets).take(rows).values + starts.repeat(new.lengths)

        is_kept = np.ones(len(codes), bool)
        is_kept[ranges(starts, sizes)] = False
        gaps = (starts - offsets_of(sizes)[:-1]).repeat(new.lengths)
        growth = offsets_of(new.lengths - sizes)[ends.searchsorted(pieces.offsets, "right")]
        return (
            np.insert(codes[is_kept], gaps, new.values),
            Pieces(pieces.offsets + growth, pieces.ids),
            np.insert(np.flatnonzero(is_kept), gaps, origins),
        )


def _kind(character: str) -> int:
    is_stable = (
        unicodedata.is_normalized("NFC", character)
        and unicodedata.category(character) != "Cn"
        and ord(character) not in _HANGUL_ENDINGS
        and ord(character) not in _second_halves()
    )
    return unicodedata.combining(character) if is_stable else _MAY_CHANGE


@cache
def _second_halves() -> set[int]:
    """The characters that may compose with one before them."""
    parts = map(str.split, map(unicodedata.decomposition, map(chr, range(_LAST_COMPOSITE))))
    return {int(each[1], 16) for each in parts if len(each) == 2 and each[0][0] != "<"}


@kernel
def _suspect_stretches(
    codes: CodeArray, offsets: IntArray, ids: IdArray, kinds: IdArray
) -> IntArray:
    """Rows of (start, end). Each is a plain character with all the others that follow it."""
    stretches, count = np.empty((len(codes), 2), np.int64), 0
    for piece in range(len(ids)):
        index, end = offsets[piece], offsets[piece + 1]
        while index < end and ids[piece] == TEXT:
            if not kinds[codes[np.uint64(index)]]:
                index += 1
                continue
            start = max(index - 1, offsets[piece])
            while index < end and kinds[codes[index]]:
                index += 1
            # A plain letter with one mark that never composes, as in Hindi and Thai, never changes.
            is_one_mark = index - start == 2 and kinds[codes[start]] == 0
            if not (is_one_mark and 0 < kinds[codes[index - 1]] < _MAY_CHANGE):
                stretches[count] = start, index
                count += 1
    return stretches[:count]
