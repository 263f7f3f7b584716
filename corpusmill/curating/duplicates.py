"""Finding the articles that copy an earlier one, in a folder of files and in flat memory.

The signatures are stored in blocks. Three rounds follow, whose tasks run on any worker:

    match     each partition of the keys, into pairs of an article and its likeliest original
    ask       each block sends its articles' bins to the blocks of their likeliest originals
    confirm   each block compares those with its own, and sends back the copies that it found

What is found depends on the articles and their order alone, and not on blocks or partitions.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from corpusmill import storage
from corpusmill.arrays import IntArray, distinct
from corpusmill.curating.candidates import (
    BUCKETS,
    INDEX_BITS,
    INDEX_MASK,
    PARTITION_ROWS,
    ROW_BYTES,
    keys_of,
    likeliest_pairs,
    rows_by_bucket,
)
from corpusmill.curating.signatures import BINS, ORIGIN, DedupPolicy, Signatures
from corpusmill.rounds import Round
from corpusmill.spill import Spill, reading_back
from corpusmill.storage import Location

BLOCK_ARTICLES = 1 << INDEX_BITS

_PAIRS_AT_ONCE = 1 << 15
_KEYS, _PAIRS, _QUESTIONS, _COPIES = "keys", "pairs", "asked", "copies"
_PICKED = -1  # in place of a dataset's number, for a block of articles from many
_PLACES = "picked.places"  # of each such article: its dataset, unit, file and line


class Block(NamedTuple):
    """Consecutive articles of one work unit. Sorted blocks are in the order of the articles."""

    dataset: int  # the earlier datasets are numbered first, and then this one
    unit: int
    first: int  # the number of its first article in the unit
    articles: int
    path: str  # of the file that has its signatures
    offset: int
    checksum: int  # of those
    text_checksum: int = 0  # of the articles, if they are this dataset's

    @property
    def name(self) -> str:
        return f"{self.dataset}.{self.unit:05}.{self.first}"


class Signed(NamedTuple):
    """A block that has yet to be stored."""

    unit: int
    first: int
    signatures: Signatures
    text_checksum: int


class Findings(NamedTuple):
    """The copies in one block, in order."""

    block: Block
    indexes: IntArray
    originals: IntArray  # of each: its dataset, unit, file and line
    signatures: Signatures  # of the whole block, which saves computing them again


@dataclass(frozen=True)
class Search:
    folder: Location
    policy: DedupPolicy
    own: int  # this dataset's number, which is how many earlier ones there are

    def add(self, signed: Signed, *, is_picked: bool = False) -> Block:
        """Store a block of this dataset's signatures, or of those that `add_picked` was given."""
        unit, first, signatures, text_checksum = signed
        dataset, stem = (_PICKED, "picked") if is_picked else (self.own, f"{unit:05}")
        self._save(path := self.folder / "signatures" / f"{stem}.{first}", signatures.data)
        stored = str(path), 0, crc32(signatures.data), text_checksum
        return self.enter(Block(dataset, unit, first, len(signatures), *stored), signatures)

    def add_picked(self, signatures: Signatures, units: IntArray) -> list[Block]:
        """Store articles picked from the first earlier datasets, each with its dataset and unit."""
        places, numbered = np.c_[units, signatures[:, ORIGIN]].astype("<i8"), signatures.copy()
        numbered[:, ORIGIN] = np.arange(len(places))[:, None]
        self._save(self.folder / _PLACES, places.tobytes())
        return [
            self.add(Signed(0, first, numbered[first : first + BLOCK_ARTICLES], 0), is_picked=True)
            for first in range(0, len(numbered), BLOCK_ARTICLES)
        ]

    def enter(self, block: Block, signatures: Signatures) -> Block:
        """Have a block that is stored, here or in an earlier dataset, take part."""
        counts, rows = rows_by_bucket(signatures)
        self._spill(_KEYS).write(block.name, counts * ROW_BYTES, [rows.data])
        return block

    @property
    def rounds(self) -> list[Round]:
        """They begin from the list of blocks, and `finish` takes their results."""
        return [
            Round("Match", self.partitions, self.match),
            Round("Ask", self.blocks_to_ask, self.ask),
            Round("Confirm", self.blocks_to_confirm, self.confirm),
        ]

    def partitions(self, blocks: Iterable[Block]) -> list[tuple[int, int]]:
        blocks = sorted(blocks)
        self._spill(_KEYS).seal([block.name for block in blocks])
        self._save(self.folder / "blocks.json", json.dumps(blocks).encode())
        keys_each = keys_of(np.empty((0, self.policy.columns), np.uint32)).shape[1]
        rows = keys_each * sum(block.articles for block in blocks)
        count = min(rows // PARTITION_ROWS + 1, BUCKETS)
        return [*pairwise(BUCKETS * part // count for part in range(count + 1))]

    def match(self, partition: tuple[int, int]) -> list[str]:
        blocks = self._blocks()
        first_own = sum(block.dataset < self.own for block in blocks) << INDEX_BITS
        rows = self._spill(_KEYS).read(*partition)
        found = likeliest_pairs(rows, self.policy.allowed_differences)
        own = (pairs[pairs[:, 0] >= first_own] for pairs in found)
        parts = ((pairs[:, 0] >> INDEX_BITS, pairs) for pairs in own)
        return self._spill(_PAIRS).write_rows(partition[0], parts, len(blocks))

    def blocks_to_ask(self, matched: Sequence[str]) -> list[int]:
        self._spill(_PAIRS).seal(sorted(matched))
        own = [n for n, block in enumerate(self._blocks()) if block.dataset == self.own]
        return own if matched else []

    def ask(self, number: int) -> list[str]:
        if not (found := [*self._spill(_PAIRS).read_rows(number, 2)]):
            return []
        later, earlier = np.concatenate(found).T
        # Most of an article's keys lead to the same original.
        unique = distinct(earlier << INDEX_BITS | later & INDEX_MASK)
        blocks = self._blocks()
        signatures = self.signatures(blocks[number])

        def questions() -> Iterator[tuple[IntArray, IntArray]]:
            for pairs in np.array_split(unique, len(unique) // _PAIRS_AT_ONCE + 1):
                index, other = pairs & INDEX_MASK, pairs >> INDEX_BITS
                bins = np.array(signatures[index, BINS], order="C").view(np.int64)
                yield (
                    other >> INDEX_BITS,
                    np.c_[number << INDEX_BITS | index, other, bins],
                )

        return self._spill(_QUESTIONS).write_rows(number, questions(), len(blocks))

    def blocks_to_confirm(self, asked: Sequence[str]) -> range:
        self._spill(_QUESTIONS).seal(sorted(asked))
        return range(len(self._blocks()) if asked else 0)

    def confirm(self, number: int) -> list[str]:
        blocks = self._blocks()
        columns = 2 + len(range(self.policy.columns)[BINS]) // 2

        def copies() -> Iterator[tuple[IntArray, IntArray]]:
            signatures = None
            for rows in self._spill(_QUESTIONS).read_rows(number, columns):
                signatures = self.signatures(blocks[number]) if signatures is None else signatures
                own, theirs = (
                    signatures[rows[:, 1] & INDEX_MASK],
                    rows[:, 2:].view(np.uint32),
                )
                is_copy = self.policy.confirms(own[:, BINS], theirs)
                found = np.c_[rows[is_copy, :2], own[is_copy, ORIGIN]]
                yield found[:, 0] >> INDEX_BITS, found

        return self._spill(_COPIES).write_rows(number, copies(), len(blocks))

    def finish(self, confirmed: Sequence[str]) -> None:
        self._spill(_COPIES).seal(sorted(confirmed))

    def tidy_up(self) -> None:
        """Free the space of all that the findings do not need."""
        with storage.explaining_writes(self.folder):
            for name in _KEYS, _PAIRS, _QUESTIONS:
                storage.delete_folder(self.folder / name)

    def findings(self, unit: int) -> Iterator[Findings]:
        """For each block of the unit. Of a copy's confirmed originals, the earliest is named."""
        blocks = self._blocks()
        sources = np.array([(block.dataset, block.unit) for block in blocks], np.int64)
        for number, block in enumerate(blocks):
            if (block.dataset, block.unit) == (self.own, unit):
                parts = self._spill(_COPIES).read_rows(number, 4)
                rows = np.concatenate([np.empty((0, 4), np.int64), *parts])
                rows = rows[rows[:, 1].argsort()]
                places, firsts = np.unique(rows[:, 0], return_index=True)
                originals = np.c_[sources[rows[firsts, 1] >> INDEX_BITS], rows[firsts, 2:]]
                if (is_picked := originals[:, 0] == _PICKED).any():
                    with reading_back(path := self.folder / _PLACES):
                        picked = np.frombuffer(storage.read_bytes(path), "<i8").reshape(-1, 4)
                    originals[is_picked] = picked[originals[is_picked, 2]]
                yield Findings(block, places & INDEX_MASK, originals, self.signatures(block))

    def _save(self, path: Location, data: bytes | memoryview) -> None:
        with storage.explaining_writes(self.folder):
            storage.make_folder(path.parent)
            storage.write_pieces_atomically(path, [data])

    def _spill(self, name: str) -> Spill:
        return Spill(self.folder / name)

    def _blocks(self) -> list[Block]:
        with reading_back(path := self.folder / "blocks.json"):
            return [Block(*each) for each in json.loads(storage.read_bytes(path))]

    def signatures(self, block: Block) -> Signatures:
        # NumPy asks for huge pages, which makes this faster than reading into bytes.
        signatures = np.empty((block.articles, self.policy.columns), np.uint32)
        with reading_back(path := storage.location(block.path)), storage.open_file(path) as file:
            file.seek(block.offset)
            file.readinto(signatures.data)
            if crc32(signatures.data) != block.checksum:
                raise ValueError
        return signatures
