"""Each shape of a conversation, in each container, and what is rejected."""

import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from tests.chats import TOOLS, conversations, shown, talk
from tests.corpora import as_json_lines, write
from tests.outputs import digests, manifest_of, rejects_of

SYSTEM = {"role": "system", "content": "简答"}
TWO_ROUNDS = (
    "<|start|>system\n简答<|stop|>\n<|start|>user\n早<|stop|>\n<|start|>assistant\n⟦早啊<|stop|>⟧\n"
    "<|start|>user\n译\nhi<|stop|>\n<|start|>assistant\n⟦嗨<|stop|>⟧"
)
TURNS = talk("早", "早啊", "译\nhi", "嗨")["messages"]
SHAREGPT = [
    {"from": {"user": "human", "assistant": "gpt"}[each["role"]], "value": each["content"]}
    for each in TURNS
]
ALPACA = {"instruction": "译", "input": "hi", "output": "嗨", "history": [["早", "早啊"]]}


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [SYSTEM, *TURNS]},
        [SYSTEM, *TURNS],
        {"Messages": [{"Role": m["role"].title(), "Content": m["content"]} for m in TURNS]}
        | {"System": "简答"},
        {"messages": json.dumps([SYSTEM, *TURNS])},
        {"messages": [SYSTEM | {"role": "developer"}, *TURNS], "tools": None, "images": []},
        {
            "messages": [
                m | {"content": [{"Type": "Text", "text": c} for c in m["content"]]}
                for m in (SYSTEM, *TURNS)
            ]
        },
        {"conversations": SHAREGPT, "system": "简答", "tools": "[]"},
        {"conversations": [{"from": "system", "value": "简答"}, *SHAREGPT], "tools": ""},
        ALPACA | {"system": "简答"},
    ],
)
def test_every_shape_gives_the_same_sample(chat, row):
    assert shown(chat([row]).dataset()) == [TWO_ROUNDS]


def calling(arguments):
    call = {"type": "function", "function": {"name": "timetable", "arguments": arguments}}
    messages = talk("船", None)["messages"]
    messages[1]["tool_calls"] = [call]
    messages += [{"role": "tool", "content": "八点"}, {"role": "assistant", "content": "八点开"}]
    return {"messages": messages, "tools": TOOLS}


CALL = {"name": "timetable", "arguments": {"day": "今天"}}


@pytest.mark.parametrize(
    "row",
    [
        calling({"day": "今天"}),
        calling('{"day":"\\u4eca\\u5929"}'),
        {
            "conversations": [
                {"from": "human", "value": "船"},
                {"from": "function_call", "value": json.dumps(CALL)},
                {"from": "observation", "value": "八点"},
                {"from": "gpt", "value": "八点开"},
            ],
            "tools": json.dumps([TOOLS[0]["function"]]),
        },
    ],
)
def test_a_call_is_trained_with_its_arguments_quoted_once_and_its_result_is_not(chat, row):
    assert shown(chat([row]).dataset()) == [
        f"<|tools|>{json.dumps(TOOLS, ensure_ascii=False)}<|start|>user\n船<|stop|>\n"
        '<|start|>assistant\n⟦<call>timetable {"day": "今天"}</call><|stop|>⟧\n'
        "<|start|>tool\n八点<|stop|>\n<|start|>assistant\n⟦八点开<|stop|>⟧"
    ]


def as_table(rows, separator):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["messages", "tools"], delimiter=separator)
    writer.writeheader()
    writer.writerows({key: json.dumps(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig")


def as_parquet(rows):
    table = pyarrow.Table.from_struct_array(pyarrow.array(rows))
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


CONTAINERS = {
    "a.json": lambda rows: json.dumps(rows, indent=1),
    "a.jsonl.gz": lambda rows: gzip.compress(as_json_lines(rows).encode()),
    "a.txt": lambda rows: "\ufeff" + as_json_lines(rows).replace("\n", "\r\n\r\n"),
    "a.csv": lambda rows: as_table(rows, ";"),
    "a.tsv": lambda rows: as_table(rows, "\t"),
    "a.parquet": as_parquet,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_shards(chat, tmp_path, name):
    rows = conversations(20)
    expected = digests(chat(rows).dataset(), "*.tfrecord")
    source = write(tmp_path / name, CONTAINERS[name](rows))
    assert digests(chat(source).dataset(), "*.tfrecord") == expected


def test_a_spreadsheet_of_instructions_under_a_title(chat, tmp_path):
    source = write(tmp_path / "a.csv", "算术题\r\n\r\nInstruction,Input,Output\r\n六乘七,,42\r\n")
    assert shown(chat(source).dataset()) == [
        "<|start|>user\n六乘七<|stop|>\n<|start|>assistant\n⟦42<|stop|>⟧"
    ]


def test_text_field_names_another_list_of_messages(chat):
    rows = [{"chosen": [SYSTEM, *TURNS]}] * 2
    assert "Pass --text_field" in chat(rows).refusal()
    assert shown(chat(rows, "--text_field", "chosen").dataset()) == [TWO_ROUNDS] * 2


IMAGE = [{"type": "image_url", "image_url": {"url": "a.png"}}, {"type": "text", "text": "这是"}]


@pytest.mark.parametrize(
    ("row", "template", "reason", "cause"),
    [
        (talk("在吗"), "plain", "no_reply", "no assistant's reply"),
        (talk("在吗", " "), "plain", "no_reply", "no assistant's reply"),
        ({"instruction": "在吗", "output": None}, "plain", "no_reply", "no assistant's reply"),
        ({"instruction": "在吗", "response": "在"}, "plain", "no_field", "found: instruction, re"),
        ({"prompt": "在吗", "input": "", "output": "在"}, "plain", "no_prompt", "no content"),
        (talk(None, "在"), "plain", "no_prompt", "no content"),
        ({"messages": [{"role": "judge", "content": "好"}]}, "plain", "unknown_role", "'judge'"),
        (talk(IMAGE, "猫"), "plain", "image", "an image"),
        (talk("<image>这是", "猫", images=["a.png"]), "plain", "image", "an image"),
        (calling("{day"), "plain", "bad_tool_call", "not JSON"),
        (talk(*"问答" * 1001), "plain", "too_long", "over 2,000 messages"),
        ({"messages": 3}, "plain", "not_a_conversation", "not a list"),
        (talk("船", "八点", tools=TOOLS), "opens a thought", "left_out", "its tools"),
        ({"messages": [SYSTEM, *TURNS]}, "is strict", "left_out", "its system message"),
        ({"messages": [TURNS[0], *TURNS]}, "is strict", "template", "Roles must alternate"),
    ],
)
def test_a_reject_has_its_place_and_cause(chat, row, template, reason, cause):
    folder = chat([talk("甲", "乙"), row], "--max_rejected", 0.5, template=template).dataset()
    (reject,) = rejects_of(folder)
    assert (reject["line"], reject["reason"]) == (2, reason)
    assert cause in json.dumps(reject, ensure_ascii=False)
    assert manifest_of(folder)["counts"]["replies"] == len(shown(folder)) == 1
