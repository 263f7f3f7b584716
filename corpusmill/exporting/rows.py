"""The rows of an export: a loader's records in its order, as columns with one row for each."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray, Ragged, RandomStates, lengths_of, offsets_of
from corpusmill.batching.batches import Batches, Request, Tree
from corpusmill.batching.decoding import stored_lists
from corpusmill.batching.options import LoadOptions
from corpusmill.batching.streamed import StreamedBatches
from corpusmill.loaders.dataset import Dataset
from corpusmill.loaders.mixture import Mixture
from corpusmill.records.converters import POSITION_IDS, SEQUENCE_LENGTHS
from corpusmill.records.features import LENGTH, TEXT, TOKEN_IDS
from corpusmill.records.separation import sequence_lengths
from corpusmill.task_traits import traits_of
from corpusmill.tasks.pretraining import FOR_EXPORT

_POSITIONS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class ExportRows:
    """A column is a vector, a matrix or a Ragged. That of text has each row's line of JSON."""

    columns: dict[str, Any]
    tokens: IntArray  # in each row, padding aside. Text has its characters here.

    @property
    def positions(self) -> int:
        """With the padding."""
        return max(int(self.tokens.sum()), getattr(next(iter(self.columns.values())), "size", 0))

    def first(self, count: int) -> "ExportRows":
        columns = {
            name: rows.between(0, count) if isinstance(rows, Ragged) else rows[:count]
            for name, rows in self.columns.items()
        }
        return ExportRows(columns, self.tokens[:count])

    @staticmethod
    def join(parts: "list[ExportRows]") -> "ExportRows":
        def joined(pieces: list[Any]) -> Any:
            return Ragged.join(pieces) if isinstance(pieces[0], Ragged) else np.concatenate(pieces)

        columns = {
            name: joined([each.columns[name] for each in parts]) for name in parts[0].columns
        }
        return ExportRows(columns, np.concatenate([each.tokens for each in parts]))


def rows_of(data: Dataset, split: str, seed: int, tokens: int | None) -> Iterator[ExportRows]:
    """One epoch, or as many as give these tokens, up to the row that reaches them."""
    batches, to_rows = _batches_of(data, split, seed)
    for epoch in count() if tokens else [0]:
        for rows in _gathered(map(to_rows, batches.read(epoch))):
            if tokens:
                totals = rows.tokens.cumsum()
                if totals[-1] >= tokens:
                    yield rows.first(int(totals.searchsorted(tokens)) + 1)
                    return
                tokens -= int(totals[-1])
            yield rows


def _gathered(parts: Iterator[ExportRows]) -> Iterator[ExportRows]:
    """Enough at a time for a row group."""
    held, positions = [], 0
    for rows in parts:
        held.append(rows)
        positions += rows.positions
        if positions >= _POSITIONS_AT_ONCE:
            yield ExportRows.join(held)
            held, positions = [], 0
    if held:
        yield ExportRows.join(held)


def _batches_of(
    data: Dataset, split: str, seed: int
) -> tuple[Batches, Callable[[Tree], ExportRows]]:
    manifest, traits = data._manifest, traits_of(data._manifest.task)
    # A dialogue's place and masks depend on the size of its batch. No other record's do.
    size = 1 if traits.has_rounds else _POSITIONS_AT_ONCE // manifest.usual_width + 1
    arguments = {"article_mask": FOR_EXPORT} if traits.objective else {}
    options = LoadOptions(size, split=split, seed=seed, seq2seq_mask=False, **arguments)
    if manifest.is_text:
        return data._batches(options, _unloadable), _from_text
    if manifest.output_format == "megatron":
        return data._batches(options, _unloadable), _from_sequences
    batches = data._loader_batches(options)
    if traits.has_rounds:
        return batches, _from_rounds
    sources = data.sources.values() if isinstance(data, Mixture) else [data]
    if any(traits_of(each._manifest.task).has_replies for each in sources):
        return batches, _from_samples
    return batches, _from_windows if traits.is_stream else _from_ids


def _from_ids(batch: Tree) -> ExportRows:
    lengths = batch.pop(LENGTH.name, None)
    return ExportRows(batch, batch["attention_mask"].sum(axis=1) if lengths is None else lengths)


def _from_samples(batch: Tree) -> ExportRows:
    rows = _from_ids(batch)
    if POSITION_IDS in batch:
        rows.columns[SEQUENCE_LENGTHS] = sequence_lengths(batch[POSITION_IDS], rows.tokens)
    return rows


def _from_windows(batch: Tree) -> ExportRows:
    x, y = batch
    return ExportRows({"x": x, "y": y}, np.full(len(x), x.shape[1]))


def _from_rounds(batch: Tree) -> ExportRows:
    """A row for each round of one dialogue, with its masks."""
    rounds = [
        {name: ids[0] for name, ids in inputs.items() if name != "attention_mask"}
        | {"labels": labels[0]}
        for inputs, labels in zip(batch["masked_inputs"], batch["labels"], strict=True)
    ]
    columns: dict[str, Any] = {name: _ragged([each[name] for each in rounds]) for name in rounds[0]}
    return ExportRows(columns | {"round": np.arange(len(rounds))}, columns["labels"].lengths)


def _from_sequences(batch: Tree) -> ExportRows:
    ids = _ragged(batch)
    return ExportRows({"input_ids": ids}, ids.lengths)


def _from_text(batch: Tree) -> ExportRows:
    texts = [json.loads(line)[TEXT.name] for line in batch]
    return ExportRows({TEXT.name: batch}, lengths_of(texts))


def _ragged(rows: Any) -> Ragged:
    return Ragged(np.concatenate([*rows]), offsets_of(lengths_of(rows)))


def _unloadable(request: Request) -> Batches:
    """Text and Megatron's articles have no loader, but are shuffled and mixed as if they had."""

    def decode(records: list[bytes], _: RandomStates) -> Tree:
        """They vary in length, so a batch has one object for each."""
        values: list[Any] = records
        if not request.manifest.is_text:
            ids = stored_lists(request, records, request.manifest.schema)[TOKEN_IDS]
            values = np.split(ids.values, ids.offsets[1:-1])
        return np.fromiter(values, object, len(values))

    return StreamedBatches(request, decode)
