"""Checking a dataset's files against its manifest, and the manifest against itself."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from corpusmill.batch import TRAIN
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, Shard, StoredFile, by_pass
from corpusmill.shards import DamagedRecordError
from corpusmill.storage import Location, entries, open_file
from corpusmill.tokens.sources import TOKENIZER
from corpusmill.vocab import COUNTED_VOCAB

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
        if names.is_shard(name, manifest.output_format) and name not in listed:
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


def contradictions(manifest: Manifest) -> list[str]:
    """A manifest states most facts twice, so an edit seldom goes unseen."""
    found: list[str] = []
    for check in _in_shards, _in_counts, _in_files, _in_options:
        try:
            found.extend(check(manifest))
        except (KeyError, TypeError, AttributeError, StopIteration) as error:
            found.append(f"a value is missing or of the wrong kind ({error})")
    return found


def _in_shards(manifest: Manifest) -> Iterator[str]:
    groups, suffix = by_pass(manifest.shards), names.shard_suffix(manifest.settings)
    for (split, pass_index), shards in groups.items():
        for index, shard in enumerate(shards):
            due = names.shard_name(split, pass_index, index, len(shards), suffix)
            if shard.name != due:
                yield f"it lists {shard.name} where {due} should be"
                break
    passes = [pass_index or 0 for split, pass_index in groups if split == TRAIN]
    if passes != [*range(manifest.settings.dupe_factor or 1)] and not manifest.is_all_copies:
        yield f"its train shards are of the passes {passes}, which is not what dupe_factor says"
    records = sum(shard.records for shard in manifest.shards if not shard.pass_index)
    # Another task that counts no tokens does not count its records.
    if manifest.counts.get("tokens") or manifest.is_text:
        yield from _differing("its shards' records", records, "records_per_pass", manifest)


def _in_counts(manifest: Manifest) -> Iterator[str]:
    counts = Counter(manifest.counts)
    if negative := [name for name, count in counts.items() if count < 0]:
        yield f"{negative[0]} is negative"
    fates = sum(counts[f"articles_{fate}"] for fate in ("used", "empty", "rejected", "dropped"))
    yield from _differing("the articles' fates", fates, "articles_read", manifest)
    rejects = sum(manifest.rejects.values())
    yield from _differing("the rejects", rejects, "articles_rejected", manifest)
    dropped = sum(each["articles"] for each in manifest.dropped.values())
    yield from _differing("the dropped articles", dropped, "articles_dropped", manifest)
    if length := manifest.width:
        used = counts["tokens"] - counts["tokens_truncated"] + counts["special_tokens"]
        if used + counts["padding"] != (positions := counts["records_per_pass"] * length):
            yield f"its tokens and padding are not the {positions:,} positions of its records"


def _in_files(manifest: Manifest) -> Iterator[str]:
    digests = {file.name: file.sha256 for file in manifest.files}
    vocabulary = digests.get(TOKENIZER) or digests.get(COUNTED_VOCAB)
    if vocabulary != manifest.settings.tokenizer.get("sha256"):
        yield "its tokenizer is not the one among its files"
    for shard in manifest.shards:
        if (index := names.index_name(shard.name, manifest.settings)) and index not in digests:
            yield f"it does not list {index}"
    if bool(manifest.rejects) != (names.REJECTED in digests):
        yield f"its rejects do not agree with whether it lists {names.REJECTED}"


def _in_options(manifest: Manifest) -> Iterator[str]:
    length = manifest.width
    if length and length != (manifest.settings.sequence_length or length):
        yield f"its records are {length:,} long, which is not its sequence_length"
    if manifest.format_version < (needed := manifest.settings.format_version):
        yield f"its options need format_version {needed}"
    special = manifest.settings.tokenizer.get("special_ids", {}).values()
    if not all(0 <= (each or 0) < manifest.settings.tokenizer["vocab_size"] for each in special):
        yield "a special id is outside its vocabulary"


def _differing(what: str, total: int, count: str, manifest: Manifest) -> Iterator[str]:
    if total != (stated := manifest.counts.get(count, 0)):
        yield f"{what} add up to {total:,}, but {count} is {stated:,}"
