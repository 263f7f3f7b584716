"""The tokenizer or vocabulary that was saved with a dataset."""

import hashlib

import tokenizers

from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import MANIFEST, VOCABULARIES
from corpusmill.errors import DatasetError
from corpusmill.storage import Location, read_bytes, reason
from corpusmill.tokens.roles import Role
from corpusmill.tokens.sources import TOKENIZER
from corpusmill.tokens.special import SpecialIds
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.vocab import COUNTED_VOCAB, Vocab, vocab_from_text


def stored_library(folder: Location, manifest: Manifest) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_str(_checked_text(folder / TOKENIZER, manifest))


def stored_tokenizer(folder: Location, manifest: Manifest) -> Tokenizer:
    """With the roles that its build chose, which today's rules might not."""
    library = stored_library(folder, manifest)
    special = SpecialIds(**manifest.settings.tokenizer["special_ids"])
    ids = dict(zip(("pad", "unk", "bos", "eos", "mask"), special, strict=True))
    roles = {
        role: Role(str(library.id_to_token(token_id)), token_id, MANIFEST)
        for role, token_id in ids.items()
        if token_id is not None
    }
    return Tokenizer.from_library(
        library, str(folder / TOKENIZER), manifest.settings.lower_case, roles
    )


def stored_vocab(folder: Location, manifest: Manifest) -> Vocab:
    return vocab_from_text(_checked_text(folder / COUNTED_VOCAB, manifest))


def vocabulary_files(folder: Location, manifest: Manifest) -> dict[str, bytes]:
    files = [file for file in manifest.files if file.name in VOCABULARIES]
    return {file.name: _checked_bytes(folder / file.name, file.sha256) for file in files}


def _checked_text(path: Location, manifest: Manifest) -> str:
    return _checked_bytes(path, manifest.settings.tokenizer["sha256"]).decode()


def _checked_bytes(path: Location, sha256: str) -> bytes:
    try:
        data = read_bytes(path)
    except OSError as error:
        raise DatasetError(f"{path}: {reason(error)}. Copy it along with the shards.") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise DatasetError(f"{path}: changed since the dataset was built. Restore it.")
    return data
