"""One dataset, opened for training."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pkgutil import resolve_name
from typing import Any, Concatenate, ParamSpec, TypeVar

from etils import epy

from corpusmill.batch import TRAIN
from corpusmill.batching.options import LoadOptions, check_whole
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, Shard, read_manifest
from corpusmill.dataset.shard_reader import SeenShard
from corpusmill.errors import DatasetError, UsageError
from corpusmill.storage import Location, Status, reason, statuses
from corpusmill.task_traits import traits_of


def _say_what_to_install(error: Exception) -> None:
    if isinstance(error, ModuleNotFoundError):
        error.add_note(f"this loader needs it: pip install {error.name}")


with epy.lazy_imports(error_callback=_say_what_to_install):  # opening a dataset needs none
    from corpusmill.batching import batches
    from corpusmill.loaders import models, numpy, tensorflow, torch
    from corpusmill.records import separation
    from corpusmill.tasks import pretraining

Arguments = ParamSpec("Arguments")
Loader = TypeVar("Loader")


def _taking(
    make: Callable[Arguments, LoadOptions],
) -> Callable[
    [Callable[[Dataset, LoadOptions], Loader]], Callable[Concatenate[Dataset, Arguments], Loader]
]:
    """Lets a method of `options` be called with the arguments that make them, which type checkers
    and `help` then show as its own.
    """

    def decorate(method: Callable[[Dataset, LoadOptions], Loader]) -> Any:
        @wraps(method)
        def call(self: Dataset, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Loader:
            return method(self, make(*args, **kwargs))

        own = inspect.signature(method)
        shown = own.parameters["self"], *inspect.signature(make).parameters.values()
        vars(call)["__signature__"] = own.replace(parameters=shown)
        return call

    return decorate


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

    @_taking(LoadOptions)
    def to_numpy(self, options: LoadOptions) -> numpy.NumpyLoader:
        """An iterable of batches with Hugging Face's names. Each iteration is the next epoch."""
        return numpy.NumpyLoader(self._loader_batches(options))

    @_taking(LoadOptions)
    def to_torch(self, options: LoadOptions) -> torch.TorchLoader:
        """The same as an `IterableDataset` of tensors. For `Trainer`, pass `batch_size=None`.

        Given `model=`, a model of `transformers`, it fits the batches to it, and has it keep packed
        articles apart. It raises UsageError if that model cannot.
        """
        if (model := options.task_options.pop("model", None)) is not None:
            options.task_options = self._fitted_to(model, options.task_options)
        return torch.TorchLoader(self._loader_batches(options))

    @_taking(LoadOptions)
    def to_tf(self, options: LoadOptions) -> Any:
        """A `tf.data.Dataset` of `(x, y)` batches, with the names that bert4keras models use."""
        check_whole("batch_size", options.batch_size, 1)
        if options.seq2seq_mask is not None:
            raise UsageError("to_tf takes no argument seq2seq_mask: Keras models make that mask.")
        options.is_for_keras = True
        return tensorflow.load_tf(self._loader_batches(options))

    def windows(
        self, num_steps: int = 35, *, seed: int = 0, offset: int | None = None
    ) -> torch.TorchWindows:
        """A windows dataset's `(x, y)` pairs by number, for PyTorch's samplers."""
        if not traits_of(self._manifest.task).is_stream:
            raise UsageError(
                f"{self.path} is {self._manifest.task}. Use `corpusmill build windows`."
            )
        return torch.TorchWindows(self._request(LoadOptions(seed=seed)), num_steps, offset)

    def _fitted_to(self, model: Any, task_options: dict[str, Any]) -> dict[str, Any]:
        if not traits_of(self._manifest.task).objective:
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

    def _loader_batches(self, options: LoadOptions) -> batches.Batches:
        make = partial(_batches_for, task_options=options.task_options)
        # A loader keeps its options, and is pickled with them. The task's own may not allow that.
        return self._batches(options.changed(task_options={}), make)

    def _batches(self, options: LoadOptions, make: batches.Maker) -> batches.Batches:
        return make(self._request(options))

    def _request(self, options: LoadOptions) -> batches.Request:
        shards = [
            SeenShard(**vars(shard), revision=self._revisions.get(shard.name))
            for shard in self._shards(options.split)
        ]
        return batches.Request(self.path, self._manifest, shards, options)

    def _shards(self, split: str) -> list[Shard]:
        return self._manifest.shards_of(split, self.path)


def _batches_for(request: batches.Request, task_options: Mapping[str, Any]) -> batches.Batches:
    """Finds the batches that a dataset's task makes, and refuses what its loaders cannot give."""
    task = request.manifest.task
    traits = traits_of(task)
    if request.options.seq2seq_mask and not traits.is_seq2seq:
        raise UsageError(f"seq2seq_mask is for unilm, and {request.folder} is {task}.")
    if request.options.record_numbers and traits.is_stream:
        raise UsageError("a window is cut anew at each epoch, and is no record with a number.")
    if request.manifest.is_text:
        raise UsageError(
            f"{request.folder} holds text. Pass it as --input to a build that tokenizes."
        )
    if request.manifest.output_format == "megatron":
        raise UsageError(
            f"{request.folder} holds unpacked articles for Megatron's own loader. `corpusmill "
            "inspect` prints its flags."
        )
    make: Callable[..., batches.Batches] = resolve_name(traits.batches)
    _, *known = inspect.signature(make).parameters
    if unknown := task_options.keys() - known:
        own = f"Its own are {', '.join(known)}." if known else "Leave it out."
        raise UsageError(f"a {task} dataset's loaders take no argument {min(unknown)}. {own}")
    return make(request, **task_options)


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
