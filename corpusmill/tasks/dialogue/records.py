"""Dialogues as records: their rounds end to end, each `[CLS] utterance [SEP] utterance [SEP]`."""

from collections.abc import Iterator, Sequence
from itertools import starmap

import numpy as np

from corpusmill.arrays import IntArray, Ragged, offsets_of, ranges
from corpusmill.batch import Batch
from corpusmill.histograms import ROUNDS, SOURCES, by_value
from corpusmill.reading.input_file import short_names
from corpusmill.records.features import TOKEN_TYPE_IDS, Table
from corpusmill.records.packing import one_place_each
from corpusmill.rows import Rows
from corpusmill.steps.read import unit_of
from corpusmill.tasks.dialogue import INPUT_IDS, POSITION_IDS, ROUND_LENGTHS, SOURCE
from corpusmill.tokens.special import SpecialIds
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.tokens.vocabulary import IdEncoder


def lay_out_rounds(
    utterances: Ragged, sizes: IntArray, length: int, special: SpecialIds
) -> tuple[Ragged, int]:
    """Each round's ids, and how many are text. `sizes` are the rounds' numbers of utterances.

    A round over `length` keeps its latest whole utterances, or else the end of its last one.

    >>> special = SpecialIds(pad=0, unk=None, cls=1, sep=2, mask=None)
    >>> utterances = Ragged(np.arange(10, 18), np.array([0, 1, 2, 3, 8]))
    >>> lay_out_rounds(utterances, np.array([3, 1]), 5, special)[0].padded(5, 0)
    array([[ 1, 11,  2, 12,  2],
           [ 1, 15, 16, 17,  2]], dtype=int32)
    """
    rounds = offsets_of(sizes)
    round_of = np.repeat(np.arange(len(sizes)), sizes)
    ends = rounds[round_of + 1]
    positions = offsets_of(utterances.lengths + 1)
    stays = (positions[ends] - positions[:-1] < length) | (ends == np.arange(len(ends)) + 1)
    kept = np.minimum(utterances.lengths, length - 2) * stays
    positions = offsets_of(kept + stays)
    offsets = positions[rounds] + np.arange(len(rounds))
    ids = np.full(offsets[-1], special.sep, np.int32)
    ids[offsets[:-1]] = special.cls
    text = utterances.values[ranges(utterances.offsets[1:] - kept, kept)]
    ids[ranges(positions[:-1] + round_of + 1, kept)] = text
    return Ragged(ids, offsets), len(text)


class DialogueRecords:
    def __init__(self, tokenizer: Tokenizer, lines: Sequence[str], length: int) -> None:
        self._tokenizer, self._encoder, self._length = tokenizer, IdEncoder(tokenizer), length
        units = starmap(unit_of, enumerate(lines))
        paths = [*dict.fromkeys(part.file.path for unit in units for part in unit.slices)]
        self._sources = {path: number for number, path in enumerate(paths)}
        self._names = short_names(paths)

    def __call__(self, batch: Batch[Rows]) -> Iterator[Batch[Table]]:
        rows = batch.data.rows
        batch, utterances = self._encoder.encode(batch, batch.data.parts)
        sizes = np.array([size for row in rows for size in row.value], np.int64)
        rounds, text = lay_out_rounds(utterances, sizes, self._length, self._tokenizer.special_ids)
        dialogues = offsets_of([len(row.value) for row in rows])
        offsets = rounds.offsets[dialogues]
        sources = np.array([self._sources[row.file] for row in rows], np.int32)
        features = {
            INPUT_IDS: Ragged(rounds.values, offsets),
            TOKEN_TYPE_IDS: Ragged(np.zeros_like(rounds.values), offsets),  # 1 is for a response
            POSITION_IDS: Ragged(ranges(np.zeros_like(sizes), rounds.lengths), offsets),
            ROUND_LENGTHS: Ragged(rounds.lengths, dialogues),
        }
        counts = {
            "rounds": len(rounds),
            "records_per_pass": len(rows),
            "tokens_truncated": len(utterances.values) - text,
            "special_tokens": len(rounds.values) - text,
        }
        histograms = {ROUNDS: by_value(np.diff(dialogues)), SOURCES: by_value(sources.astype(int))}
        if batch.unit == 0:  # the manifest takes its settings from there
            batch = batch.noting(sources=self._names)
        origins = one_place_each(batch.data.origins.places)
        table = Table({**features, SOURCE: sources[:, None]}, self._tokenizer.files, origins)
        yield batch.holding(table, counts).with_histograms(histograms)
