"""Several datasets, opened for training as one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from etils import epy

from corpusmill.batch import TRAIN
from corpusmill.batching.options import LoadOptions
from corpusmill.dataset.manifest import Shard, split_named
from corpusmill.dataset.mixing import Blend, SourceDataset
from corpusmill.dataset.mixture_manifest import mixture_document
from corpusmill.loaders.dataset import Dataset
from corpusmill.storage import Location

with epy.lazy_imports():  # opening a dataset needs no NumPy
    from corpusmill.batching import batches, mixed


class Mixture(Dataset):
    """Datasets whose records take turns. Get one from `corpusmill.mix` or `corpusmill.open`."""

    path: Any  # None, unless a recipe stored it

    def __init__(
        self,
        sources: Mapping[str, Dataset],
        weights: Sequence[float] | None,
        path: Location | None = None,
        all_copies: Sequence[SourceDataset] = (),
    ) -> None:
        self._sources = dict(sources)
        stored = [SourceDataset(name, each.path, each._manifest) for name, each in sources.items()]
        self._blend = Blend.of(stored, weights, all_copies)
        super().__init__(stored[0].folder, stored[0].manifest)
        self.path = path

    def __repr__(self) -> str:
        return f"<corpusmill.Mixture of {len(self._sources):,} {self._manifest.task} datasets>"

    @property
    def sources(self) -> dict[str, Dataset]:
        """Each by its name, in the order in which a batch's `source_number` counts them."""
        return dict(self._sources)

    @property
    def weights(self) -> dict[str, float]:
        """Each source's share of the tokens. They add up to 1."""
        return dict(zip(self._sources, self._blend.weights, strict=True))

    @property
    def repeats(self) -> dict[str, float]:
        """How often an epoch sees each source."""
        return dict(zip(self._sources, self._blend.repeats, strict=True))

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of the mixture's own manifest.json."""
        return mixture_document(self._blend)

    def files(self, split: str = TRAIN) -> list[str]:
        """The paths of a split's shards, source by source."""
        pairs = zip(self._sources.values(), self._draws(split), strict=True)
        return [path for source, drawn in pairs if drawn for path in source.files(split)]

    def num_records(self, split: str = TRAIN) -> int:
        """The records in one epoch of a split, with the repeats."""
        return round(sum(self._draws(split)))

    @property
    def _is_packed(self) -> bool:
        return any(each._is_packed for each in self._sources.values())

    def _batches(self, options: LoadOptions, make: batches.Maker) -> batches.Batches:
        draws, none = self._draws(options.split), list[Shard]()
        requests = [
            each._request(options)
            if n
            else batches.Request(each.path, each._manifest, none, options)
            for each, n in zip(self._sources.values(), draws, strict=True)
        ]
        return mixed.MixedBatches(requests, draws, make)

    def _draws(self, split: str) -> list[float]:
        return self._blend.draws_in(split_named(split))
