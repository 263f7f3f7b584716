"""The signatures that a dataset keeps, so that a later build can de-duplicate against it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from corpusmill.arrays import IntArray, distinct, ranges
from corpusmill.curating.candidates import INDEX_BITS, INDEX_MASK, rows_by_bucket
from corpusmill.curating.copies import EarlierDataset
from corpusmill.curating.duplicates import BLOCK_ARTICLES, Block, Search
from corpusmill.curating.signatures import DedupPolicy, Signatures
from corpusmill.dataset.manifest import Manifest, StoredFile, read_manifest
from corpusmill.dataset.names import is_signatures
from corpusmill.dataset.origins import StoredOrigins
from corpusmill.errors import DatasetError, UsageError, warn
from corpusmill.reading.input_file import short_names
from corpusmill.reuse import is_reusing, reused
from corpusmill.settings import SIGNATURE_VERSION
from corpusmill.sizes import MB
from corpusmill.storage import Location, entries, location, open_file, reason

UnitSignatures = tuple[int, int, str, StoredFile]  # the dataset's number, the unit, and the folder

REWRITING = "normalize", "script"

_HELD_BYTES = 64 * MB  # of signatures. With their keys, they take over twice that.


def open_earlier(
    names: Sequence[str], policy: DedupPolicy, rewriting: Mapping[str, Any]
) -> list[EarlierDataset]:
    """Refuses a dataset whose signatures do not fit. `rewriting` has this build's own flags."""
    folders = [*dict.fromkeys(location(name, "--dedup_against") for name in names)]
    datasets, settings = [], {}
    for folder in folders:
        manifest = read_manifest(folder)
        _check_fit(folder, manifest, policy)
        sizes = entries(folder)
        for file in _files(manifest):
            if sizes.get(file.name) != file.bytes:
                raise _damaged(folder / file.name, "missing or cut short")
        StoredOrigins(folder)
        settings[str(folder)] = manifest.settings
        datasets.append(EarlierDataset(folder.name, str(folder), manifest.identity))
    for flag in REWRITING:
        if others := [n for n, each in settings.items() if getattr(each, flag) != rewriting[flag]]:
            warn(
                f"this build differs in --{flag} from {', '.join(others):.200}, so a copy is "
                "missed where that flag rewrites only one side."
            )
    return datasets


def named_apart(datasets: Sequence[EarlierDataset]) -> list[EarlierDataset]:
    """Each named by its path from the folder that holds them all."""
    names = short_names([each.folder for each in datasets])
    return [each._replace(name=name) for each, name in zip(datasets, names, strict=True)]


def stored_units(earlier: Sequence[EarlierDataset], first: int = 0) -> Iterator[UnitSignatures]:
    """Those of the datasets from the number `first` on."""
    for number, (_, folder, identity, is_of_this_run) in enumerate(earlier[first:], first):
        manifest = read_manifest(location(folder))
        if not is_of_this_run and manifest.identity != identity:
            raise DatasetError(f"{folder}: it changed during the run. Run the same command again.")
        yield from ((number, unit, folder, file) for unit, file in enumerate(_files(manifest)))


def to_enter(
    search: Search, earlier: Sequence[EarlierDataset], own: Sequence[Block]
) -> list[Block | UnitSignatures]:
    """The tasks of a search's first round. Where one process builds a recipe's sources, each is
    read once for all that follow it.
    """
    blocks, first = [*own], 0
    if is_reusing() and any(each.is_of_this_run for each in earlier):
        held = reused((_Held, search.policy.mode, search.policy.band_size), None, _Held)
        first = held.take(earlier, search.policy)
        if picked := held.sharing_a_key([*map(search.signatures, own)]):
            blocks += search.add_picked(*picked)
    return [*blocks, *stored_units(earlier, first)]


def enter(search: Search, task: Block | UnitSignatures) -> list[Block]:
    if isinstance(task, Block):
        return [task]
    return [search.enter(block, rows) for block, rows in _blocks(task, search.policy)]


class _Run(NamedTuple):
    """Consecutive articles, and their keys in sorted order."""

    signatures: Signatures
    units: IntArray  # of each article: its dataset's number, and its unit
    keys: IntArray
    articles: IntArray  # that each key is of

    def followed_by(self, later: "_Run") -> "_Run":
        later = later._replace(articles=later.articles + len(self.signatures))
        pairs: Iterable[Any] = zip(self, later, strict=True)
        return _sorted(*(np.concatenate(pair) for pair in pairs))


def _sorted(signatures: Signatures, units: IntArray, keys: IntArray, articles: IntArray) -> _Run:
    order = keys.argsort(kind="stable")
    return _Run(signatures, units, keys[order], articles[order])


def _keys_and_articles(block: Signatures) -> tuple[IntArray, IntArray]:
    words = rows_by_bucket(block)[1][:, 0]
    return words >> INDEX_BITS, words & INDEX_MASK


class _Held:
    """The signatures of the first earlier datasets, as many as fit in memory.

    A search that entered them all for each source of a recipe would take the square of the number
    of sources. Only an article that shares a key with one of the new source can be an original. So
    those are looked up here, and the search finds the same copies from them alone.
    """

    def __init__(self) -> None:
        self._datasets: list[tuple[str, str]] = []  # each one's folder and identity
        self._runs: list[_Run] = []  # in the order of their articles

    def take(self, earlier: Sequence[EarlierDataset], policy: DedupPolicy) -> int:
        """Reads those that it lacks, and gives how many it then has."""
        wanted = [(each.folder, each.identity) for each in earlier]
        if wanted[: len(self._datasets)] != self._datasets:
            self._runs, self._datasets = [], []
        for number in range(len(self._datasets), len(earlier)):
            units = [*stored_units(earlier[: number + 1], number)]
            held = sum(run.signatures.nbytes for run in self._runs)
            if held + sum(unit[-1].bytes for unit in units) > _HELD_BYTES:
                break
            for unit in units:
                for block, rows in _blocks(unit, policy):
                    self._add(block, rows)
            self._datasets.append(wanted[number])
        return len(self._datasets)

    def _add(self, block: Block, rows: Signatures) -> None:
        """Each run stays over twice as long as the next, so there are few, and few merges."""
        units = np.full((len(rows), 2), (block.dataset, block.unit))
        run = _sorted(rows, units, *_keys_and_articles(rows))
        while self._runs and len(self._runs[-1].keys) <= 2 * len(run.keys):
            run = self._runs.pop().followed_by(run)
        self._runs.append(run)

    def sharing_a_key(self, blocks: list[Signatures]) -> tuple[Signatures, IntArray] | None:
        """The signatures of those articles, in order, and each one's dataset and unit."""
        if not blocks or not self._runs:
            return None
        wanted = distinct(np.concatenate([_keys_and_articles(block)[0] for block in blocks]))
        signatures, units = [], []
        for run in self._runs:
            starts = run.keys.searchsorted(wanted)
            counts = run.keys.searchsorted(wanted, side="right") - starts
            articles = distinct(run.articles[ranges(starts, counts)])
            signatures.append(run.signatures[articles])
            units.append(run.units[articles])
        return np.concatenate(signatures), np.concatenate(units)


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


def _damaged(path: Location, problem: str) -> DatasetError:
    return DatasetError(f"{path}: {problem}. Restore it, or build that dataset again.")


def _flags(policy: DedupPolicy) -> str:
    threshold = f" --dedup_threshold {policy.threshold:g}" if policy.threshold else ""
    return f"--dedup {policy.mode}{threshold}"


def _check_fit(folder: Location, manifest: Manifest, policy: DedupPolicy) -> None:
    settings, remedy = manifest.settings, f"Build it again with {_flags(policy)}"
    if not _files(manifest):
        raise UsageError(f"{folder} keeps no signatures for --dedup_against. {remedy}.")
    if settings.signature_version != SIGNATURE_VERSION:
        raise UsageError(f"{folder} has the signatures of another release. {remedy}.")
    theirs = DedupPolicy(settings.dedup or "exact", settings.dedup_threshold)
    if not policy.fits(theirs):
        raise UsageError(
            f"{folder} has the signatures of {_flags(theirs)}, which do not fit. {remedy}, or "
            "pass its flags here."
        )
