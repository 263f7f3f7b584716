"""Writing a dataset or a mixture out as shards that need no loader."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow

from corpusmill.arrays import Ragged
from corpusmill.batch import TEST, TRAIN, VALIDATION
from corpusmill.building.shard_writer import HashedFile
from corpusmill.dataset import names
from corpusmill.dataset.card import card_text
from corpusmill.dataset.manifest import Shard
from corpusmill.dataset.stored_tokenizer import vocabulary_files
from corpusmill.errors import UsageError
from corpusmill.exporting.folder import publish, staging_for
from corpusmill.exporting.rows import ExportRows, rows_of
from corpusmill.loaders.dataset import Dataset
from corpusmill.loaders.mixture import Mixture
from corpusmill.records.features import TEXT
from corpusmill.settings import Settings
from corpusmill.shards import spec_of, tfrecord
from corpusmill.shards.options import DEFAULT_SHARD_SIZE_MB, ExportOptions
from corpusmill.shards.parquet import texts
from corpusmill.shards.parquet.files import ArrowWriter
from corpusmill.shards.parquet.integer_writer import IntegerWriter
from corpusmill.shards.tfrecord.examples import encode_examples
from corpusmill.sizes import MB
from corpusmill.storage import Location, Move, write_pieces_atomically

_SHARD_BYTES = DEFAULT_SHARD_SIZE_MB * MB

# Two functions that give the bytes of one shard: those of each part of its rows, and its last.
_Encoder = tuple[Callable[[ExportRows], bytes], Callable[[], bytes]]
_NewEncoder = Callable[[ExportRows], _Encoder]  # from a shard's first rows


@dataclass
class Exported:
    """One split."""

    shards: list[Shard] = field(default_factory=list)  # under their staged names
    tokens: int = 0

    @property
    def rows(self) -> int:
        return sum(shard.records for shard in self.shards)


def export(
    data: Dataset, output: Location, options: ExportOptions, progress: Callable[[int], object]
) -> dict[str, Exported]:
    """By split. `progress` is told the tokens of each part that is written."""
    sources = [*data.sources.values()] if isinstance(data, Mixture) else [data]
    present = {shard.split for each in sources for shard in each._manifest.shards}
    splits = [split for split in (TRAIN, VALIDATION, TEST) if split in present]
    data.files(TRAIN)  # refuses a dataset with nothing to train on
    if data._manifest.is_text and options.output_format != "parquet":
        raise UsageError(f"{data.path} holds text, and TFRecords hold tokens. Export Parquet.")

    def rows(split: str) -> Iterator[ExportRows]:
        return rows_of(data, split, options.seed, options.tokens if split == TRAIN else None)

    with staging_for(output, options.output_format, overwrite=options.overwrite) as folder:
        files = vocabulary_files(sources[0].path, sources[0]._manifest)
        new_encoder: _NewEncoder = _examples
        if data._manifest.is_text:
            has_fields = any(each._manifest.settings.keep_fields for each in sources)
            new_encoder = _text_columns(chain(*map(rows, splits if has_fields else ())))
        elif options.output_format == "parquet":
            new_encoder = _integer_columns
        exported = {s: _write(folder, s, rows(s), new_encoder, progress) for s in splits}

        suffix, shards = spec_of(options.output_format).suffixes["none"], {}
        for split, each in exported.items():
            for index, shard in enumerate(each.shards):
                name = names.shard_name(split, None, index, len(each.shards), suffix)
                shards[shard.name] = replace(shard, name=name)
        if options.output_format == "parquet":
            files[names.CARD] = card_text([*shards.values()], suffix).encode()
        for name, content in files.items():
            write_pieces_atomically(folder / name, [content])
        moves = [Move(staged, shard.name, shard.bytes) for staged, shard in shards.items()]
        moves += [Move(name, name, len(content)) for name, content in files.items()]
        description = {
            "sources": [each._manifest.identity for each in sources],
            "seed": options.seed,
            "splits": {s: {"rows": e.rows, "tokens": e.tokens} for s, e in exported.items()},
        }
        publish(output, moves, description)
    return exported


def _write(
    folder: Location,
    split: str,
    parts: Iterator[ExportRows],
    new_encoder: _NewEncoder,
    progress: Callable[[int], object],
) -> Exported:
    exported = Exported()
    for first in parts:  # of a shard
        file = HashedFile(folder / f"{split}.{len(exported.shards)}")
        add, finish = new_encoder(first)
        records = 0
        for rows in chain([first], parts):
            file.write(add(rows))
            records, tokens = records + len(rows.tokens), int(rows.tokens.sum())
            exported.tokens += tokens
            progress(tokens)
            if file.size >= _SHARD_BYTES:
                break
        file.write(finish())
        stored = vars(file.close())
        exported.shards.append(Shard(**stored, split=split, pass_index=None, records=records))
    return exported


def _examples(_: ExportRows) -> _Encoder:
    def add(rows: ExportRows) -> bytes:
        columns = rows.columns.items()
        lists = {name: each[:, None] if len(each.shape) == 1 else each for name, each in columns}
        return tfrecord.frame(encode_examples(lists))

    return add, bytes


def _integer_columns(first: ExportRows) -> _Encoder:
    if not isinstance(next(iter(first.columns.values())), Ragged):
        fixed = IntegerWriter("none")
        return lambda rows: fixed.row_group(rows.columns), fixed.footer
    writer = ArrowWriter(_as_table(first).schema, "none")
    return lambda rows: writer.row_group(_as_table(rows)), writer.footer


def _text_columns(all_rows: Iterable[ExportRows]) -> _NewEncoder:
    """Reads `all_rows` first, since the sources may have kept other fields, or other types."""
    types = texts.types_of({})
    for rows in all_rows:
        objects = [*map(json.loads, rows.columns[TEXT.name])]
        names = dict.fromkeys(name for each in objects for name in each if name != TEXT.name)
        fields: Any = {name: [each.get(name) for each in objects] for name in names}
        types = texts.wider_types(types, texts.types_of(fields))
    text_format = texts.TextParquet(Settings(field_types=texts.types_to_text(types)))

    def new_encoder(_: ExportRows) -> _Encoder:
        serializer = text_format.serializer("none")
        return lambda rows: serializer.add([*rows.columns[TEXT.name]]), serializer.finish

    return new_encoder


def _as_table(rows: ExportRows) -> Any:
    def column(values: Any) -> Any:
        if isinstance(values, Ragged):
            return pyarrow.ListArray.from_arrays(values.offsets, values.values.astype(np.int32))
        return pyarrow.array(values.astype(np.int32))

    return pyarrow.table({name: column(values) for name, values in rows.columns.items()})
