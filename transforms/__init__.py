"""corpusmill's steps as Beam transforms, for pipelines of your own. See docs/transforms.md."""

from typing import Any

from corpusmill.reading.options import InputOptions
from corpusmill.records.options import MaskPolicy
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.curating import CURATING
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.words.segmenter import Segmenter
from transforms import steps as _steps
from transforms.batch_texts import BatchTexts
from transforms.deduplicate import Deduplicate
from transforms.read import ReadArticles
from transforms.serialize import SerializeExamples
from transforms.steps import *  # noqa: F403
from transforms.write import WriteExamples

__all__ = [
    "BatchTexts",
    "Deduplicate",
    "InputOptions",
    "MaskPolicy",
    "OutputOptions",
    "ReadArticles",
    "Segmenter",
    "SerializeExamples",
    "WriteExamples",
    "load_tokenizer",
]
__all__ += _steps.__all__

# Every other step that curates is public under its own name, with its flags as arguments.
_NAMED = *__all__, "Rewrite", "FilterTexts", "DropDuplicates"  # CleanArticles, and Deduplicate
_NAMED += "KeepIfScored", "RemoveRepeatedLines"  # KeepIf again, and one that needs a prepass
_OTHERS: dict[str, Any] = {
    step.__name__: _steps.public(step) for step in CURATING if step.__name__ not in _NAMED
}
__all__ += _OTHERS


def __getattr__(name: str) -> Any:
    if name not in _OTHERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _OTHERS[name]
