"""Finds the batches that a dataset's task makes, and refuses what its loaders cannot give."""

import inspect
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from corpusmill.batching.batches import Batches, Request
from corpusmill.errors import UsageError
from corpusmill.task_traits import traits_of


def batches_for(request: Request, task_options: Mapping[str, Any]) -> Batches:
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
    make: Callable[..., Batches] = resolve_name(traits.batches)
    _, *known = inspect.signature(make).parameters
    if unknown := task_options.keys() - known:
        own = f"Its own are {', '.join(known)}." if known else "Leave it out."
        raise UsageError(f"a {task} dataset's loaders take no argument {min(unknown)}. {own}")
    return make(request, **task_options)
