"""Checking a dataset's files against its manifest."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from corpusmill.dataset.manifest import Manifest, Shard, StoredFile
from corpusmill.dataset.names import is_shard
from corpusmill.shards import DamagedRecordError
from corpusmill.storage import Location, entries, open_file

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
    except OSError as error:
        return f"unreadable ({error})"
    if found.bytes != file.bytes:
        return f"has {found.bytes:,} bytes, not {file.bytes:,}"
    return None if found.sha256 == file.sha256 else "its SHA-256 is not the manifest's"


def unlisted_shards(folder: Location, manifest: Manifest) -> Iterator[str]:
    """Shards that a glob would feed to a trainer, but that are not part of this dataset."""
    listed = {file.name for file in manifest.all_files}
    for name in sorted(entries(folder)):
        if is_shard(name, manifest.output_format) and name not in listed:
            yield name


def _shard_problem(folder: Location, manifest: Manifest, shard: Shard) -> str | None:
    width = sum(each or _USUAL_WIDTH for each in manifest.features.values())
    seen = 0
    with open_file(folder / shard.name) as file:
        stored = manifest.shard_format.read(file, folder / shard.name)
        while True:
            records: list[bytes] = []
            try:
                records.extend(islice(stored, _POSITIONS_AT_ONCE // width + 1))
            except DamagedRecordError as error:
                return f"record {seen + len(records) + 1:,} {error}"
            if not records:
                break
            if problem := _record_problem(records, manifest, seen):
                return problem
            seen += len(records)
    return None if seen == shard.records else f"has {seen:,} records, not {shard.records:,}"


def _record_problem(records: list[bytes], manifest: Manifest, seen: int) -> str | None:
    features, valid = manifest.shard_format.decode(records, manifest.schema)
    if not valid.all():
        return f"record {seen + valid.argmin() + 1:,} lacks the features {manifest.features}"
    vocab_size = manifest.settings.tokenizer.get("vocab_size", 0)
    bounds = {
        "ids": (0, vocab_size - 1, "{} outside the vocabulary"),
        "masks": (0, vocab_size, "{} outside the vocabulary"),
        "flags": (0, 1, "{} that are not 0 or 1"),
        "attention": (0, 1, "a {} that is not 0 or 1"),
        "length": (1, manifest.width, "an impossible {}"),
        "source": (0, len(manifest.settings.sources) - 1, "an impossible {}"),
    }
    for feature, rows in features.items():
        if feature.kind in bounds:
            lowest, highest, problem = bounds[feature.kind]
            if (outside := (rows.values < lowest) | (rows.values > highest)).any():
                number = seen + np.searchsorted(rows.offsets, outside.argmax(), side="right")
                return f"record {number:,} has {problem.format(feature.name)}"
    return None
