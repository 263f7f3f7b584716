"""Which batches a task's records make. A task that is not listed gets its features as stored."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from corpusmill.batching.batches import Batches, Request
from corpusmill.batching.streamed import stored_batches
from corpusmill.errors import UsageError
from corpusmill.tasks.classify.batches import labelled_batches
from corpusmill.tasks.dialogue.batches import DialogueBatches
from corpusmill.tasks.pretraining.batches import pretraining_batches
from corpusmill.tasks.windows.batches import WindowBatches

PRETRAINING = "roberta", "gpt", "unilm"

_BY_TASK: dict[str, Callable[..., Batches]] = {
    **dict.fromkeys(PRETRAINING, pretraining_batches),
    "dialogue": DialogueBatches,
    "classify": labelled_batches,
    "windows": WindowBatches,
}


def batches_for(request: Request, task_options: Mapping[str, Any]) -> Batches:
    task = request.manifest.task
    if request.options.seq2seq_mask and task != "unilm":
        raise UsageError(f"seq2seq_mask is for unilm, and {request.folder} is {task}.")
    if request.options.record_numbers and task == "windows":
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
    make = _BY_TASK.get(task, stored_batches)
    _, *known = inspect.signature(make).parameters
    if unknown := task_options.keys() - known:
        own = f"Its own are {', '.join(known)}." if known else "Leave it out."
        raise UsageError(f"a {task} dataset's loaders take no argument {min(unknown)}. {own}")
    return make(request, **task_options)
