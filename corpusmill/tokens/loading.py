"""Making a tokenizer from a file, a folder or a Hugging Face name."""

import json
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from corpusmill.arrays import ByteArray
from corpusmill.errors import CorpusmillWarning, InputError, warn
from corpusmill.storage import read_lines, read_small_file, read_text
from corpusmill.tokens.formats import kind_of
from corpusmill.tokens.formats.byte_level import from_ranks, from_vocab_and_merges
from corpusmill.tokens.formats.sentencepiece import SentencePieceModel
from corpusmill.tokens.options import TokenizerOptions
from corpusmill.tokens.roles import Configs, Role, choose_roles, configured_token, special_tokens
from corpusmill.tokens.sources import CHAT_TEMPLATE, TOKENIZER_CONFIG, locate
from corpusmill.tokens.special import CLS, PAD, SEP, UNK, is_word_piece
from corpusmill.tokens.tables import own_code, tables_of
from corpusmill.tokens.tokenizer import Tokenizer, has_capitals, is_reserved
from corpusmill.user_cache import cached_arrays

_NEVER_IN_UTF8 = {chr(byte) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}
_CHINESE = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]")
_FEWEST_CACHED_BYTES = 300_000  # a smaller file loads in a blink
_WORD_PIECE = b'"max_input_chars_per_word"'  # a setting that no other model has
_BERTS_ROLES = {"pad": PAD, "unk": UNK, "bos": CLS, "eos": SEP}
_KEPT_SETTINGS = (
    CHAT_TEMPLATE,
    "model_max_length",
    "padding_side",
    "truncation_side",
    "clean_up_tokenization_spaces",
)


def load_tokenizer(
    vocab: str | os.PathLike[str],
    *,
    lower_case: bool | None = None,
    eos_token: str | None = None,
    bos_token: str | None = None,
    pad_token: str | None = None,
    split_rule: str | None = None,
    special_ids: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Load a tokenizer. Unless told, it lower-cases when its vocabulary has no capitals."""
    flags = TokenizerOptions(
        eos_token=eos_token,
        bos_token=bos_token,
        pad_token=pad_token,
        split_rule=split_rule,
        special_ids=[f"{token}={n}" for token, n in special_ids.items()] if special_ids else None,
    )
    tokenizer = read_tokenizer(os.fspath(vocab), lower_case, flags)
    tokenizer.require_end_token()
    return tokenizer


def read_tokenizer(name: str, lower_case: bool | None, flags: TokenizerOptions) -> Tokenizer:
    """The same, but it may lack an end token."""
    source = locate(name)
    data = read_small_file(source.path, "--vocab")
    kind = kind_of(source.path.name, data)
    if kind == "pointer":
        raise InputError(f"{source.path}: only Git LFS's pointer to the file. Run `git lfs pull`.")
    if kind in ("vocab.txt", "tokenizer.json"):
        flags.refuse_what_is_told(name)
    if kind == "vocab.txt":
        library = _berts_library(read_lines(source.path, "--vocab"), name)
        return _finish(
            library, name, lower_case, flags, source.configs(decide_ids=False), is_berts=True
        )
    if kind == "tokenizer.json" and _WORD_PIECE in data:
        library = _parsed(read_text(source.path, "--vocab"), name)
        is_berts = is_word_piece(library) and None not in map(
            library.token_to_id, _BERTS_ROLES.values()
        )
        configs = source.configs(decide_ids=not is_berts)
        return _finish(library, name, lower_case, flags, configs, is_berts=is_berts)

    is_bare = kind != "tokenizer.json"
    configs = source.configs_of_bare_file() if is_bare else source.configs(decide_ids=True)
    merges = source.merges() if kind == "vocab.json" else ("", [])

    def make() -> Tokenizer:
        if kind == "sentencepiece":
            return _from_sentencepiece(name, data, lower_case, flags, configs)
        text = read_text(source.path, "--vocab")
        if kind == "tiktoken":
            text = json.dumps(from_ranks(name, text.split("\n"), configs, flags))
        elif kind == "vocab.json":
            text = json.dumps(from_vocab_and_merges(name, text, merges, configs, flags))
        return _finish(_parsed(text, name), name, lower_case, flags, configs)

    if len(data) < _FEWEST_CACHED_BYTES:
        return make()
    return _cached(
        make, data, json.dumps([name, lower_case, vars(flags), configs, merges]).encode()
    )


def _cached(make: Callable[[], Tokenizer], *sources: bytes) -> Tokenizer:
    """The library takes seconds to load a large one. Its warnings are given each time."""

    def as_arrays() -> list[ByteArray]:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", CorpusmillWarning)
            tokenizer = make()
        if not tokenizer.slow_because:
            tables_of(tokenizer)  # once here, or else each worker would make them for itself
        own = [str(each.message) for each in said if each.category is CorpusmillWarning]
        return [
            np.frombuffer(text.encode(), np.uint8)
            for text in (tokenizer.to_text(), json.dumps(own))
        ]

    text, said = (
        str(each.data, "utf-8")
        for each in cached_arrays("tokenizer", [*sources, *own_code()], as_arrays)
    )
    for message in json.loads(said):
        warn(message)
    return Tokenizer.from_text(text)


def _parsed(text: str, name: str) -> tokenizers.Tokenizer:
    try:
        return tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{name}: not a tokenizer.json ({error}). Check --vocab.") from None


def _from_sentencepiece(
    name: str, data: bytes, lower_case: bool | None, flags: TokenizerOptions, configs: Configs
) -> Tokenizer:
    flags.refuse_what_is_told(name, ["split_rule"])
    model = SentencePieceModel.read(name, data, configs)
    library = _parsed(json.dumps(model.document(name, configs, flags)), name)
    if lower_case is None:  # its own normalizer decides, whatever tokens it has
        lower_case = (
            _lowers(library) or configs.get(TOKENIZER_CONFIG, {}).get("do_lower_case") is True
        )
    configs = {**configs, "its model": model.config(configs)}
    tokenizer = _finish(library, name, lower_case, flags, configs)
    return tokenizer.made_from(model.to_bytes())


def tokenizer_from_tokens(lines: Sequence[str], name: str, lower_case: bool | None) -> Tokenizer:
    library = _berts_library(lines, name)
    return _finish(library, name, lower_case, TokenizerOptions(), {}, is_berts=True)


def _berts_library(lines: Sequence[str], name: str) -> tokenizers.Tokenizer:
    """BERT's tokenizer, with each token's id being its line number."""
    tokens = [line.strip(" \t") for line in lines]
    while tokens and not tokens[-1]:
        tokens.pop()
    ids = {token: number for number, token in enumerate(tokens) if token}
    if repeated := [n for n, token in enumerate(tokens) if token and ids[token] != n]:
        token, more = tokens[repeated[0]], len(repeated) - 1
        warn(
            f"{name}:{repeated[0] + 1}: {token!r:.60} is on line {ids[token] + 1} too, which gives "
            "its id. All ids are kept, but the saved copy calls this line "
            f"[unused_line_{repeated[0]}]"
            + (f", and renames {more:,} more repeats likewise." if more else ".")
        )
    # A blank line, or one repeated further down, keeps its id under a name that no text produces.
    for number, token in enumerate(tokens):
        if ids.get(token) != number:
            ids[f"[unused_line_{number}]"] = number
    library = tokenizers.Tokenizer(models.WordPiece(ids, unk_token=UNK))
    library.normalizer = normalizers.BertNormalizer()
    library.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    library.decoder = decoders.WordPiece()
    if CLS in ids and SEP in ids:
        library.post_processor = processors.BertProcessing((SEP, ids[SEP]), (CLS, ids[CLS]))
    return library


def _finish(
    library: tokenizers.Tokenizer,
    name: str,
    lower_case: bool | None,
    flags: TokenizerOptions,
    configs: Configs,
    *,
    is_berts: bool = False,
) -> Tokenizer:
    library.no_truncation()
    library.no_padding()
    vocabulary = library.get_vocab(with_added_tokens=False)
    if is_word_piece(library) and library.model.unk_token not in vocabulary:
        missing = [token for token in _BERTS_ROLES.values() if token not in vocabulary]
        raise _not_berts(name, missing or [library.model.unk_token])
    if lower_case is None:
        lower_case = not has_capitals(vocabulary)
    _set_case(library, name, lower_case)
    if getattr(library.normalizer, "handle_chinese_chars", False):
        words = [t for t in vocabulary if len(t.removeprefix("##")) > 1 and _CHINESE.search(t)]
        if words:
            warn(
                f"{name}: {len(words):,} tokens are Chinese words, such as {min(words)!r}, which "
                "this tokenizer never produces: it cuts Chinese into characters"
            )
    if isinstance(library.model, models.BPE):
        library.model.dropout = None  # its draws take no seed
    roles = choose_roles(library, name, flags, {} if is_berts else configs)
    if is_word_piece(library):
        lacking = {role: token for role, token in _BERTS_ROLES.items() if role not in roles}
        if flags.bos_token:
            lacking.pop("bos", None)
        if lacking:
            raise _not_berts(name, [*lacking.values()])
    special = special_tokens(library)
    if all(token in special or is_reserved(token) for token in vocabulary):
        raise InputError(f"{name}: the vocabulary has special tokens only. Check --vocab.")
    tokenizer = Tokenizer.from_library(
        library, name, lower_case, roles, _kept_settings(configs, roles)
    )
    if tokenizer.slow_because and _drops_bytes(library.model, vocabulary):  # the kernels count them
        warn(
            f"{name}: this BPE has no unknown token and lacks some bytes, so it drops the "
            "characters that it does not know, uncounted. Train it with the whole byte alphabet."
        )
    return tokenizer


def _not_berts(name: str, missing: Sequence[str]) -> InputError:
    return InputError(
        f"{name}: no {', '.join(missing)} in the vocabulary. Pass a BERT-style one to --vocab, "
        "with one token a line, or a BPE tokenizer.json."
    )


def _drops_bytes(model: models.Model, vocabulary: dict[str, int]) -> bool:
    needed = set(pre_tokenizers.ByteLevel.alphabet()) - _NEVER_IN_UTF8
    return isinstance(model, models.BPE) and not (
        model.unk_token or model.byte_fallback or needed <= vocabulary.keys()
    )


def _set_case(library: tokenizers.Tokenizer, name: str, lower_case: bool) -> None:
    normalizer, lowers = library.normalizer, _lowers(library)
    if isinstance(normalizer, normalizers.BertNormalizer):
        normalizer.lowercase = lower_case
    elif lower_case and not lowers:
        steps = [] if normalizer is None else [normalizer]
        library.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])
    elif lowers and not lower_case:
        raise InputError(f"{name}: its normalizer always lower-cases. Pass --lower_case.")


def _lowers(library: tokenizers.Tokenizer) -> bool:
    normalized = library.normalizer.normalize_str("A") if library.normalizer else "A"
    return "a" in normalized and "A" not in normalized


def _kept_settings(configs: Configs, roles: Mapping[str, Role]) -> dict[str, Any]:
    """The settings beside a model's tokenizer that change no id, and that its saved copy keeps."""
    config = configs.get(TOKENIZER_CONFIG, {})
    kept = {key: config[key] for key in _KEPT_SETTINGS if config.get(key) is not None}
    if CHAT_TEMPLATE in kept:
        kept[CHAT_TEMPLATE] = pinned(kept[CHAT_TEMPLATE], _replaced_tokens(configs, roles))
    return kept


def _replaced_tokens(configs: Configs, roles: Mapping[str, Role]) -> dict[str, str]:
    """The model's own special tokens, where the dataset gave their roles to others or to none."""
    replaced = {}
    for role in "bos", "eos", "pad":
        key = f"{role}_token"
        own = next(filter(None, (configured_token(each, key) for each in configs.values())), None)
        if isinstance(own, str) and (role not in roles or roles[role].token != own):
            replaced[key] = own
    return replaced


def pinned(template: Any, tokens: Mapping[str, str]) -> Any:
    """A template that says `eos_token` must go on ending turns with the model's own.

    >>> pinned("{{ text + eos_token }}", {"eos_token": "<|im_end|>", "bos_token": "<s>"})
    '{% set eos_token = "<|im_end|>" %}{{ text + eos_token }}'
    """
    if isinstance(template, list):  # several, each with a name
        return [pinned(each, tokens) for each in template]
    if isinstance(template, dict):
        return {key: pinned(each, tokens) for key, each in template.items()}
    used = [key for key in tokens if isinstance(template, str) and key in template]
    for key in used:
        # Jinja drops a newline that follows a tag, and a template may begin with one of its own.
        gap = "\n" * template.startswith("\n")
        template = (
            f"{{% set {key} = {json.dumps(tokens[key], ensure_ascii=False)} %}}{gap}{template}"
        )
    return template
