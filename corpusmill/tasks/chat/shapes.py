"""Telling OpenAI's, ShareGPT's and Alpaca's rows by their shape, and making one form of them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from corpusmill.reading.fields import FieldError, listing, unpacked, value_at
from corpusmill.tasks.chat.conversation import (
    ASSISTANT,
    CALLS,
    REASONING,
    SYSTEM,
    TOOL,
    USER,
    Conversation,
    Message,
)

MAX_MESSAGES = 2000  # since each reply's prompt is rendered, time grows with their square
LISTS = "messages", "conversations", "conversation"
_MEDIA = "images", "image", "videos", "audios"
COLUMNS = [
    *LISTS,
    "instruction",
    "input",
    "output",
    "history",
    "system",
    "tools",
    "functions",
    *_MEDIA,
]

_CALL = "function_call"
_ROLES = {
    **dict.fromkeys(["system", "developer"], SYSTEM),
    **dict.fromkeys(["user", "human"], USER),
    **dict.fromkeys(["assistant", "gpt", "model", "bot", "chatgpt"], ASSISTANT),
    **dict.fromkeys(["tool", "function", "observation", "ipython", "tool_response"], TOOL),
    **dict.fromkeys([_CALL, "tool_call"], _CALL),
}
_SHAPE = 'Write it as {"messages": [{"role": "user", "content": "..."}, ...]}.'
_NO_MEDIA = "image", "it has an image, sound or video, and only text is read. Remove the row."


def conversation_in(row: object, field: str | None, *, has_struct_nulls: bool) -> Conversation:
    """`field` is the one that --text_field names. Parquet gives null for a key that is absent.

    >>> conversation_in({"Instruction": "译", "input": "hi", "output": "嗨"}, None,
    ...                 has_struct_nulls=False).messages
    [{'role': 'user', 'content': '译\\nhi'}, {'role': 'assistant', 'content': '嗨'}]
    """
    if isinstance(row, list):
        row, field = {LISTS[0]: row}, None
    if not isinstance(row, dict):
        raise FieldError("not_an_object", f"not a conversation. {_SHAPE}")
    own = _lowered(row)
    if has_struct_nulls:
        own = {name: _without_nulls(value) for name, value in own.items()}
    if any(own.get(name) not in (None, "", [], "[]") for name in _MEDIA if name in own):
        raise FieldError(*_NO_MEDIA)
    turns = _turns(own, field)
    if len(turns) > MAX_MESSAGES:
        raise FieldError("too_long", f"over {MAX_MESSAGES:,} messages. Split the conversation.")
    messages = [*map(_message, turns)]
    weights = (n for n, each in enumerate(turns) if each.get("weight") == 0)
    has_system = bool(own.get("system")) and not (messages and messages[0]["role"] == SYSTEM)
    if has_system:
        messages.insert(0, _message({"role": SYSTEM, "content": own["system"]}))
    elif own.get("system") and messages[0]["content"] != own["system"]:
        raise FieldError("not_a_conversation", "it has two system messages. Keep one.")
    tools = _tools(own.get("tools") or own.get("functions"))
    found = Conversation(messages, tools, frozenset(n + has_system for n in weights))
    if not found.replies:
        raise FieldError(
            "no_reply", "no assistant's reply follows a prompt. Add one, or remove the row."
        )
    return found


def _lowered(node: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in node.items()}


def _without_nulls(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _without_nulls(each) for key, each in node.items() if each is not None}
    return [*map(_without_nulls, node)] if isinstance(node, list) else node


def _list(value: object, name: str) -> list[Any]:
    """A table's cell holds it as text."""
    found = (unpacked(value) if value.strip() else []) if isinstance(value, str) else value
    if not isinstance(found, list | tuple):
        raise FieldError("not_a_conversation", f"its {name:.40} is not a list. {_SHAPE}")
    return [*found]


def _turns(row: dict[str, Any], field: str | None) -> list[Any]:
    if field:
        found = {field: value} if isinstance(value := value_at(row, field), str | list) else {}
    else:
        found = {name: row[name] for name in LISTS if row.get(name) not in (None, "")}
    for name, value in found.items():
        return _list(value, name)
    if field or not ({"instruction", "input"} & row.keys() and "output" in row):
        wanted = f'"{field}"' if field else "messages, conversations, or instruction and output"
        raise FieldError(
            "no_field",
            f"no field {wanted} (found: {listing(row)}). Pass --text_field with the list of "
            "messages, or rename the fields to instruction and output.",
        )
    return [*_from_alpaca(row)]


def _from_alpaca(row: dict[str, Any]) -> Iterator[Message]:
    asked = (_text(row.get(name)) for name in ("instruction", "input"))
    rounds = [
        *_list(row.get("history") or [], "history"),
        ("\n".join(filter(None, asked)) or None, row["output"]),
    ]
    for each in rounds:
        if not isinstance(each, list | tuple) or len(each) != 2:
            raise FieldError("not_a_conversation", "its history is not pairs of texts. Mend it.")
        yield {"role": USER, "content": each[0]}
        yield {"role": ASSISTANT, "content": each[1]}


def _text(value: object) -> str:
    """A spreadsheet makes a number of the answer 42, and a tool's result may be an object."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def _message(turn: Any) -> Message:
    if not isinstance(turn, dict):
        raise FieldError("not_a_conversation", f"a message is not an object. {_SHAPE}")
    if len(turn) == 2:  # as most are
        role = _ROLES.get(str(turn.get("role") or turn.get("from")))
        content = turn.get("content") or turn.get("value")
        if role and role != _CALL and type(content) is str:
            return {"role": role, "content": content}
    turn = _lowered(turn)
    named = turn.get("role") or turn.get("from")
    if not (role := _ROLES.get(str(named).strip().lower())):
        advice = "Use system, user, assistant or tool."
        raise FieldError("unknown_role", f"a message has the role {named!r:.40}. {advice}")
    content = next(
        (turn[key] for key in ("content", "value", "text") if turn.get(key) is not None), None
    )
    if content is None and role == USER:
        raise FieldError("no_prompt", "a user's message has no content. Add it, or remove the row.")
    parts = {"text": [content], "reasoning": [], "tool_call": []}
    if role == _CALL:
        role, parts = ASSISTANT, parts | {"text": [], "tool_call": [content]}
    elif isinstance(content, list) and (role != TOOL or all(map(_is_part, content))):
        parts = _by_kind(content)
    message: Message = {"role": role, "content": "".join(map(_text, parts["text"]))}
    reasoning = turn.get(REASONING) or turn.get("reasoning") or turn.get("thinking")
    if reasoning := _text(reasoning) or "".join(map(_text, parts["reasoning"])):
        message[REASONING] = reasoning
    if calls := [*_calls([turn.get(CALLS), turn.get(_CALL), *parts["tool_call"]])]:
        message[CALLS] = calls
    if turn.get("images") or turn.get("audio"):
        raise FieldError(*_NO_MEDIA)
    return message | {key: str(turn[key]) for key in ("name", "tool_call_id") if turn.get(key)}


def _is_part(value: object) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and any(each in kind for each in ("text", "image", "audio"))


def _by_kind(parts: list[Any]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {"text": [], "reasoning": [], "tool_call": []}
    for each in parts:
        part = _lowered(each) if isinstance(each, dict) else {"text": each}
        kind = str(part.get("type") or "text").strip().lower()
        kind = kind.removeprefix("input_").removeprefix("output_")
        kind = "reasoning" if kind == "thinking" else kind
        if kind not in found or part.get("image") or part.get("image_url"):
            is_media = kind == "text" or kind.startswith(("image", "audio", "video", "file"))
            unknown = "not_a_conversation", f"a part has the type {kind!r:.40}. Make it text."
            raise FieldError(*(_NO_MEDIA if is_media else unknown))
        keys = "text", "value", "thinking", "reasoning"
        found[kind].append(next((part[key] for key in keys if part.get(key) is not None), None))
    return found


def _parsed(value: object, what: str) -> Any:
    """Whatever was quoted as JSON, however often."""
    while isinstance(value, str):
        try:
            value = orjson.loads(value)
        except ValueError:
            raise FieldError("bad_tool_call", f"{what} not JSON. Mend the row.") from None
    return value


def _calls(values: list[Any]) -> Iterator[Message]:
    for value in filter(None, values):
        parsed = _parsed(value, "a tool call is")
        for call in parsed if isinstance(parsed, list) else [parsed]:
            function = (call.get("function") or call) if isinstance(call, dict) else None
            if not isinstance(function, dict) or not isinstance(function.get("name"), str):
                raise FieldError("bad_tool_call", "a tool call has no name. Mend the row.")
            given = function.get("arguments") or function.get("parameters") or {}
            if not isinstance(arguments := _parsed(given, "a tool call's arguments are"), dict):
                raise FieldError(
                    "bad_tool_call", "a tool call's arguments are no object. Mend them."
                )
            own = {
                "type": "function",
                "function": {"name": function["name"], "arguments": arguments},
            }
            yield ({"id": str(call["id"])} if call.get("id") else {}) | own


def _tools(value: object) -> list[Any] | None:
    found = _parsed(value or [], "its tools are") or []
    tools = [_parsed(each, "a tool is") for each in (found if isinstance(found, list) else [found])]
    if not all(isinstance(each, dict) for each in tools):
        raise FieldError("bad_tool_call", "its tools are not a list of objects. Mend the row.")
    is_bare = ("function" not in each and "name" in each for each in tools)
    wrapped = zip(tools, is_bare, strict=True)
    return [
        {"type": "function", "function": each} if bare else each for each, bare in wrapped
    ] or None
