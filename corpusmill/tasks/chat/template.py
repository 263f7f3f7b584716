"""A chat template: rendering it, and learning its ways from a few made-up conversations."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError

from corpusmill.errors import InputError
from corpusmill.reading.fields import FieldError
from corpusmill.tasks.chat.conversation import (
    ASSISTANT,
    CALLS,
    REASONING,
    SYSTEM,
    TOOL,
    USER,
    Conversation,
    Message,
    with_arguments,
)
from corpusmill.tasks.chat.sandbox import OverBudgetError, Sandbox

DEFAULT, FOR_TOOLS = "default", "tool_use"  # a model may have several templates, with these names

_QUESTION, _ANSWER = {"role": USER, "content": "Qq"}, {"role": ASSISTANT, "content": "Aa"}
_CALL_ID = "call00001"  # some templates insist on nine letters and digits
_SHAPES_KEPT = 4096
_WHAT = {SYSTEM: "system message", USER: "user's message", TOOL: "tool results"}

Shape = tuple[tuple[str, int], ...]  # each message's role, and how many tools it calls


class Ending(NamedTuple):
    """How a reply ends. A template may leave that to the next turn, whose first token then does."""

    token: str
    own: str  # what follows the reply's text, in a conversation that ends there
    supplied: str | None = None  # to put in its place, if that has no control token


def _shared_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (of texts)


def _call(name: str, arguments: object) -> Message:
    return {"id": _CALL_ID, "type": "function", "function": {"name": name, "arguments": arguments}}


def _tool(name: str) -> Message:
    argument = {"type": "string", "description": "x"}
    parameters = {"type": "object", "properties": {"key": argument}, "required": ["key"]}
    return {
        "type": "function",
        "function": {"name": name, "description": "x", "parameters": parameters},
    }


class Template:
    """`sources` are its texts by their names, and `tokens` such as its `eos_token`."""

    def __init__(self, name: str, sources: Mapping[str, str], tokens: Mapping[str, str]) -> None:
        self.name, self.sandbox = name, Sandbox()
        constants = {**tokens, "documents": None}
        try:
            renderers = {
                key: self.sandbox.compiled(source, constants) for key, source in sources.items()
            }
        except TemplateSyntaxError as error:
            raise InputError(f"{name}:{error.lineno}: {error.message} Mend the template.") from None
        except (RecursionError, SyntaxError, OverBudgetError):
            raise InputError(f"{name}: it nests too deep. Mend the template.") from None
        self._plain, self._with_tools = (
            renderers[DEFAULT],
            renderers.get(FOR_TOOLS, renderers[DEFAULT]),
        )
        self.left_out = lru_cache(_SHAPES_KEPT)(self._left_out)
        self._wants_text_arguments = self._wants_parts = False
        if _QUESTION["content"] not in self._tried([_QUESTION]):  # as models that also see do
            self._wants_parts = True
            self._wants_parts = _QUESTION["content"] in self._tried([_QUESTION])
        try:
            self.opening = self.text([_QUESTION])
            prompt, whole = self.text([_QUESTION], is_prompt=True), self.text([_QUESTION, _ANSWER])
        except FieldError as error:
            raise InputError(f"{name}: even for one question and its answer, {error}") from None
        if _QUESTION["content"] not in prompt or _ANSWER["content"] not in whole:
            raise InputError(f"{name}: its text lacks the messages. Pass a Jinja chat template.")
        # What only the prompt has, such as an opening <think>. A tag is not cut in two.
        shared, self._always_prompts = _shared_start(prompt, whole), prompt == self.opening
        self.lead = prompt[len(re.sub(r"<[^<>]*$", "", shared) if shared != prompt else prompt) :]
        self._after_answer = whole.rpartition(_ANSWER["content"])[2]
        self._wants_text_arguments = not self._shows_object_arguments()
        thinking = _ANSWER | {REASONING: "Rr", "thinking": "Rr"}
        self.shows_reasoning = "Rr" in self._tried([_QUESTION, thinking])
        calling = _ANSWER | {CALLS: [_call("Ff", self._arguments({}))]}
        self.shows_text_beside_calls = "Aa" in self._tried([_QUESTION, calling], [_tool("Ff")])

    def text(
        self, messages: Sequence[Message], tools: Any = None, *, is_prompt: bool = False
    ) -> str:
        render = self._with_tools if tools else self._plain
        if self._wants_parts:
            messages = [
                each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages
            ]
        try:
            return render(messages=messages, tools=tools, add_generation_prompt=is_prompt)
        except (OverBudgetError, RecursionError, MemoryError):
            raise InputError(
                f"{self.name}: it takes too many steps, or makes too much text. Mend the template."
            ) from None
        except Exception as error:  # a template can raise anything
            advice = "Mend the row, or pass another --chat_template."
            raise FieldError(
                "template", f"the template refuses it ({error!s:.200}). {advice}"
            ) from None

    def fitted(self, conversation: Conversation) -> list[Message]:
        """Its messages in the form that this template takes."""
        return [
            self._fitted(each) if REASONING in each or CALLS in each else each
            for each in conversation.messages
        ]

    def endings(self, controls: re.Pattern[str]) -> tuple[Ending, Ending]:
        """That of a reply which a user follows, and that of one which a tool's result follows."""
        if ends := controls.findall(self._after_answer):
            # Of several, the turn's end is the last that stays when the conversation goes on.
            going_on = self._tried([_QUESTION, _ANSWER, _QUESTION]).rpartition(_ANSWER["content"])
            staying = controls.findall(_shared_start(self._after_answer, going_on[2]))
            token = staying[-1] if staying and not self._always_prompts else ends[0]
            return (Ending(token, self._after_answer),) * 2
        call = _ANSWER | {CALLS: [_call("Ff", self._arguments({}))]}
        result = {"role": TOOL, "content": "Tt", "name": "Ff", "tool_call_id": _CALL_ID}
        endings = []
        for reply, following in (_ANSWER, _QUESTION), (call, result):
            alone = self._tried([_QUESTION, reply]).removesuffix(self._after_answer)
            tail = alone[max(alone.rfind(_ANSWER["content"]), 0) :]  # its start may get rewritten
            after = self._tried([_QUESTION, reply, following]).partition(tail or "\0")[2]
            if (found := controls.search(after)) and following["content"] in after[found.end() :]:
                endings.append(Ending(found[0], self._after_answer, after[: found.end()]))
            elif not endings:
                raise InputError(
                    f"{self.name}: no special token of the tokenizer ends a reply, so the model "
                    "could not learn to stop. Pass a --chat_template and a --vocab of one model."
                )
        return endings[0], endings[-1]

    def _fitted(self, message: Message) -> Message:
        if REASONING in message:  # which some templates know by the other name
            message = {"thinking": message[REASONING]} | message
        if CALLS in message and self._wants_text_arguments:
            calls = ((each, each["function"]["arguments"]) for each in message[CALLS])
            message = message | {CALLS: [with_arguments(c, self._arguments(a)) for c, a in calls]}
        return message

    def _arguments(self, arguments: object) -> object:
        return (
            json.dumps(arguments, ensure_ascii=False) if self._wants_text_arguments else arguments
        )

    def _tried(
        self, messages: Sequence[Message], tools: Any = None, is_prompt: bool = False
    ) -> str:
        with suppress(FieldError):
            return self.text(messages, tools, is_prompt=is_prompt)
        return ""

    def _shows_object_arguments(self) -> bool:
        """Others add them to a string, or would print them as Python does."""
        call = {"role": ASSISTANT, "content": "", CALLS: [_call("Ff", {"key": "Vv"})]}
        text = self._tried([_QUESTION, call], [_tool("Ff")])
        return "Vv" in text and "{'key'" not in text

    def _left_out(self, shape: Shape, has_tools: bool) -> str | None:
        """What the template would silently not show of a conversation that ends in a reply."""
        messages, marks = [], {"Mtools": "tools"} if has_tools else {}
        for number, (role, calls) in enumerate(shape):
            message: Message = {"role": role, "content": f"M{number}x"}
            if calls:
                names = [f"M{number}f{call}x" for call in range(calls)]
                message[CALLS] = [_call(name, self._arguments({"key": "x"})) for name in names]
                message["content"], marks = "", marks | dict.fromkeys(names, "tool calls")
            else:
                marks[message["content"]] = _WHAT.get(role, "replies")
            messages.append(
                message | ({"name": "x", "tool_call_id": _CALL_ID} if role == TOOL else {})
            )
        tools = [_tool("Mtools")] if has_tools else None
        text = self._tried(messages, tools)
        text = text and text + self._tried(messages[:-1], tools, is_prompt=True)
        return next((what for mark, what in marks.items() if text and mark not in text), None)
