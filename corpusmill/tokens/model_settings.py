"""The settings beside a model's tokenizer that change no id, and that its saved copy keeps."""

import json
from collections.abc import Mapping
from typing import Any

from corpusmill.tokens.roles import Configs, Role, configured_token
from corpusmill.tokens.sources import CHAT_TEMPLATE, TOKENIZER_CONFIG

_KEPT = (
    CHAT_TEMPLATE,
    "model_max_length",
    "padding_side",
    "truncation_side",
    "clean_up_tokenization_spaces",
)


def kept_settings(configs: Configs, roles: Mapping[str, Role]) -> dict[str, Any]:
    config = configs.get(TOKENIZER_CONFIG, {})
    kept = {key: config[key] for key in _KEPT if config.get(key) is not None}
    if CHAT_TEMPLATE in kept:
        kept[CHAT_TEMPLATE] = _pinned(kept[CHAT_TEMPLATE], _replaced_tokens(configs, roles))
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


def _pinned(template: Any, tokens: Mapping[str, str]) -> Any:
    """A template that says `eos_token` must go on ending turns with the model's own.

    >>> _pinned("{{ text + eos_token }}", {"eos_token": "<|im_end|>", "bos_token": "<s>"})
    '{% set eos_token = "<|im_end|>" %}{{ text + eos_token }}'
    """
    if isinstance(template, list):  # several, each with a name
        return [_pinned(each, tokens) for each in template]
    if isinstance(template, dict):
        return {key: _pinned(each, tokens) for key, each in template.items()}
    used = [key for key in tokens if isinstance(template, str) and key in template]
    for key in used:
        # Jinja drops a newline that follows a tag, and a template may begin with one of its own.
        gap = "\n" * template.startswith("\n")
        template = (
            f"{{% set {key} = {json.dumps(tokens[key], ensure_ascii=False)} %}}{gap}{template}"
        )
    return template
