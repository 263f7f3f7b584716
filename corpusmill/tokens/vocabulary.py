"""Either kind of vocabulary: a pretrained model's tokenizer, or one from `corpusmill vocab`."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corpusmill.dataset.names import COUNTED_VOCAB
from corpusmill.errors import UsageError
from corpusmill.settings import SpecialTokenOptions
from corpusmill.storage import client_errors, location, open_file
from corpusmill.tokens.loading import read_tokenizer
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.vocab import FORMAT, Vocab, vocab_to_text


@dataclass(frozen=True)
class Counted:
    """A Vocab, with what a build asks of a Tokenizer."""

    vocab: Vocab

    @cached_property
    def files(self) -> dict[str, str]:
        return {COUNTED_VOCAB: vocab_to_text(self.vocab)}

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.files[COUNTED_VOCAB].encode()).hexdigest()

    @property
    def vocab_size(self) -> int:
        return len(self.vocab)

    @property
    def settings(self) -> dict[str, Any]:
        facts = {"sha256": self.sha256, "vocab_size": self.vocab_size}
        return {"tokenizer": facts, "token": self.vocab.token}


Vocabulary = Tokenizer | Counted


def load_vocabulary(name: str, lower_case: bool | None, flags: SpecialTokenOptions) -> Vocabulary:
    if not _is_counted(name):
        return read_tokenizer(name, lower_case, flags)
    flags.refuse_any(f"{name} has no special tokens")
    if lower_case:
        raise UsageError(f"{name} was counted from text in its own case. Leave --lower_case out.")
    return Counted(Vocab.load(name))


def _is_counted(name: str) -> bool:
    path = location(name, "--vocab")
    with suppress(OSError), client_errors():  # read_tokenizer explains those
        if (path / COUNTED_VOCAB).exists():
            return True
        with open_file(path) as file:
            return FORMAT.encode() in file.read(200)
    return False
