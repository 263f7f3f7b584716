"""The signatures that a dataset keeps, so that a later build can de-duplicate against it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from corpusmill.curating.duplicates import BLOCK_ARTICLES, Block, Search
from corpusmill.curating.signatures import VERSION, DedupPolicy
from corpusmill.dataset.manifest import Manifest, StoredFile, read_manifest
from corpusmill.dataset.names import is_signatures
from corpusmill.dataset.origins import StoredOrigins
from corpusmill.errors import DatasetError, UsageError, warn
from corpusmill.reading.input_file import short_names
from corpusmill.settings import EarlierDataset
from corpusmill.storage import Location, entries, location, open_file, reason

UnitSignatures = tuple[int, int, str, StoredFile]  # the dataset's number, the unit, and the folder

_REWRITING = "normalize", "script"


def open_earlier(
    names: Sequence[str], policy: DedupPolicy, rewriting: Mapping[str, Any] | None = None
) -> list[EarlierDataset]:
    """Refuses a dataset whose signatures do not fit. `rewriting` has this build's own flags."""
    folders = [*dict.fromkeys(location(name, "--dedup_against") for name in names)]
    datasets, options = [], {}
    for folder in folders:
        manifest = read_manifest(folder)
        _check_fit(folder, manifest, policy)
        sizes = entries(folder)
        for file in _files(manifest):
            if sizes.get(file.name) != file.bytes:
                raise _damaged(folder / file.name, "missing or cut short")
        StoredOrigins(folder)
        options[str(folder)] = manifest.options
        datasets.append(EarlierDataset(folder.name, str(folder), _digest(manifest)))
    if rewriting is not None:
        warn_of_other_rewriting("this build", rewriting, options)
    return named_apart(datasets)


def named_apart(datasets: Sequence[EarlierDataset]) -> list[EarlierDataset]:
    """Each named by its path from the folder that holds them all."""
    names = short_names([each.folder for each in datasets])
    return [each._replace(name=name) for each, name in zip(datasets, names, strict=True)]


def stored_units(earlier: Sequence[EarlierDataset]) -> Iterator[UnitSignatures]:
    for number, (_, folder, digest, is_of_this_run) in enumerate(earlier):
        manifest = read_manifest(location(folder))
        if not is_of_this_run and _digest(manifest) != digest:
            raise DatasetError(f"{folder}: it changed during the run. Run the same command again.")
        yield from ((number, unit, folder, file) for unit, file in enumerate(_files(manifest)))


def enter_stored(search: Search, stored: UnitSignatures) -> list[Block]:
    dataset, unit, folder, stated = stored
    path, columns = location(folder) / stated.name, search.policy.columns
    digest, row_bytes, first = hashlib.sha256(), 4 * columns, 0
    blocks = []
    try:
        with open_file(path) as file:
            while (data := file.read(BLOCK_ARTICLES * row_bytes)) and not len(data) % row_bytes:
                digest.update(data)
                rows = np.frombuffer(data, "<u4").reshape(-1, columns)
                where = str(path), first * row_bytes
                block = Block(dataset, unit, first, len(rows), *where, crc32(data))
                blocks.append(search.enter(block, rows))
                first += len(rows)
    except OSError as error:
        raise _damaged(path, reason(error)) from None
    if digest.hexdigest() != stated.sha256:
        raise _damaged(path, "its SHA-256 is not the manifest's")
    return blocks


def _files(manifest: Manifest) -> list[StoredFile]:
    return [file for file in manifest.files if is_signatures(file.name)]


def _digest(manifest: Manifest) -> str:
    return hashlib.sha256("".join(file.sha256 for file in _files(manifest)).encode()).hexdigest()


def _damaged(path: Location, problem: str) -> DatasetError:
    return DatasetError(f"{path}: {problem}. Restore it, or build that dataset again.")


def _flags(policy: DedupPolicy) -> str:
    threshold = f" --dedup_threshold {policy.threshold:g}" if policy.threshold else ""
    return f"--dedup {policy.mode}{threshold}"


def _check_fit(folder: Location, manifest: Manifest, policy: DedupPolicy) -> None:
    options, remedy = manifest.options, f"Build it again with {_flags(policy)}"
    if not _files(manifest):
        raise UsageError(f"{folder} keeps no signatures for --dedup_against. {remedy}.")
    if options.get("signature_version") != VERSION:
        raise UsageError(f"{folder} has the signatures of another release. {remedy}.")
    theirs = DedupPolicy(options.get("dedup", "exact"), options.get("dedup_threshold"))
    if not policy.fits(theirs):
        raise UsageError(
            f"{folder} has the signatures of {_flags(theirs)}, which do not fit. {remedy}, or "
            "pass its flags here."
        )


def warn_of_other_rewriting(
    name: str, options: Mapping[str, Any], earlier: Mapping[str, Mapping[str, Any]]
) -> None:
    """`earlier` has, by name, the options of the builds that this one is de-duplicated against."""
    for flag in _REWRITING:
        ours = options[flag] or None
        if others := [each for each in earlier if (earlier[each].get(flag) or None) != ours]:
            warn(
                f"{name} differs in --{flag} from {', '.join(others):.200}, so a copy is missed "
                "where that flag rewrites only one side."
            )
