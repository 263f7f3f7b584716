"""The token stream, in records of any length, from which the loaders cut windows."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from corpusmill.arrays import Ragged
from corpusmill.batch import Batch
from corpusmill.records.features import TOKEN_IDS, Table
from corpusmill.records.packers import Trail
from corpusmill.rows import Rows
from corpusmill.settings import TokenKind
from corpusmill.steps.step import Prepass, Scratch, Step
from corpusmill.steps.vocabulary import VocabularyStep
from corpusmill.tokens.vocabulary import IdEncoder, Vocabulary
from corpusmill.words.splitting import split_tokens

RECORD_TOKENS = 4096  # at most


@dataclass(frozen=True)
class FindRoom(Step):
    """With a `limit` on the tokens, its value is how many are left of that for each unit."""

    limit: int | None
    vocabulary: VocabularyStep
    kind: TokenKind

    def prepass(self, scratch: Scratch) -> Prepass | None:
        # A vocabulary that is being counted is not there yet, and its kind of token will do.
        needs = () if self.vocabulary.is_counted else (self.vocabulary,)
        count = _CountLength(self.kind, needs=needs)
        return Prepass(count, self._room, add=_add_counts, is_exact=True) if self.limit else None

    def _room(self, by_unit: Counter[int]) -> list[int]:
        return [*accumulate((-by_unit[n] for n in range(len(by_unit))), initial=self.limit or 0)]

    def for_sample(self) -> Step:
        return replace(self, limit=None)

    def unknown_from_sample(self, *, is_whole: bool) -> str | None:
        unknown = "where --max_tokens would cut. The figures are for all the text."
        return unknown if self.limit else None


@dataclass(frozen=True)
class _CountLength(Step):
    kind: TokenKind

    def prepare(self, _: None, vocabulary: Vocabulary | None = None) -> IdEncoder | None:
        return IdEncoder(vocabulary) if vocabulary else None

    def outputs(self, batch: Batch[Rows], encoder: IdEncoder | None) -> Iterator[Counter[int]]:
        lines = batch.data.parts
        if encoder:
            yield Counter({batch.unit: len(encoder.encode(batch, lines)[1].values)})
        else:
            yield Counter({batch.unit: len(split_tokens(lines, self.kind)[0])})


def _add_counts(total: Counter[int], part: Counter[int]) -> Counter[int]:
    total.update(part)  # + would drop a unit that has no token
    return total


class StreamRecords:
    def __init__(self, vocabulary: Vocabulary, rooms: Sequence[int] | None) -> None:
        self._files, self._encoder, self._rooms = vocabulary.files, IdEncoder(vocabulary), rooms

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        if batch.first:
            self._room = self._rooms[batch.unit] if self._rooms else sys.maxsize
        batch, lines = self._encoder.encode(batch, batch.data.parts)
        ids = lines.values[: max(self._room, 0)]
        self._room -= len(ids)
        records = Ragged(ids, np.append(np.arange(0, len(ids), RECORD_TOKENS), len(ids)))
        counts = {
            "records_per_pass": len(records),
            "tokens_truncated": len(lines.values) - len(ids),
        }
        trail = Trail()
        trail.extend(lines.lengths, batch.data.origins.places)
        table = Table({TOKEN_IDS: records}, self._files, trail.take(records.lengths))
        yield batch.holding(table, counts)


class NoRecords:
    """For `corpusmill vocab`. The lines still go to the writer, which accounts for them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._nothing, self._settings = Table({}, vocabulary.files), vocabulary.settings

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        yield batch.holding(self._nothing).noting(**self._settings)
