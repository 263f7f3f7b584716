"""--exclude: dropping the articles that share a long run of characters with an evaluation set."""

import hashlib
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from corpusmill.arrays import (
    BoolArray,
    ByteArray,
    CodeArray,
    IdArray,
    IntArray,
    distinct,
    offsets_of,
)
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.character_map import CharacterMap
from corpusmill.curating.dropping import dropping
from corpusmill.errors import InputError, warn
from corpusmill.kernel import kernel
from corpusmill.reading.evaluation_sets import evaluation_rows
from corpusmill.reading.input_file import short_names

# Letters and digits. A question of 50 characters has about 44 in Chinese, and 39 in English.
RUN = 30
MAX_CHARACTERS = 50_000_000  # of all the files together; each worker's index has 14 bytes for one
REASON = "excluded"

_BASE = 0x2545F4914F6CDD1D
_BASE_TO_RUN = int(np.uint64(pow(_BASE, RUN, 1 << 64)).view(np.int64))


@dataclass(frozen=True)
class EvaluationSet:
    name: str
    texts: int  # its rows
    too_short: int  # those in which no string has RUN letters and digits
    passages: list[str]  # the strings that do, as `letters_and_digits` leaves them


def letters_and_digits(character: str) -> str:
    """
    >>> "".join(map(letters_and_digits, "Ｗhat is ２+2，小明?"))
    'whatis22小明'
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", character).casefold()))


def read_evaluation_sets(
    names: Sequence[str], rewrite: Callable[[Articles], Articles] | None = None
) -> list[EvaluationSet]:
    """Also with what `rewrite` makes of the texts, since the articles will have been rewritten."""
    files: dict[str, list[Sequence[str]]] = {}
    characters = 0
    for path, rows in evaluation_rows(names):
        files[path] = []
        for row in rows:
            files[path].append(row)
            if (characters := characters + sum(map(len, row))) > MAX_CHARACTERS:
                raise InputError(
                    f"{path}: with this file, --exclude has over {MAX_CHARACTERS:,} characters. "
                    "Pass only the test sets, and not their training sets."
                )
    loosen = CharacterMap(letters_and_digits)
    sets = []
    for name, rows_of_file in zip(short_names([*files]), files.values(), strict=True):
        strings = Articles.from_texts([*chain.from_iterable(rows_of_file)])
        forms = [loosen(strings), *([loosen(rewrite(strings))] if rewrite else [])]
        passages = {text for each in forms for text in each.where(each.lengths >= RUN).texts()}
        usable = offsets_of(forms[0].lengths >= RUN)[offsets_of([*map(len, rows_of_file)])]
        too_short = int(np.count_nonzero(np.diff(usable) == 0))
        sets.append(EvaluationSet(name, len(rows_of_file), too_short, sorted(passages)))
    if not any(each.passages for each in sets):
        warn(f"--exclude will drop nothing: none of its texts has {RUN} letters and digits.")
    return sets


def sets_to_text(sets: Sequence[EvaluationSet]) -> str:
    return json.dumps([*map(vars, sets)], ensure_ascii=False)


def sets_from_text(text: str) -> Sequence[EvaluationSet]:
    return [EvaluationSet(**each) for each in json.loads(text)]


class Excluder:
    def __init__(self, sets: Sequence[EvaluationSet]) -> None:
        self._names, self._loosen = [each.name for each in sets], CharacterMap(letters_and_digits)
        passages = (Articles.from_texts(each.passages) for each in sets)
        by_file = [distinct(_run_hashes(each.codes, each.offsets)[0]) for each in passages]
        files = np.arange(len(sets), dtype=np.int32).repeat([*map(len, by_file)])
        order = (hashes := np.concatenate(by_file)).argsort(kind="stable")
        self._index = hashes[order], files[order]
        self._bitmap = _bitmap(hashes)  # which rules out most other hashes in one look
        self._facts = {
            each.name: {"texts": each.texts, "too_short": each.too_short, "sha256": _digest(each)}
            for each in sets
        }

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        loose, files_of = self._loosen(batch.data), defaultdict(list)
        hashes, bounds = _run_hashes(loose.codes, loose.offsets)
        suspects = np.flatnonzero(_are_in_bitmap(hashes, self._bitmap))
        articles = bounds.searchsorted(suspects, "right") - 1
        hits = _hits(hashes[suspects], articles, len(self._names), *self._index)
        for article, file in sorted(hits):
            files_of[article].append(self._names[file])
        unwanted = np.zeros(len(loose), bool)
        unwanted[[*files_of]] = True
        by = Counter(chain.from_iterable(files_of.values()))
        details = [{"evaluation_sets": names} for names in files_of.values()]
        return dropping(batch.noting(exclude=self._facts), unwanted, REASON, by=by, details=details)


def _digest(each: EvaluationSet) -> str:
    return hashlib.sha256("\n".join(each.passages).encode()).hexdigest()


@kernel
def _run_hashes(codes: CodeArray, offsets: IntArray) -> tuple[IntArray, IntArray]:
    """The hash of each run of each text, and the offsets of each text's."""
    hashes, bounds = np.empty(len(codes), np.int64), np.zeros(len(offsets), np.int64)
    count = 0
    for text in range(len(offsets) - 1):
        start, rolling = offsets[text], 0
        for index in range(start, offsets[text + 1]):
            leaving = codes[index - RUN] * _BASE_TO_RUN if index - RUN >= start else 0
            rolling = (rolling + codes[index] - leaving) * _BASE
            hashes[count] = rolling
            count += index + 1 - start >= RUN
        bounds[text + 1] = count
    return hashes[:count], bounds


@kernel
def _bits(rolling: int, size: int) -> tuple[int, int]:
    """A byte of the bitmap, and three bits in it."""
    bits = 1 << (rolling >> 33 & 7) | 1 << (rolling >> 30 & 7) | 1 << (rolling >> 27 & 7)
    return rolling >> 36 & size - 1, bits


@kernel
def _bitmap(hashes: IntArray) -> ByteArray:
    size = 1
    while size < 2 * len(hashes):
        size *= 2
    bitmap = np.zeros(size, np.uint8)
    for rolling in hashes:
        byte, bits = _bits(rolling, size)
        bitmap[byte] |= bits
    return bitmap


@kernel
def _are_in_bitmap(hashes: IntArray, bitmap: ByteArray) -> BoolArray:
    """With no branch, so that the processor can wait for many cache misses at once."""
    found = np.empty(len(hashes), np.bool_)
    for index in range(len(hashes)):
        byte, bits = _bits(hashes[index], len(bitmap))
        found[index] = bitmap[byte] & bits == bits
    return found


@kernel
def _hits(
    suspects: IntArray, articles: IntArray, file_count: int, hashes: IntArray, files: IdArray
) -> list[tuple[int, int]]:
    """Each pair of an article and a file that have a run in common."""
    hits, last_hit = [], np.full(file_count, -1)
    for index in range(len(suspects)):
        place = int(np.searchsorted(hashes, suspects[index]))
        while place < len(hashes) and hashes[place] == suspects[index]:
            if last_hit[files[place]] != articles[index]:
                last_hit[files[place]] = articles[index]
                hits.append((int(articles[index]), int(files[place])))
            place += 1
    return hits
