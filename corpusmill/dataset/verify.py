"""Checking a dataset's files against its manifest."""

import zlib
from collections.abc import Iterator
from itertools import islice

import numpy as np

from corpusmill.dataset.manifest import Manifest, Shard, StoredFile
from corpusmill.dataset.names import is_dataset_file
from corpusmill.dataset.shard_reader import open_shard
from corpusmill.records.examples import decode_lists
from corpusmill.records.framing import MAX_RECORD_BYTES, DamagedRecordError, read_frames
from corpusmill.storage import Location, entries

_POSITIONS_AT_ONCE = 1 << 20
_USUAL_WIDTH = 1024  # of a feature whose length varies


def file_problem(folder: Location, manifest: Manifest, file: StoredFile) -> str | None:
    """What is wrong with one file, if anything."""
    try:
        found = StoredFile.describe(folder / file.name)
        if isinstance(file, Shard) and (problem := _shard_problem(folder, manifest, file)):
            return problem
    except FileNotFoundError:
        return "missing"
    except (OSError, EOFError, zlib.error) as error:
        return f"unreadable ({error})"
    if found.bytes != file.bytes:
        return f"has {found.bytes:,} bytes, not {file.bytes:,}"
    return None if found.sha256 == file.sha256 else "its SHA-256 is not the manifest's"


def unlisted_shards(folder: Location, manifest: Manifest) -> Iterator[str]:
    """Shards that a glob would feed to a trainer, but that are not part of this dataset."""
    listed = {file.name for file in manifest.shards}
    for name in sorted(entries(folder)):
        if ".tfrecord" in name and is_dataset_file(name) and name not in listed:
            yield name


def _shard_problem(folder: Location, manifest: Manifest, shard: Shard) -> str | None:
    widths = manifest.features.values()
    width = sum(each or _USUAL_WIDTH for each in widths)
    seen = 0
    with open_shard(folder / shard.name) as file:
        frames = read_frames(file, max_size=10 * width + 1000 if all(widths) else MAX_RECORD_BYTES)
        while True:
            examples: list[bytes] = []
            try:
                examples.extend(islice(frames, _POSITIONS_AT_ONCE // width + 1))
            except DamagedRecordError as error:
                return f"record {seen + len(examples) + 1:,} {error}"
            if not examples:
                break
            if problem := _record_problem(examples, manifest, seen):
                return problem
            seen += len(examples)
    return None if seen == shard.records else f"has {seen:,} records, not {shard.records:,}"


def _record_problem(examples: list[bytes], manifest: Manifest, seen: int) -> str | None:
    features, valid = decode_lists(examples, manifest.int_features)
    if not valid.all():
        return f"record {seen + valid.argmin() + 1:,} lacks the features {manifest.features}"
    vocab_size = manifest.tokenizer["vocab_size"]
    limits = dict.fromkeys([manifest.text_feature, "masked_lm_ids"], vocab_size)
    limits |= {"mask_ids": vocab_size + 1, "word_starts": 2}
    for name, rows in features.items():
        if name in limits and (outside := (rows.values < 0) | (rows.values >= limits[name])).any():
            number = seen + np.searchsorted(rows.offsets, outside.argmax(), side="right")
            return f"record {number:,} has {name} outside the vocabulary"
    if manifest.is_framed_by_article:
        lengths = features["length"].values
        if (outside := (lengths < 1) | (lengths > manifest.options["sequence_length"])).any():
            return f"record {seen + outside.argmax() + 1:,} has an impossible length"
    return None
