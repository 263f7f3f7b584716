"""The signatures that a dataset keeps, so that a later build can de-duplicate against it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from corpusmill.curating.duplicates import BLOCK_ARTICLES, Block, Search
from corpusmill.curating.earlier_articles import EarlierArticles
from corpusmill.curating.options import EarlierDataset
from corpusmill.curating.signatures import VERSION, DedupPolicy, Signatures
from corpusmill.dataset.manifest import Manifest, StoredFile, read_manifest
from corpusmill.dataset.names import is_signatures
from corpusmill.dataset.origins import StoredOrigins
from corpusmill.errors import DatasetError, UsageError, warn
from corpusmill.reading.input_file import short_names
from corpusmill.reuse import reused
from corpusmill.sizes import MB
from corpusmill.storage import Location, entries, location, open_file, reason

UnitSignatures = tuple[int, int, str, StoredFile]  # the dataset's number, the unit, and the folder

REWRITING = "normalize", "script"

_HELD_BYTES = 64 * MB  # of signatures. With their keys, they take over twice that.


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
        _warn_of_other_rewriting(rewriting, options)
    return named_apart(datasets)


def named_apart(datasets: Sequence[EarlierDataset]) -> list[EarlierDataset]:
    """Each named by its path from the folder that holds them all."""
    names = short_names([each.folder for each in datasets])
    return [each._replace(name=name) for each, name in zip(datasets, names, strict=True)]


def stored_units(earlier: Sequence[EarlierDataset], first: int = 0) -> Iterator[UnitSignatures]:
    """Those of the datasets from the number `first` on."""
    for number, (_, folder, digest, is_of_this_run) in enumerate(earlier[first:], first):
        manifest = read_manifest(location(folder))
        if not is_of_this_run and _digest(manifest) != digest:
            raise DatasetError(f"{folder}: it changed during the run. Run the same command again.")
        yield from ((number, unit, folder, file) for unit, file in enumerate(_files(manifest)))


def enter_stored(search: Search, stored: UnitSignatures) -> list[Block]:
    return [search.enter(block, rows) for block, rows in _blocks(stored, search.policy)]


def enter_earlier(
    search: Search, earlier: Sequence[EarlierDataset], own: Sequence[Block]
) -> list[Block]:
    """For a search in one process. A recipe's sources are read once for all that follow them."""
    blocks, first = [], 0
    if any(each.is_of_this_run for each in earlier):
        kind = _Held, search.policy.mode, search.policy.band_size
        held = reused(kind, None, _Held)
        first = held.take(earlier, search.policy)
        if picked := held.articles.sharing_a_key([*map(search.signatures, own)]):
            blocks += search.add_picked(*picked)
    for stored in stored_units(earlier, first):
        blocks += enter_stored(search, stored)
    return blocks


class _Held:
    """The first of the earlier datasets: as many as fit in memory."""

    def __init__(self) -> None:
        self.articles = EarlierArticles()
        self._datasets: list[tuple[str, str]] = []  # each one's folder and digest

    def take(self, earlier: Sequence[EarlierDataset], policy: DedupPolicy) -> int:
        """Reads those that it lacks, and gives how many it then has."""
        wanted = [(each.folder, each.digest) for each in earlier]
        if wanted[: len(self._datasets)] != self._datasets:
            self.articles, self._datasets = EarlierArticles(), []
        for number in range(len(self._datasets), len(earlier)):
            units = [*stored_units(earlier[: number + 1], number)]
            if self.articles.signature_bytes + sum(unit[-1].bytes for unit in units) > _HELD_BYTES:
                break
            for unit in units:
                for block, rows in _blocks(unit, policy):
                    self.articles.add(number, block.unit, rows)
            self._datasets.append(wanted[number])
        return len(self._datasets)


def _blocks(stored: UnitSignatures, policy: DedupPolicy) -> Iterator[tuple[Block, Signatures]]:
    dataset, unit, folder, stated = stored
    path, columns = location(folder) / stated.name, policy.columns
    digest, row_bytes, first = hashlib.sha256(), 4 * columns, 0
    try:
        with open_file(path) as file:
            while (data := file.read(BLOCK_ARTICLES * row_bytes)) and not len(data) % row_bytes:
                digest.update(data)
                rows = np.frombuffer(data, "<u4").reshape(-1, columns)
                where = str(path), first * row_bytes
                yield Block(dataset, unit, first, len(rows), *where, crc32(data)), rows
                first += len(rows)
    except OSError as error:
        raise _damaged(path, reason(error)) from None
    if digest.hexdigest() != stated.sha256:
        raise _damaged(path, "its SHA-256 is not the manifest's")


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


def _warn_of_other_rewriting(
    options: Mapping[str, Any], earlier: Mapping[str, Mapping[str, Any]]
) -> None:
    """`earlier` has, by name, the options of the builds that this one is de-duplicated against."""
    for flag in REWRITING:
        ours = options[flag] or None
        if others := [each for each in earlier if (earlier[each].get(flag) or None) != ours]:
            warn(
                f"this build differs in --{flag} from {', '.join(others):.200}, so a copy is "
                "missed where that flag rewrites only one side."
            )
