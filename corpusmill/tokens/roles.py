"""Choosing which tokens start, end, pad and mask, and remembering why."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import orjson
import tokenizers
from tokenizers import AddedToken, models, processors

from corpusmill.errors import InputError, UsageError, warn
from corpusmill.tokens.options import NO_TOKEN, TokenizerOptions
from corpusmill.tokens.sources import CHAT_TEMPLATE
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
# A chat model may have several, and the later a name came into use, the surer its meaning.
_ENDS_OF_TEXTS = [*reversed(_WELL_KNOWN["eos"]), "<EOS_TOKEN>", "[EOS]", "<|eos|>"]
_MARKS_A_TURN = re.compile(
    r"\W+(im_(start|end)|eo[tm](_id)?|end|return|user|role_end|(\w+.of.|\w+of)?turn(_token)?)\W+",
    re.I,
)
LOOKS_RESERVED = re.compile(r"<(?!0x..>).+>|\[.+\]")  # but <0x0A> is a byte of text
_PROBE = "a 1 的"
_SPECIAL_TOKENS_LISTED = 20


class Role(NamedTuple):
    token: str
    id: int
    source: str  # why this token was chosen


def choose_roles(
    library: tokenizers.Tokenizer, name: str, flags: TokenizerOptions, configs: Configs
) -> dict[str, Role]:
    """Flags decide first, then the tokenizer's config files, then well-known names.

    The library's tokenizer is changed to agree: each chosen token becomes a special one, and its
    template takes the start and end tokens that the flags name, or that the config asks for.
    """
    roles = {}
    for role in _CONFIG_KEYS:
        if (named := getattr(flags, f"{role}_token", None)) is not None:
            chosen = _named(library, name, f"--{role}_token", named)
        else:
            chosen = _for_plain_text(library, name, role, configs)
        if chosen:
            roles[role] = chosen
            _mark_special(library, chosen)
    _agree_with_roles(library, roles, flags, configs)
    start = template_ids(library)[0]
    if start and ("bos" not in roles or roles["bos"].id not in start):
        roles["bos"] = Role(str(library.id_to_token(start[0])), start[0], "its template")
    return roles


def configured_token(config: Mapping[str, Any], key: str) -> Any:
    value = config.get(key)
    return value.get("content") if isinstance(value, dict) else value


def listed_special_tokens(library: tokenizers.Tokenizer) -> str:
    """A sentence for the user who must choose among them."""
    special = [f"{token} ({token_id})" for token, token_id in special_tokens(library).items()]
    listed = ", ".join(special[:_SPECIAL_TOKENS_LISTED]) or "none"
    if (more := len(special) - _SPECIAL_TOKENS_LISTED) > 0:
        listed += f" and {more:,} more"
    return f"Its special tokens: {listed}."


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


def _for_plain_text(
    library: tokenizers.Tokenizer, name: str, role: str, configs: Configs
) -> Role | None:
    """A chat model's config names the tokens around a turn, and articles are no turns."""
    first = next(_candidates(library, name, role, configs), None)
    if first and role == "bos" and not _asks_for_start(configs):
        return None if _MARKS_A_TURN.fullmatch(first.token) else first
    if not first or role != "eos" or first.token in _ENDS_OF_TEXTS:
        return first
    surely_ends_turn = _MARKS_A_TURN.fullmatch(first.token)
    templates = [str(config.get(CHAT_TEMPLATE)) for config in configs.values()]
    if surely_ends_turn or any(first.token in template for template in templates):
        special = special_tokens(library)
        for token in _ENDS_OF_TEXTS:
            if token in special:
                return Role(token, special[token], f"its name, since {first.token} ends a turn")
    if surely_ends_turn:
        raise InputError(
            f"{name}: {first.token} ends a chat model's turn, and nothing says which token ends a "
            f"text. Name the base model's with --eos_token. {listed_special_tokens(library)}"
        )
    return first


def _asks_for_start(configs: Configs) -> bool:
    return any(config.get("add_bos_token") is True for config in configs.values())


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
            if not (token := configured_token(config, key)):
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
    if LOOKS_RESERVED.fullmatch(token) or token in special_tokens(library):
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


def _agree_with_roles(
    library: tokenizers.Tokenizer,
    roles: Mapping[str, Role],
    flags: TokenizerOptions,
    configs: Configs,
) -> None:
    """So that the saved tokenizer frames a prompt as the training data was framed."""
    before, after = own = template_ids(library)
    if flags.bos_token is not None or (not before and _asks_for_start(configs)):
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
