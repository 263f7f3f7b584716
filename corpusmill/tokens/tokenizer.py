"""A tokenizer as a value: small enough to send to workers, complete enough to save."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import tokenizers
from isal import isal_zlib

from corpusmill.arrays import BoolArray, IdArray
from corpusmill.errors import InputError
from corpusmill.tokens.roles import Role, listed_special_tokens, template_ids
from corpusmill.tokens.sources import TOKENIZER, TOKENIZER_CONFIG, VOCAB
from corpusmill.tokens.special import MASK, SpecialIds
from corpusmill.tokens.support import Document, obstacle, steps_of

_RESERVED = re.compile(r"\[\w+\]|</?\w+>")  # [unused7], <S>
_SENTENCEPIECE = "tokenizer.model"
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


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
    roles: Mapping[str, Role]  # those of eos, bos, pad, unk and mask that it has
    start_ids: list[int]  # what it puts before a text
    is_word_piece: bool
    word_prefix: str  # of a piece that continues a word, as ## does, if it has one
    vocab_size: int
    slow_because: str | None  # why the library must do the work, and not our kernels
    kept_settings: Mapping[str, Any] = field(repr=False)  # the model's, such as chat_template
    sha256: str  # of its tokenizer.json
    # Each file is packed. As strings, a large tokenizer's would take 50 MB of each process.
    packed: Mapping[str, str] = field(repr=False)

    @classmethod
    def from_library(
        cls,
        library: tokenizers.Tokenizer,
        name: str,
        lower_case: bool,
        roles: Mapping[str, Role],
        kept_settings: Mapping[str, Any] | None = None,
    ) -> "Tokenizer":
        text = library.to_str()
        document = orjson.loads(text)
        model, tokens = document["model"], _tokens_by_id(document)
        is_word_piece = model["type"] == "WordPiece"
        lines = "".join(token.replace("\n", "\\n") + "\n" for token in tokens)
        return cls(
            name=name,
            lower_case=lower_case,
            roles=roles,
            start_ids=template_ids(library)[0],
            is_word_piece=is_word_piece,
            word_prefix=model.get("continuing_subword_prefix") or "",
            vocab_size=len(tokens),
            slow_because=obstacle(document),
            kept_settings=kept_settings or {},
            sha256=hashlib.sha256(text.encode()).hexdigest(),
            packed={VOCAB: _packed(lines.encode()), TOKENIZER: _packed(text.encode())},
        )

    def made_from(self, sentencepiece_model: bytes) -> "Tokenizer":
        packed = {**self.packed, _SENTENCEPIECE: _packed(sentencepiece_model)}
        return replace(self, packed=packed, slow_because=None)

    def with_document(self, document: Document) -> "Tokenizer":
        """Only for tokenizing: its hash and its size stay as they were."""
        return replace(self, packed={**self.packed, TOKENIZER: _packed(orjson.dumps(document))})

    @property
    def sentencepiece_model(self) -> bytes | None:
        return self.content(_SENTENCEPIECE) if _SENTENCEPIECE in self.packed else None

    def content(self, file_name: str) -> bytes:
        return bytes(isal_zlib.decompress(base64.b64decode(self.packed[file_name])))

    @property
    def vocab_txt(self) -> str:
        return self.content(VOCAB).decode()

    @property
    def tokenizer_json(self) -> str:
        return self.content(TOKENIZER).decode()

    def to_text(self) -> str:
        """For workers, which then need not build the library's tokenizer: that takes a second."""
        return json.dumps([getattr(self, each.name) for each in fields(self)])

    @classmethod
    def from_text(cls, text: str) -> "Tokenizer":
        name, lower_case, roles, *rest = json.loads(text)
        return cls(name, lower_case, {key: Role(*each) for key, each in roles.items()}, *rest)

    def __reduce__(self) -> tuple[Any, ...]:
        """Beam pickles a sample of the batches to learn their size, and each refers to this."""
        return Tokenizer, tuple(getattr(self, each.name) for each in fields(self))

    def id_of(self, role: str) -> int | None:
        return self.roles[role].id if role in self.roles else None

    @cached_property
    def special_ids(self) -> SpecialIds:
        """The end token stands in for a start or pad token that it lacks."""
        self.require_end_token()
        end = self.roles["eos"]
        pad, start = (self.roles.get(role, end).id for role in ("pad", "bos"))
        return SpecialIds(pad, self.id_of("unk"), start, end.id, self.id_of("mask"))

    @property
    def first_position(self) -> int:
        """RoBERTa and its kin, XLM-R among them, count positions from their pad id plus one."""
        tokens = {role: each.token for role, each in self.roles.items()}
        is_robertas = (tokens.get("bos"), tokens.get("pad")) == ("<s>", "<pad>")
        return self.roles["pad"].id + 1 if is_robertas else 0

    @cached_property
    def ordinary_ids(self) -> IdArray:
        """What a masked token may be replaced with."""
        document = orjson.loads(self.content(TOKENIZER))
        special = {token["id"] for token in document["added_tokens"] if token["special"]}
        tokens = enumerate(_tokens_by_id(document))
        ids = [n for n, token in tokens if token and not is_reserved(token) and n not in special]
        return np.array(ids, np.int32)

    @cached_property
    def continues_word(self) -> BoolArray:
        """By id: whether it is a ## piece."""
        tokens = _tokens_by_id(orjson.loads(self.content(TOKENIZER)))
        return np.array([token.startswith(self.word_prefix or ()) for token in tokens])

    @property
    def files(self) -> Mapping[str, str]:
        return _Files(self)

    def config(self) -> dict[str, Any]:
        """What `AutoTokenizer` needs to load it as it is, with our roles."""
        chosen = {name: role.token for name, role in self.roles.items()}
        tokens = {"bos": None, "pad": chosen.get("eos"), **chosen}
        if self.is_word_piece or "mask" in tokens:  # an encoder's tools use these names
            tokens |= {"cls": tokens["bos"], "sep": tokens.get("eos")}
        types = ["token_type_ids"] * self.is_word_piece
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", *types, "attention_mask"],
            **{f"{name}_token": token for name, token in sorted(tokens.items())},
            **self.kept_settings,
        }

    @property
    def settings(self) -> dict[str, Any]:
        """What the manifest says of it."""
        facts: dict[str, Any] = {"sha256": self.sha256, "vocab_size": self.vocab_size}
        if "eos" in self.roles:
            facts["special_ids"] = self.special_ids._asdict()
        facts["special_tokens"] = {name: role._asdict() for name, role in self.roles.items()}
        if "mask" in self.roles:
            facts["first_position"] = self.first_position
        if self.slow_because:
            facts["slow_because"] = self.slow_because
        return {"tokenizer": facts, "lower_case": self.lower_case}

    def document(self) -> Document:
        """Its tokenizer.json, changed so that no text gives a special token's id."""
        document: Document = orjson.loads(self.content(TOKENIZER))
        _hide_controls(document)
        return document

    def library(self) -> tokenizers.Tokenizer:
        """The library's tokenizer, set to treat a literal `[MASK]` in an article as text."""
        library = tokenizers.Tokenizer.from_buffer(orjson.dumps(self.document()))
        library.encode_special_tokens = True
        return library

    def require_end_token(self) -> None:
        if "eos" in self.roles:
            return
        listed = listed_special_tokens(tokenizers.Tokenizer.from_str(self.tokenizer_json))
        raise InputError(
            f"{self.name}: nothing says which token ends a text. Name one with --eos_token, or put "
            f"the model's {TOKENIZER_CONFIG} beside it. {listed}"
        )

    def require_mask_id(self) -> int:
        if "mask" not in self.roles:
            raise InputError(
                f"{self.name}: no {MASK} in the vocabulary, and masking needs it. Add it, or "
                "pass another --vocab."
            )
        return self.roles["mask"].id


@dataclass(frozen=True, eq=False)
class _Files(Mapping[str, str]):
    """Every batch has these, and only one is asked for them."""

    tokenizer: Tokenizer

    def __iter__(self) -> Iterator[str]:
        return iter((VOCAB, TOKENIZER, TOKENIZER_CONFIG))

    def __len__(self) -> int:
        return len([*iter(self)])

    def __getitem__(self, name: str) -> str:
        if name == TOKENIZER_CONFIG:
            return json.dumps(self.tokenizer.config(), indent=1, ensure_ascii=False) + "\n"
        return self.tokenizer.content(name).decode()


def _packed(data: bytes) -> str:
    return base64.b64encode(isal_zlib.compress(data)).decode()


def _tokens_by_id(document: Document) -> list[str]:
    """An id that no token has is an empty string."""
    vocab = document["model"]["vocab"]
    ids = vocab if isinstance(vocab, dict) else {piece: n for n, (piece, _) in enumerate(vocab)}
    ids = ids | {token["content"]: token["id"] for token in document["added_tokens"]}
    tokens = [""] * (max(ids.values(), default=-1) + 1)
    for token, token_id in ids.items():
        tokens[token_id] = token
    return tokens


def _hide_controls(document: Document) -> None:
    """Rename the special tokens that its model could spell.

    The library can be told not to match special tokens in text. But some models, such as XLM-R's
    and T5's, also hold them as ordinary pieces, and would still give their ids for such text.
    """
    model = document["model"]
    # Pre-tokenizers remove or replace spaces, and U+FFFF is reserved never to occur in text.
    names = {token: f" \uffff{n} " for n, token in enumerate(_spellable_controls(document))}
    if not names:
        return
    if model["type"] == "Unigram":
        model["vocab"] = [(names.get(piece, piece), score) for piece, score in model["vocab"]]
    else:
        model["vocab"] = {names.get(token, token): n for token, n in model["vocab"].items()}
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
    if model["type"] == "BPE":
        model["merges"] = [
            pair
            for pair in model["merges"]
            if names.keys().isdisjoint((*pair, _merged(model, pair)))
        ]
    for token in document["added_tokens"]:  # or they would be taken for new ones, and shift the ids
        token["content"] = names.get(token["content"], token["content"])


def _spellable_controls(document: Document) -> list[str]:
    model = document["model"]
    pieces = dict(model["vocab"]) if model["type"] == "Unigram" else model["vocab"]
    special = [token["content"] for token in document["added_tokens"] if token["special"]]
    # Text could not be written without a single character or byte, even if it is marked special.
    controls = [t for t in special if t in pieces and len(t) > 1 and not _BYTE.fullmatch(t)]
    splitters = [step["type"] for step in steps_of(document["pre_tokenizer"])]
    if model["type"] == "WordPiece" and "BertPreTokenizer" in splitters:  # it splits off brackets
        return []
    if controls and model["type"] == "BPE" and not model["ignore_merges"]:
        results = {_merged(model, pair) for pair in model["merges"]}
        return [token for token in controls if token in results]
    return controls


def _merged(model: Document, pair: list[str]) -> str:
    return pair[0] + pair[1].removeprefix(model["continuing_subword_prefix"] or "")
