"""The token stream, in records of any length, from which the loaders cut windows."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from corpusmill.arrays import Ragged
from corpusmill.batch import Batch
from corpusmill.records.features import TOKEN_IDS, Table
from corpusmill.records.tracing import Trail
from corpusmill.rows import Rows
from corpusmill.settings import TokenKind
from corpusmill.tokens.vocabulary import IdEncoder, Vocabulary
from corpusmill.words.splitting import split_tokens

RECORD_TOKENS = 4096  # at most


class TokenCounter:
    """Counts a batch's tokens: those of a vocabulary, or those of one that is yet to be counted."""

    def __init__(self, tokens: Vocabulary | TokenKind) -> None:
        self._tokens = tokens if isinstance(tokens, str) else IdEncoder(tokens)

    def __call__(self, batch: Batch[Rows]) -> Counter[int]:
        lines = batch.data.parts
        if isinstance(self._tokens, IdEncoder):
            return Counter({batch.unit: len(self._tokens.encode(batch, lines)[1].values)})
        return Counter({batch.unit: len(split_tokens(lines, self._tokens)[0])})


def add_counts(total: Counter[int], part: Counter[int]) -> Counter[int]:
    total.update(part)  # + would drop a unit that has no token
    return total


def tokens_before(by_unit: Counter[int]) -> list[int]:
    return [0, *accumulate(by_unit[unit] for unit in range(len(by_unit)))]


class StreamRecords:
    """`tokens_before` has, for each unit, the tokens of all earlier ones. `limit` needs it."""

    def __init__(
        self, vocabulary: Vocabulary, limit: int | None, tokens_before: Sequence[int] | None
    ) -> None:
        self._files, self._encoder = vocabulary.files, IdEncoder(vocabulary)
        self._limit, self._tokens_before = limit or sys.maxsize, tokens_before

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        if batch.first:
            before = self._tokens_before[batch.unit] if self._tokens_before else 0
            self._room = self._limit - before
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
        yield batch.holding(
            Table({TOKEN_IDS: records}, self._files, trail.take(records.lengths)), counts
        )


class NoRecords:
    """For `corpusmill vocab`. The lines still go to the writer, which accounts for them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._nothing, self._settings = Table({}, vocabulary.files), vocabulary.settings

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        yield batch.holding(self._nothing).noting(**self._settings)
