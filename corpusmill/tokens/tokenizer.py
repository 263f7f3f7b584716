"""A tokenizer as a value: small enough to send to workers, complete enough to save."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tokenizers

from corpusmill.arrays import BoolArray, IdArray
from corpusmill.dataset.names import TOKENIZER, VOCAB
from corpusmill.errors import InputError
from corpusmill.tokens.special import MASK, SpecialIds, find_special_ids, is_word_piece

_RESERVED = re.compile(r"\[\w+\]|</?\w+>")  # [unused7], <S>


def is_reserved(token: str) -> bool:
    return _RESERVED.fullmatch(token) is not None


def has_capitals(tokens: Iterable[str]) -> bool:
    """
    >>> has_capitals(["[CLS]", "<S>", "linux", "码"]), has_capitals(["Linux"])
    (False, True)
    """
    return any(token != token.lower() and not is_reserved(token) for token in tokens)


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """What `load_tokenizer` returns."""

    name: str
    lower_case: bool
    special_ids: SpecialIds
    is_word_piece: bool
    vocab_size: int
    tokenizer_json: str = field(repr=False)
    vocab_txt: str = field(repr=False)
    ordinary_ids: IdArray = field(repr=False)  # what a masked token may be replaced with
    continues_word: BoolArray = field(repr=False)  # by id: whether it is a ## piece

    @classmethod
    def from_library(cls, library: tokenizers.Tokenizer, name: str, lower: bool) -> "Tokenizer":
        ids = library.get_vocab()
        special_ids = find_special_ids(library, name)
        special = [library.id_to_token(each) for each in special_ids if each is not None]
        library.add_special_tokens([*dict.fromkeys(special)])
        added = library.get_added_tokens_decoder()
        tokens = [""] * (max(ids.values()) + 1)
        for token, token_id in ids.items():
            tokens[token_id] = token
        ordinary = [
            token_id
            for token_id, token in enumerate(tokens)
            if token
            and not is_reserved(token)
            and not (token_id in added and added[token_id].special)
        ]
        if not ordinary:
            raise InputError(f"{name}: the vocabulary has special tokens only. Check --vocab.")
        prefix = getattr(library.model, "continuing_subword_prefix", None) or ()
        return cls(
            name=name,
            lower_case=lower,
            special_ids=special_ids,
            is_word_piece=is_word_piece(library),
            vocab_size=len(tokens),
            tokenizer_json=library.to_str(),
            vocab_txt="".join(token.replace("\n", "\\n") + "\n" for token in tokens),
            ordinary_ids=np.array(ordinary, np.int32),
            continues_word=np.array([token.startswith(prefix) for token in tokens]),
        )

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.tokenizer_json.encode()).hexdigest()

    @property
    def files(self) -> dict[str, str]:
        return {VOCAB: self.vocab_txt, TOKENIZER: self.tokenizer_json}

    @property
    def settings(self) -> dict[str, Any]:
        """What the manifest says of it."""
        special_ids = self.special_ids._asdict()
        facts = {"sha256": self.sha256, "vocab_size": self.vocab_size, "special_ids": special_ids}
        return {"tokenizer": facts, "lower_case": self.lower_case}

    def library(self) -> tokenizers.Tokenizer:
        """The library's tokenizer, set to treat a literal `[MASK]` in an article as text."""
        library = tokenizers.Tokenizer.from_str(self.tokenizer_json)
        library.encode_special_tokens = True
        return library

    def require_word_piece(self) -> None:
        if not self.is_word_piece:
            raise InputError(
                f"{self.name}: not a WordPiece vocabulary, which --compat bert4keras needs. Drop "
                "that flag, or pass another --vocab."
            )

    def require_mask_id(self) -> int:
        if self.special_ids.mask is None:
            raise InputError(
                f"{self.name}: no {MASK} in the vocabulary, and masking needs it. Add it, or "
                "pass another --vocab."
            )
        return self.special_ids.mask
