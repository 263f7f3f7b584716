"""One dataset, opened for training."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from etils import epy

from corpusmill.batch import TRAIN
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, Shard, read_manifest
from corpusmill.dataset.shard_reader import SeenShard
from corpusmill.errors import DatasetError, UsageError
from corpusmill.storage import Location, Status, reason, statuses


def _say_what_to_install(error: Exception) -> None:
    if isinstance(error, ModuleNotFoundError):
        error.add_note(f"this loader needs it: pip install {error.name}")


with epy.lazy_imports(error_callback=_say_what_to_install):  # opening a dataset needs none
    from corpusmill.batching import batches
    from corpusmill.loaders import models, numpy, tensorflow, torch
    from corpusmill.records import separation
    from corpusmill.tasks import registry
    from corpusmill.tasks.pretraining import batches as pretraining


class Dataset:
    """A whole, stored dataset. Get one from `corpusmill.open`."""

    def __init__(
        self, path: Location, manifest: Manifest, found: Mapping[str, Status | None] | None = None
    ) -> None:
        """`found` is what the folder held when the manifest was read."""
        self.path = path
        self._manifest = manifest
        self._revisions = {name: each.revision for name, each in (found or {}).items() if each}

    def __repr__(self) -> str:
        return f"<corpusmill.Dataset {self._manifest.task} at {self.path}>"

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json."""
        return self._manifest.to_dict()

    def files(self, split: str = TRAIN) -> list[str]:
        """The paths of a split's shards, by pass and then in input order."""
        return [str(self.path / shard.name) for shard in self._shards(split)]

    def num_records(self, split: str = TRAIN) -> int:
        """The records in one epoch of a split. For roberta, that is all of its passes."""
        return sum(shard.records for shard in self._shards(split))

    def to_numpy(
        self,
        batch_size: int | None = 32,
        *,
        split: str = TRAIN,
        seed: int = 0,
        shuffle: bool = True,
        repeat: bool = False,
        drop_remainder: bool = False,
        rank: int = 0,
        world_size: int = 1,
        seq2seq_mask: bool | None = None,
        record_numbers: bool = False,
        **task_options: Any,
    ) -> numpy.NumpyLoader:
        """An iterable of batches with Hugging Face's names. Each iteration is the next epoch."""
        options = batches.LoadOptions(
            batch_size,
            split,
            seed,
            shuffle,
            repeat,
            drop_remainder,
            rank,
            world_size,
            seq2seq_mask,
            record_numbers,
        )
        return numpy.NumpyLoader(self._loader_batches(options, task_options))

    def to_torch(
        self,
        batch_size: int | None = 32,
        *,
        split: str = TRAIN,
        seed: int = 0,
        shuffle: bool = True,
        repeat: bool = False,
        drop_remainder: bool = False,
        rank: int = 0,
        world_size: int = 1,
        seq2seq_mask: bool | None = None,
        record_numbers: bool = False,
        model: Any = None,
        **task_options: Any,
    ) -> torch.TorchLoader:
        """The same as an `IterableDataset` of tensors. For `Trainer`, pass `batch_size=None`.

        Given the `transformers` model, it fits the batches to it, and has it keep packed articles
        apart. It raises UsageError if that model cannot.
        """
        options = batches.LoadOptions(
            batch_size,
            split,
            seed,
            shuffle,
            repeat,
            drop_remainder,
            rank,
            world_size,
            seq2seq_mask,
            record_numbers,
        )
        if model is not None:
            task_options = self._fitted_to(model, task_options)
        return torch.TorchLoader(self._loader_batches(options, task_options))

    def to_tf(
        self,
        batch_size: int = 32,
        *,
        split: str = TRAIN,
        seed: int = 0,
        shuffle: bool = True,
        repeat: bool = False,
        drop_remainder: bool = False,
        rank: int = 0,
        world_size: int = 1,
        record_numbers: bool = False,
        **task_options: Any,
    ) -> Any:
        """A `tf.data.Dataset` of `(x, y)` batches, with the names that bert4keras models use."""
        batches.check_whole("batch_size", batch_size, 1)
        options = batches.LoadOptions(
            batch_size,
            split,
            seed,
            shuffle,
            repeat,
            drop_remainder,
            rank,
            world_size,
            record_numbers=record_numbers,
            is_for_keras=True,
        )
        return tensorflow.load_tf(self._loader_batches(options, task_options))

    def windows(
        self, num_steps: int = 35, *, seed: int = 0, offset: int | None = None
    ) -> torch.TorchWindows:
        """A windows dataset's `(x, y)` pairs by number, for PyTorch's samplers."""
        if self._manifest.task != "windows":
            raise UsageError(
                f"{self.path} is {self._manifest.task}. Use `corpusmill build windows`."
            )
        options = batches.LoadOptions(None, TRAIN, seed, False, False, False, 0, 1)
        return torch.TorchWindows(self._request(options), num_steps, offset)

    def _fitted_to(self, model: Any, task_options: dict[str, Any]) -> dict[str, Any]:
        if self._manifest.task not in registry.PRETRAINING:
            raise UsageError(f"a {self._manifest.task} dataset needs no model. Leave it out.")
        given = {name: value for name, value in task_options.items() if value is not None}
        fitted = models.loader_arguments(model)
        if self._is_packed and given.get("article_mask", "positions") == "positions":
            models.keep_articles_apart(model)
            given["article_mask"] = pretraining.BY_MODEL
        return fitted | given

    @property
    def _is_packed(self) -> bool:
        return separation.is_packed(self._manifest.settings)

    def _loader_batches(
        self, options: batches.LoadOptions, task_options: dict[str, Any]
    ) -> batches.Batches:
        return self._batches(options, partial(registry.batches_for, task_options=task_options))

    def _batches(self, options: batches.LoadOptions, make: batches.Maker) -> batches.Batches:
        return make(self._request(options))

    def _request(self, options: batches.LoadOptions) -> batches.Request:
        shards = [
            SeenShard(**vars(shard), revision=self._revisions.get(shard.name))
            for shard in self._shards(options.split)
        ]
        return batches.Request(self.path, self._manifest, shards, options)

    def _shards(self, split: str) -> list[Shard]:
        return self._manifest.shards_of(split, self.path)


def open_dataset(folder: Location) -> Dataset:
    try:
        found = statuses(folder)  # first, so that no newer file can pass for this manifest's
    except OSError as error:
        raise DatasetError(f"{folder}: {reason(error)}. Check access to it.") from None
    manifest = read_manifest(folder)
    indexes = {names.index_name(shard.name, manifest.settings) for shard in manifest.shards}
    for shard in *manifest.shards, *(file for file in manifest.files if file.name in indexes):
        if not (status := found.get(shard.name)) or status.size != shard.bytes:
            problem = f"not {shard.bytes:,} bytes long" if status else "missing"
            raise DatasetError(
                f"{folder / shard.name} is {problem}, so the dataset is incomplete. `corpusmill "
                "verify` lists all the damage; copy or build the dataset again."
            )
    return Dataset(folder, manifest, found)
