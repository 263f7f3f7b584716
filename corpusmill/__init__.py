"""Read datasets that `corpusmill build` wrote. Importing this package does not import Beam."""

from typing import TYPE_CHECKING

from corpusmill.dataset.reader import Dataset, open
from corpusmill.errors import CorpusmillError, DatasetError, InputError, UsageError
from corpusmill.text.splitter import split_sentences
from corpusmill.vocab import Vocab

if TYPE_CHECKING:
    from corpusmill.collating.collator import Collator

__version__ = "0.1.0"

__all__ = [
    "Collator",
    "CorpusmillError",
    "Dataset",
    "DatasetError",
    "InputError",
    "UsageError",
    "Vocab",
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
