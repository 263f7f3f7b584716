"""Read datasets that `corpusmill build` wrote. Importing this package does not import Beam."""

from corpusmill.dataset.reader import Dataset, open
from corpusmill.errors import CorpusmillError, DatasetError, InputError, UsageError
from corpusmill.text.splitter import split_sentences
from corpusmill.vocab import Vocab

__version__ = "0.1.0"

__all__ = [
    "CorpusmillError",
    "Dataset",
    "DatasetError",
    "InputError",
    "UsageError",
    "Vocab",
    "open",
    "split_sentences",
]
