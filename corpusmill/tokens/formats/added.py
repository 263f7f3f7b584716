"""The tokens that a model's settings, or the user, add to a vocabulary file."""

from collections.abc import Mapping, Sequence
from typing import Any

from corpusmill.errors import InputError
from corpusmill.tokens.options import TokenizerOptions
from corpusmill.tokens.roles import Configs, configured_token
from corpusmill.tokens.sources import ADDED_TOKENS, TOKENIZER_CONFIG
from corpusmill.tokens.support import Document

MOST_IDS = 1 << 24

_MATCHING = "single_word", "lstrip", "rstrip", "normalized"
_LISTS = "additional_special_tokens", "extra_special_tokens"


def added_token(token_id: int, content: str, *, special: bool = True) -> Document:
    return {"id": token_id, "content": content, "special": special} | dict.fromkeys(
        _MATCHING, False
    )


def added_tokens(name: str, configs: Configs, flags: TokenizerOptions) -> dict[int, Document]:
    """By id, as a tokenizer.json lists them."""
    named, added = named_as_special(configs), {}
    try:
        for content, token_id in configs.get(ADDED_TOKENS, {}).items():
            is_special = content in named or content[0] + content[-1] in ("<>", "[]")
            added[int(token_id)] = added_token(int(token_id), content, special=is_special)
        for key, each in configs.get(TOKENIZER_CONFIG, {}).get("added_tokens_decoder", {}).items():
            is_special = bool(each.get("special")) or each["content"] in named
            added[int(key)] = added_token(int(key), str(each["content"]), special=is_special)
            added[int(key)] |= {rule: bool(each.get(rule)) for rule in _MATCHING}
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(
            f"{name}: the added tokens in the settings beside it are damaged. Download them again."
        ) from None
    return added | {n: added_token(n, content) for content, n in flags.ids_by_token.items()}


def named_as_special(configs: Configs) -> set[str]:
    named: list[Any] = []
    for config in (each for name, each in configs.items() if name != ADDED_TOKENS):
        named += [configured_token(config, key) for key in config if key.endswith("_token")]
        for listed in (config.get(key) for key in _LISTS):
            if isinstance(listed, list):
                named += [configured_token({"": each}, "") for each in listed]
    return {each for each in named if isinstance(each, str)}


def numbered(name: str, tokens: Mapping[int, str], added: Mapping[int, Document]) -> Sequence[str]:
    """The model's tokens by id. The library numbers the added ones on from there, so where the ids
    have a gap, they too go in the model. An id that has no token gets a name that no text spells.
    """
    ids = {token: n for n, token in tokens.items()}
    for token_id, each in added.items():
        content, own = each["content"], tokens.get(token_id, each["content"])
        if own != content or ids.setdefault(content, token_id) != token_id:
            clash = f"{own!r} has that id" if own != content else f"it has the id {ids[content]}"
            raise InputError(
                f"{name}: {content!r} is given the id {token_id}, but {clash}. Correct "
                "--special_ids or the settings beside it, or pass the model's tokenizer.json."
            )
    every = {n: token for token, n in ids.items()}
    if not 0 <= min(every) <= max(every) < MOST_IDS:
        raise InputError(f"{name}: ids must be from 0 to {MOST_IDS - 1:,}. Check --vocab.")
    size = max(every if max(every) >= len(every) else tokens) + 1
    return [every.get(n) or f"<unused {n}>" for n in range(size)]
