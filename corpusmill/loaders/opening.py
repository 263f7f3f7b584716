"""`corpusmill.open` and `corpusmill.mix`."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from corpusmill.concurrency import in_parallel
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.mixing import MAX_SOURCES, SourceDataset, check_epoch, shares_of
from corpusmill.dataset.mixture_manifest import is_mixture, read_mixture
from corpusmill.errors import DatasetError, UsageError
from corpusmill.loaders.dataset import Dataset, open_dataset
from corpusmill.loaders.mixture import Mixture
from corpusmill.storage import Location, location

Named = str | os.PathLike[str] | Dataset


def open(path: str | os.PathLike[str]) -> Dataset:
    """Open the dataset or the mixture in a folder or at a URL.

    Raises DatasetError unless all of it is there.
    """
    folder = location(path or ".")
    try:
        return open_dataset(folder)  # first, so that its manifest, which may be large, is read once
    except DatasetError:
        if not is_mixture(folder):
            raise
    return _open_mixture(folder)


def _open_mixture(folder: Location) -> Mixture:
    opened: dict[Location, Dataset] = {}

    def open_source(source: Location) -> Manifest:
        opened[source] = open_dataset(source)
        return opened[source]._manifest

    blend = read_mixture(folder, open_source)
    sources = {each.name: opened[each.folder] for each in blend.sources}
    return Mixture(sources, blend.weights, folder, blend.all_copies)


def mix(sources: Mapping[Any, float | None] | Iterable[Named]) -> Mixture:
    """Mix datasets, given as paths or already open. Each weight is a share of the tokens.

    corpusmill.mix({"out/wiki": 0.7, "out/novel": 0.3})
    corpusmill.mix(["out/wiki", "out/novel"])  # by size: an epoch has each record once
    """
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        raise UsageError(f"mix takes a dict of paths and weights, or a list, got {sources!r}")
    given = [*sources]
    if not 0 < len(given) <= MAX_SOURCES:
        raise UsageError(f"mix takes from 1 to {MAX_SOURCES:,} datasets, got {len(given):,}")
    weights = _checked_weights(sources) if isinstance(sources, Mapping) else None
    datasets = in_parallel(_one_dataset, given)
    names = [str(each.path if isinstance(each, Dataset) else each) for each in given]
    seen: dict[str, str] = {}
    for name, dataset in zip(names, datasets, strict=True):
        if (folder := str(dataset.path.resolve())) in seen:
            raise UsageError(f"{seen[folder]} and {name} are one dataset. Give it one weight.")
        seen[folder] = name
    by_name = dict(zip(names, datasets, strict=True))
    if weights:
        tokens = {
            n: SourceDataset(n, each.path, each._manifest).tokens for n, each in by_name.items()
        }
        check_epoch(weights, tokens)
    return Mixture(by_name, weights)


def _one_dataset(source: Named) -> Dataset:
    if isinstance(source, Mixture):
        raise UsageError("a mixture cannot be mixed again. Pass its sources.")
    return source if isinstance(source, Dataset) else open_dataset(location(source or "."))


def _checked_weights(sources: Mapping[Any, Any]) -> list[float] | None:
    if all(weight is None for weight in sources.values()):
        return None
    for source, weight in sources.items():
        is_number = isinstance(weight, Real) and not isinstance(weight, bool)
        if not (is_number and 0 <= weight < math.inf):
            raise UsageError(f"the weight of {source} must be a number, at least 0, got {weight!r}")
    if not any(sources.values()):
        raise UsageError("all the weights are 0. Raise one, or pass a list to mix by size.")
    # A whole number may be too large for a float.
    return shares_of([each if isinstance(each, int) else float(each) for each in sources.values()])
