"""Which batches a task's records make. A task that is not listed gets its features as stored."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from corpusmill.errors import UsageError
from corpusmill.loaders.batches import Batches, Request
from corpusmill.loaders.decoding import Decoder
from corpusmill.loaders.dialogue import DialogueBatches
from corpusmill.loaders.stored import labelled_batches, stored_batches
from corpusmill.loaders.streamed import StreamedBatches
from corpusmill.loaders.windows import WindowBatches


def _pretraining_batches(request: Request, *, article_mask: bool = True) -> Batches:
    manifest, seq2seq_mask = request.manifest, request.options.seq2seq_mask
    decode = Decoder(request.folder, manifest).inputs
    batches = StreamedBatches(
        request, partial(decode, seq2seq_mask=seq2seq_mask, article_mask=article_mask)
    )
    batches.may_stack = not (article_mask and manifest.options.get("packing") == "dense")
    return batches


_BY_TASK: dict[str, Callable[..., Batches]] = {
    **dict.fromkeys(["roberta", "gpt", "unilm"], _pretraining_batches),
    "dialogue": DialogueBatches,
    "classify": labelled_batches,
    "windows": WindowBatches,
}


def batches_for(request: Request, task_options: Mapping[str, Any]) -> Batches:
    task = request.manifest.task
    if request.options.seq2seq_mask and task != "unilm":
        raise UsageError(f"seq2seq_mask is for unilm, and {request.folder} is {task}.")
    make = _BY_TASK.get(task, stored_batches)
    _, *known = inspect.signature(make).parameters
    if unknown := task_options.keys() - known:
        own = f"Its own are {', '.join(known)}." if known else "Leave it out."
        raise UsageError(f"a {task} dataset's loaders take no argument {min(unknown)}. {own}")
    return make(request, **task_options)
