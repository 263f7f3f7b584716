"""Build datasets, and load them for training. Importing this package does not import Beam."""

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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The collator needs NumPy, for which `corpusmill --help` should not wait."""
        if name != "Collator":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from corpusmill.collating.collator import Collator

        return Collator
