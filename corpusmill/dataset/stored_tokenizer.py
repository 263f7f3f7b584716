"""The tokenizer or vocabulary that was saved with a dataset."""

import hashlib

import tokenizers

from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import COUNTED_VOCAB, TOKENIZER
from corpusmill.errors import DatasetError
from corpusmill.storage import Location, read_bytes, reason
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.vocab import Vocab, vocab_from_text


def stored_tokenizer(folder: Location, manifest: Manifest) -> Tokenizer:
    path = folder / TOKENIZER
    library = tokenizers.Tokenizer.from_str(_checked_text(path, manifest))
    return Tokenizer.from_library(library, str(path), manifest.options["lower_case"])


def stored_vocab(folder: Location, manifest: Manifest) -> Vocab:
    return vocab_from_text(_checked_text(folder / COUNTED_VOCAB, manifest))


def _checked_text(path: Location, manifest: Manifest) -> str:
    try:
        data = read_bytes(path)
    except OSError as error:
        raise DatasetError(f"{path}: {reason(error)}. Copy it along with the shards.") from None
    if hashlib.sha256(data).hexdigest() != manifest.tokenizer["sha256"]:
        raise DatasetError(f"{path}: changed since the dataset was built. Restore it.")
    return data.decode()
