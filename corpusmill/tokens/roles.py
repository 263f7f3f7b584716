"""Choosing which tokens start, end, pad and mask, and remembering why."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import orjson
import tokenizers
from tokenizers import AddedToken, models, processors

from corpusmill.errors import UsageError, warn
from corpusmill.settings import NO_TOKEN, SpecialTokenOptions
from corpusmill.tokens.special import CLS, MASK, PAD, SEP, UNK, is_word_piece

Configs = Mapping[str, Mapping[str, Any]]  # by file name, the one that wins first

_CONFIG_KEYS = {
    "pad": ["pad_token"],
    "unk": ["unk_token"],
    "bos": ["bos_token", "cls_token"],
    "eos": ["eos_token", "sep_token"],
    "mask": ["mask_token"],
}
_WELL_KNOWN = {  # BERT's name first
    "pad": [PAD, "<pad>", "<|pad|>", "<|padding|>"],
    "unk": [UNK, "<unk>"],
    "bos": [CLS, "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<｜begin▁of▁sentence｜>"],
    "eos": [SEP, "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"],
    "mask": [MASK, "<mask>"],
}
_ENDS_OF_TURNS = ("<|im_end|>", "<|eot_id|>", "<|eot|>", "<end_of_turn>", "<|end|>", "<|return|>")
_LOOKS_RESERVED = re.compile(r"<(?!0x..>).+>|\[.+\]")  # but <0x0A> is a byte of text
_PROBE = "a 1 的"


class Role(NamedTuple):
    token: str
    id: int
    source: str  # why this token was chosen


def choose_roles(
    library: tokenizers.Tokenizer, name: str, flags: SpecialTokenOptions, configs: Configs
) -> dict[str, Role]:
    """Flags decide first, then the tokenizer's config files, then well-known names.

    The library's tokenizer is changed to agree: each chosen token becomes a special one, and its
    template takes the start and end tokens that the flags name.
    """
    roles = {}
    for role in _CONFIG_KEYS:
        if (named := getattr(flags, f"{role}_token", None)) is not None:
            chosen = _named(library, name, f"--{role}_token", named)
        else:
            chosen = next(_candidates(library, name, role, configs), None)
        if chosen:
            roles[role] = chosen
            _mark_special(library, chosen)
    _agree_with_flags(library, roles, flags)
    if start := template_ids(library)[0]:
        if "bos" not in roles or roles["bos"].id not in start:
            roles["bos"] = Role(str(library.id_to_token(start[0])), start[0], "its template")
    elif flags.bos_token is None and "bos" in roles:
        for file, config in configs.items():
            if config.get("add_bos_token"):
                warn(
                    f"{name}: {file} asks for a start token, but tokenizer.json adds none, so "
                    f"articles get none. To write one, pass --bos_token '{roles['bos'].token}'."
                )
    return roles


def warn_of_chat_end(name: str, end: Role, vocab_txt: str) -> None:
    """A chat model's config names the token that ends a turn, not the one that ends a text."""
    if end.token in _ENDS_OF_TURNS:
        usual = [token for token in reversed(_WELL_KNOWN["eos"]) if f"{token}\n" in vocab_txt]
        remedy = f"pass --eos_token '{usual[0]}'" if usual else "use the base model's tokenizer"
        warn(f"{name}: {end.token} ends a chat model's turn. For plain text, {remedy}.")


def template_ids(library: tokenizers.Tokenizer) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer itself puts before a text, and after it."""
    encoding = library.encode(_PROBE)
    text = [index for index, added in enumerate(encoding.special_tokens_mask) if not added]
    return (encoding.ids[: text[0]], encoding.ids[text[-1] + 1 :]) if text else ([], [])


def special_tokens(library: tokenizers.Tokenizer) -> dict[str, int]:
    added = sorted(library.get_added_tokens_decoder().items())
    return {token.content: token_id for token_id, token in added if token.special}


def _named(library: tokenizers.Tokenizer, name: str, flag: str, token: str) -> Role | None:
    if token.lower() == NO_TOKEN:
        return None
    if _is_text(library, token):
        raise UsageError(
            f"{flag} {token!r} is ordinary text to {name}, so articles would spell it. Name one "
            "of its special tokens, or a new one such as '<|eod|>'."
        )
    if (token_id := library.token_to_id(token)) is not None:
        return Role(token, token_id, flag)
    library.add_special_tokens([token])
    role = Role(token, special_tokens(library)[token], f"{flag}, new")
    warn(f"{name} has no {token}, so it is added as id {role.id}. The model must gain that id.")
    return role


def _candidates(
    library: tokenizers.Tokenizer, name: str, role: str, configs: Configs
) -> Iterator[Role]:
    keys, names = _CONFIG_KEYS[role], _WELL_KNOWN[role]
    if role == "unk":  # what the model gives is a fact, whatever a file says
        own = getattr(library.model, "unk_token", None)
        if isinstance(library.model, models.Unigram):  # which tells it in no other way
            unknown_id = orjson.loads(library.model.__getstate__())["unk_id"]
            own = None if unknown_id is None else library.id_to_token(unknown_id)
        if own and (token_id := library.token_to_id(own)) is not None:
            yield Role(own, token_id, "its model")
    for key in keys:
        for file, config in configs.items():
            value = config.get(key)
            token = value.get("content") if isinstance(value, dict) else value
            if not token:
                continue
            token_id = library.token_to_id(token) if isinstance(token, str) else None
            if token_id is not None and not _is_text(library, token):
                yield Role(token, token_id, file)
            warn(f"{name}: {file} has {key} {token!r}, which is none of its special tokens.")
    if role == "bos" and any(config.get(keys[0], "") is None for config in configs.values()):
        return  # it says that there is none
    if is_word_piece(library) and (token_id := library.token_to_id(names[0])) is not None:
        yield Role(names[0], token_id, "its name")  # a vocab.txt marks no token as special
    special = special_tokens(library)
    for token in names:
        if token in special:
            yield Role(token, special[token], "its name")


def _is_text(library: tokenizers.Tokenizer, token: str) -> bool:
    """Whether articles need it, as they need `the` or a newline, and do not need `</s>`."""
    if _LOOKS_RESERVED.fullmatch(token) or token in special_tokens(library):
        return False
    return (
        library.token_to_id(token) is not None
        or len(library.encode(token, add_special_tokens=False)) < 2
    )


def _mark_special(library: tokenizers.Tokenizer, role: Role) -> None:
    """An added token keeps its other properties, such as `lstrip`."""
    added = library.get_added_tokens_decoder()
    token = added.get(role.id) or AddedToken(role.token, normalized=False)
    if not token.special:
        token.special = True
        library.add_special_tokens([token])


def _agree_with_flags(
    library: tokenizers.Tokenizer, roles: Mapping[str, Role], flags: SpecialTokenOptions
) -> None:
    """So that the saved tokenizer frames a prompt as the training data was framed."""
    before, after = own = template_ids(library)
    if flags.bos_token is not None:
        before = [roles["bos"].id] if "bos" in roles else []
    if flags.eos_token is not None and after:
        after = [roles["eos"].id]
    if (before, after) != own:
        parts = {"start": before, "end": after}
        library.post_processor = processors.TemplateProcessing(
            single="start $A end",
            pair="start $A end $B:1 end:1",
            special_tokens=[
                {"id": part, "ids": ids, "tokens": [*map(library.id_to_token, ids)]}
                for part, ids in parts.items()
            ],
        )
