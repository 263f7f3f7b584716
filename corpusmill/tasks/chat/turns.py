"""Each reply's text, and what its prompt adds to the sample so far. This is the rule for labels.

A prompt is the template's text for the messages before a reply, with the generation prompt. The
reply's text is what the template writes after that, up to the token that ends the turn.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from corpusmill.reading.fields import FieldError
from corpusmill.tasks.chat.controls import BREAK, MARK, Controls
from corpusmill.tasks.chat.conversation import (
    ASSISTANT,
    CALLS,
    REASONING,
    Conversation,
    Message,
    with_each_string,
)
from corpusmill.tasks.chat.template import Template

_OPENS_A_TAG = re.compile(r"<(\w+)>\s*$")
_COMPARED = 8  # last characters of a reply, by which it is known in a later prompt


class Turn(NamedTuple):
    context: str  # has no labels. It begins with the token that ended the turn before, if any.
    reply: str
    goes_on: bool  # in the sample of the turn before
    differs: bool = False  # from what the model sees or writes at inference


class _Reply(NamedTuple):
    prompt: str
    text: str
    end_token: str


def _all_text(conversation: Conversation) -> str:
    """With every key, name and id."""
    texts = [each["content"] for each in conversation.messages]
    rest = [each | {"content": ""} for each in conversation.messages if len(each) > 2]
    if rest or conversation.tools:
        try:
            texts.append(orjson.dumps([rest, conversation.tools], default=str).decode())
        except TypeError:  # half a surrogate pair, or a number of over 64 bits
            texts.append(json.dumps([rest, conversation.tools], ensure_ascii=False, default=str))
    return "\n".join(texts)


class TurnFinder:
    def __init__(self, template: Template, controls: Controls, *, only_last: bool, splits: bool):
        self._template, self._controls = template, controls
        self._only_last, self._splits = only_last, splits
        self._endings = template.endings(controls.pattern)
        opened = _OPENS_A_TAG.search(template.lead)
        self._opened = opened[1] if opened else None

    def __call__(self, conversation: Conversation, counts: Counter[str]) -> Iterator[Turn]:
        """Raises FieldError, perhaps after some turns. `counts` takes what is left out."""
        replies = self._replies(self._made_safe(conversation, counts), counts)
        return self._in_samples(replies) if self._splits else self._in_one_sample(replies)

    def _made_safe(self, conversation: Conversation, counts: Counter[str]) -> Conversation:
        whole = _all_text(conversation)
        self._template.sandbox.allow(len(whole), len(conversation.messages))
        if not self._controls.are_spelled_in(whole):
            return conversation
        if MARK in whole or BREAK in whole:
            raise FieldError("encoding", "it has U+FDD0 or U+FDD1, which no text may. Remove it.")
        counts["conversations_spelling_controls"] += 1
        messages, tools = with_each_string([*conversation[:2]], self._controls.broken)
        return conversation._replace(messages=messages, tools=tools)

    def _replies(self, conversation: Conversation, counts: Counter[str]) -> Iterator[_Reply]:
        template, tools = self._template, conversation.tools
        messages, numbers = template.fitted(conversation), conversation.replies
        if not numbers:
            raise FieldError("no_reply", "rewriting left it no reply. Remove the row.")
        used = messages[: numbers[-1] + 1]
        shape = (*((each["role"], len(each.get(CALLS, ()))) for each in used),)
        if what := template.left_out(shape, bool(tools)):
            advice = "Remove such rows, or pass a --chat_template that shows them."
            raise FieldError("left_out", f"the template would leave out its {what}. {advice}")
        if len(used) < len(messages):
            counts["messages_after_last_reply"] += len(messages) - len(used)
        if context := sum(role == ASSISTANT for role, _ in shape) - len(numbers):
            counts["replies_as_context"] += context
        for number in numbers[-1:] if self._only_last else numbers:
            message = messages[number]
            if REASONING in message and not (template.shows_reasoning or self._opened):
                counts["reasoning_left_out"] += 1
            if CALLS in message and message["content"] and not template.shows_text_beside_calls:
                counts["text_beside_calls_left_out"] += 1
            prompt = template.text(messages[:number], tools, is_prompt=True)
            text = self._after(prompt, template.text(messages[: number + 1], tools), message)
            yield _Reply(prompt, *self._ended(text, calls=CALLS in message))

    def _after(self, prompt: str, whole: str, message: Message) -> str:
        """What the template writes for the last message."""
        if whole.startswith(prompt):
            return whole[len(prompt) :]
        shared = prompt.removesuffix(self._template.lead)
        start = len(shared) if whole.startswith(shared) else self._start_in(whole, shared)
        if start is None:
            raise FieldError(
                "template",
                "the template writes a reply without the generation prompt before it. Remove the "
                "row, or pass another --chat_template.",
            )
        if not self._opened or shared == prompt:
            return whole[start:]
        # The prompt opens a tag that the template never closes. The model must close it.
        opening, closing = f"<{self._opened}>", f"</{self._opened}>"
        thought = message["content"].rpartition(closing)[0].rpartition(opening)[2]
        reasoning = (message.get(REASONING) or thought).strip("\n")
        answer = whole[start:].rpartition(closing)[2].lstrip("\n")
        return f"{reasoning}\n{closing}\n\n{answer}"

    def _start_in(self, text: str, prompt: str) -> int | None:
        """Where the prompt ends in a text that has rewritten it, by counting its last header."""
        *before, token, rest = ["", *self._controls.pattern.split(prompt)]
        at, header = 0, token + rest
        for _ in range(prompt.count(header) if before else 0):
            if (at := text.find(header, at)) < 0:
                return None
            at += len(header)
        return at or None

    def _ended(self, text: str, *, calls: bool) -> tuple[str, str]:
        """The reply up to the token that ends its turn, and that token."""
        token, own, supplied = self._endings[calls]
        if supplied is not None:
            return text.removesuffix(own) + supplied, token
        if text.endswith(own):
            return text[: len(text) - len(own.partition(token)[2])], token
        *before, last, rest = ["", *self._controls.pattern.split(text)]
        if not before or rest.strip():
            raise FieldError("template", "the template gives a reply no end. Remove the row.")
        return text[: len(text) - len(rest)], last

    def _in_samples(self, replies: Iterator[_Reply]) -> Iterator[Turn]:
        so_far, end_token = "", ""
        for prompt, text, its_end in replies:
            goes_on = bool(so_far) and prompt.startswith(so_far)
            yield Turn(prompt[len(so_far) - len(end_token) :] if goes_on else prompt, text, goes_on)
            so_far, end_token = prompt + text, its_end

    def _in_one_sample(self, replies: Iterator[_Reply]) -> Iterator[Turn]:
        """The last reply's, in whose prompt each earlier one has labels as it stands there."""
        *earlier, last = replies
        whole, done, end_token = last.prompt + last.text, 0, ""
        for prompt, text, token in *earlier, last:
            is_same = whole.startswith(prompt) and whole.startswith(text, len(prompt))
            start: int | None = len(prompt)
            end = len(prompt) + len(text)
            if not is_same:
                start = self._start_in(whole, prompt.removesuffix(self._template.lead))
                end = whole.find(token, start) + len(token)
                ending = whole[start:end][-len(token) - _COMPARED :]
                if start is None or not done <= start < end or not text.endswith(ending.lstrip()):
                    raise FieldError(
                        "template",
                        "the template rewrites a reply past finding. Leave out --no_split.",
                    )
            yield Turn(
                whole[done - len(end_token) : start], whole[start:end], bool(done), not is_same
            )
            done, end_token = end, token
