"""`corpusmill verify`."""

import math
from typing import Any

from tqdm import tqdm

from corpusmill.dataset import mixture_manifest
from corpusmill.dataset.manifest import MIXTURE, read_document, read_manifest
from corpusmill.dataset.names import MANIFEST
from corpusmill.dataset.verify import contradictions, file_problem, unlisted_shards
from corpusmill.errors import DatasetError, printable
from corpusmill.sizes import counted
from corpusmill.storage import Location


def verify(folder: Location) -> None:
    (_verify_mixture if mixture_manifest.is_mixture(folder) else _verify_dataset)(folder)


def _verify_mixture(folder: Location) -> None:
    """It goes on after a damaged source, so that one run lists them all."""
    entries, damaged = mixture_manifest.listed_sources(folder), []
    for entry in entries:
        try:
            _verify_dataset(folder / entry["name"])
        except DatasetError as error:
            print(error, flush=True)
            damaged.append(entry["name"])
    if damaged:
        raise DatasetError(
            f"{folder}: damaged sources: {', '.join(damaged)}. Copy them again, or delete their "
            "folders and run the recipe."
        )
    stated, due = (
        read_document(folder, dict),
        mixture_manifest.mixture_document(mixture_manifest.read_mixture(folder)),
    )
    if not _agree(stated, due):
        raise DatasetError(
            f"{folder / MANIFEST} contradicts its sources, or itself. Run its recipe again, and "
            "change weights only there."
        )
    print(printable(f"{folder}: a mixture of {len(due[MIXTURE]):,}, all intact"))


def _agree(stated: Any, due: Any) -> bool:
    """Keys that a later release added are passed over, and so is rounding."""
    if isinstance(due, dict):
        # Opening has checked each identity that is stated. The mixtures of 0.2 state none.
        return all(_agree(stated.get(key), due[key]) for key in due.keys() - {"identity"})
    if isinstance(due, list):
        return all(map(_agree, stated, due))
    if isinstance(due, float) and isinstance(stated, float):
        return math.isclose(stated, due, rel_tol=1e-5)
    return bool(stated == due)


def _verify_dataset(folder: Location) -> None:
    manifest = read_manifest(folder)
    if found := contradictions(manifest):
        raise DatasetError(
            f"{folder / MANIFEST} contradicts itself: {'; '.join(found)}. Restore it, or rebuild "
            "with --overwrite."
        )
    problems = dict.fromkeys(unlisted_shards(folder, manifest), "not in the manifest")
    for file in tqdm(manifest.all_files, unit=" files", leave=False, disable=None):
        if problem := file_problem(folder, manifest, file):
            problems[file.name] = problem
    for file_name, problem in problems.items():
        print(printable(f"{folder / file_name}: {problem}"), flush=True)
    if problems:
        raise DatasetError(
            f"{folder}: {len(problems):,} of its files are wrong. Copy them again, or rebuild with "
            "--overwrite: the same command gives the same bytes."
        )
    records = sum(shard.records for shard in manifest.shards)
    shards = counted(len(manifest.shards), "shard")
    print(printable(f"{folder}: {shards}, {records:,} records, all intact"))
