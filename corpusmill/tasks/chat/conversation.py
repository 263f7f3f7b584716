"""A conversation as a template takes it, and the texts in it that the curating steps see."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

Message = dict[str, Any]  # in OpenAI's form, with a string as content and an object as arguments

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
REASONING, CALLS = "reasoning_content", "tool_calls"
_LEAST_LONG_NUMBER = 10**10  # which may be a phone's


class Conversation(NamedTuple):
    messages: list[Message]
    tools: list[Any] | None = None
    untrained: frozenset[int] = frozenset()  # the messages whose `weight` is 0

    @property
    def replies(self) -> list[int]:
        """The messages to train on. One that is empty or has no prompt is only context."""
        return [
            number
            for number, each in enumerate(self.messages)
            if each["role"] == ASSISTANT
            and number
            and number not in self.untrained
            and (CALLS in each or each["content"].strip())
        ]

    def texts(self) -> tuple[list[str], int]:
        """All of them, and how many come before the first turn, in tools and system messages."""
        found: list[str] = []
        _collect(self.tools, found)
        preamble = len(found)
        for message in self.messages:
            is_opening = message["role"] == SYSTEM and preamble == len(found)
            if REASONING in message:
                found.append(message[REASONING])
            found.append(message["content"])
            for call in message.get(CALLS, ()):
                _collect(call["function"]["arguments"], found)
            preamble += is_opening
        return found, preamble

    def with_texts(self, texts: Sequence[str]) -> "Conversation":
        """
        >>> Conversation([{"role": "user", "content": "a"}], [{"name": "b"}]).with_texts("BA")[:2]
        ([{'role': 'user', 'content': 'A'}], [{'name': 'B'}])
        """
        new, messages = iter(texts), []
        tools = _replaced(self.tools, new)
        for old in self.messages:
            message = old | {key: next(new) for key in (REASONING, "content") if key in old}
            if CALLS in old:
                message[CALLS] = [
                    with_arguments(call, _replaced(call["function"]["arguments"], new))
                    for call in old[CALLS]
                ]
            messages.append(message)
        return Conversation(messages, tools, self.untrained)


def with_arguments(call: Message, arguments: object) -> Message:
    return call | {"function": call["function"] | {"arguments": arguments}}


def with_each_string(node: Any, change: Callable[[str], str]) -> Any:
    """Keys too."""
    if isinstance(node, dict):
        return {change(key): with_each_string(each, change) for key, each in node.items()}
    if isinstance(node, list):
        return [with_each_string(each, change) for each in node]
    return change(node) if isinstance(node, str) else node


def _collect(node: Any, found: list[str]) -> None:
    kind = type(node)
    if kind is dict or kind is list:
        for each in node.values() if kind is dict else node:
            if type(each) is str:
                found.append(each)
            else:
                _collect(each, found)
    elif kind is str or (kind is int and node >= _LEAST_LONG_NUMBER):
        found.append(str(node))


def _replaced(node: Any, new: Iterator[str]) -> Any:
    if isinstance(node, dict):
        return {key: _replaced(each, new) for key, each in node.items()}
    if isinstance(node, list):
        return [_replaced(each, new) for each in node]
    if type(node) is int and node >= _LEAST_LONG_NUMBER:
        return node if (text := next(new)) == str(node) else text
    return next(new) if isinstance(node, str) else node
