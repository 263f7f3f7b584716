"""What the launcher loads of a chat model: its template, and its tokenizer as chat needs it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from corpusmill.errors import InputError, UsageError
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import Tokenizing
from corpusmill.storage import location, read_text
from corpusmill.tasks.chat.controls import Control, Controls, controls_of, with_stand_ins
from corpusmill.tasks.chat.sandbox import TODAY
from corpusmill.tasks.chat.template import DEFAULT, FOR_TOOLS, Template
from corpusmill.tokens.loading import pinned
from corpusmill.tokens.roles import Configs, configured_token
from corpusmill.tokens.sources import CHAT_TEMPLATE, TOKENIZER_CONFIG, locate
from corpusmill.tokens.tables import path_for
from corpusmill.tokens.tokenizer import Tokenizer

_MAX_TEMPLATE_BYTES = 1_000_000
_ROLES = "bos", "eos", "unk", "sep", "pad", "cls", "mask"


class ChatModel(NamedTuple):
    name: str  # of the template, for messages
    sources: Mapping[str, str]
    tokens: Mapping[str, str]  # that the template may name
    controls: list[Control]
    with_stand_ins: str  # a tokenizer, as text
    saved_settings: Mapping[str, Any]  # of the tokenizer that the dataset keeps
    facts: Mapping[str, Any]  # for the manifest


@dataclass(frozen=True)
class LoadChatModel(Step):
    vocabulary: Tokenizing
    chat_template: str | None

    def load(self) -> ChatModel:
        tokenizer, vocab = self.vocabulary.tokenizer, self.vocabulary.vocab
        assert tokenizer and vocab  # noqa: PT018
        configs = locate(vocab).configs(decide_ids=True)
        name, sources = self._sources(configs)
        tokens = self._tokens(tokenizer, configs)
        template = Template(name, sources, tokens)
        controls = controls_of(tokenizer, template.opening)
        ending, _ = template.endings(Controls(controls).pattern)
        for_text = with_stand_ins(tokenizer, controls)
        path_for(for_text)  # so that the workers find its tables in the cache

        # Tools take the saved tokenizer's end token for the one to stop at.
        ends = {} if ending.supplied else {"eos_token": ending.token}
        saved = tokenizer.config() | ends
        kept = pinned(dict(sources), {k: v for k, v in tokens.items() if saved.get(k) != v})
        named = [{"name": key, "template": text} for key, text in kept.items()]
        settings = ends | {CHAT_TEMPLATE: named if named[1:] else kept[DEFAULT]}
        facts: dict[str, Any] = {"turn_end": ending.token}
        if any("strftime_now" in each for each in sources.values()):
            facts["template_date"] = TODAY.date().isoformat()
        return ChatModel(name, sources, tokens, controls, for_text.to_text(), settings, facts)

    def contents(self) -> dict[str, Any]:
        return {"chat template": [self.loaded.sources, self.loaded.tokens]}

    @staticmethod
    def from_text(text: str) -> ChatModel:
        return ChatModel(*json.loads(text))

    def _sources(self, configs: Configs) -> tuple[str, dict[str, str]]:
        if self.chat_template:
            path = location(self.chat_template, "--chat_template")
            return str(path), {DEFAULT: read_text(path, "--chat_template", _MAX_TEMPLATE_BYTES)}
        own = configs.get(TOKENIZER_CONFIG, {}).get(CHAT_TEMPLATE)
        if isinstance(own, list):
            own = {each.get("name"): each.get("template") for each in own if isinstance(each, dict)}
        named = own if isinstance(own, dict) else {DEFAULT: own}
        sources = {k: v for k in (DEFAULT, FOR_TOOLS) if isinstance(v := named.get(k), str) and v}
        if DEFAULT not in sources:
            raise UsageError(
                f"{self.vocabulary.vocab} has no chat template, as a base model may not. Pass the "
                "chat model as --vocab, or --chat_template FILE."
            )
        name = f"the chat template of {self.vocabulary.vocab}"
        if sum(map(len, sources.values())) > _MAX_TEMPLATE_BYTES:
            raise InputError(f"{name}: over 1 MB. Pass another with --chat_template.")
        return name, sources

    def _tokens(self, tokenizer: Tokenizer, configs: Configs) -> dict[str, str]:
        """The model's own, though articles may end with another."""
        tokens = {}
        for role in _ROLES:
            chosen, key = tokenizer.roles.get(role), f"{role}_token"
            said = [configured_token(each, key) for each in configs.values() if key in each]
            is_ours = not said or getattr(self.vocabulary.tokens, key, None)
            if isinstance(token := (chosen and chosen.token) if is_ours else said[0], str):
                tokens[key] = token
        return tokens


def as_saved(tokenizer: Tokenizer, model: ChatModel) -> Tokenizer:
    return replace(tokenizer, kept_settings={**tokenizer.kept_settings, **model.saved_settings})
