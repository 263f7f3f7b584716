"""Build datasets, and load them for training. Importing this package does not import Beam."""

from importlib import import_module
from typing import TYPE_CHECKING

from corpusmill.errors import (
    CorpusmillError,
    CorpusmillWarning,
    DatasetError,
    InputError,
    UsageError,
)
from corpusmill.launcher import build
from corpusmill.loaders.dataset import Dataset
from corpusmill.loaders.mixture import Mixture
from corpusmill.loaders.opening import mix, open
from corpusmill.text import split_sentences
from corpusmill.versions import __version__ as __version__
from corpusmill.vocab import Vocab

if TYPE_CHECKING:
    from corpusmill.collating.collator import Collator
    from corpusmill.loaders.models import keep_articles_apart as keep_articles_apart

__all__ = [
    "Collator",
    "CorpusmillError",
    "CorpusmillWarning",
    "Dataset",
    "DatasetError",
    "InputError",
    "Mixture",
    "UsageError",
    "Vocab",
    "build",
    "mix",
    "open",
    "split_sentences",
]

# The second is not in __all__, so that `import *` works without PyTorch.
_LAZY = {
    "Collator": "corpusmill.collating.collator",
    "keep_articles_apart": "corpusmill.loaders.models",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """These need NumPy or PyTorch, for which `corpusmill --help` should not wait."""
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
