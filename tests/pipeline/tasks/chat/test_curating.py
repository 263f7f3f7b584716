"""Cleaning, holding out and mixing conversations."""

import json

import pytest

import corpusmill
from tests.chats import TOOLS, conversations, shown, talk
from tests.corpora import SAMPLE_TEXTS, as_json_lines, json_lines, made_up_articles, write
from tests.outputs import manifest_of

LONG, OTHER = made_up_articles(2)


@pytest.mark.parametrize(
    ("flags", "dropped"),
    [
        ("--dedup exact", talk("甲", LONG, score=1)),
        ("--dedup near", talk("甲", LONG + "。", score=1)),
        ("--keep_if score>0", talk("丙", "丁", score=0)),
        ("--blocklist WORDS", talk("丙", "丁", "戊", "说了违禁词")),
        ("--exclude EXAM", talk(SAMPLE_TEXTS[0], "丁")),
    ],
)
def test_a_step_drops_a_whole_conversation(chat, tmp_path, flags, dropped):
    files = {
        "WORDS": write(tmp_path / "words.txt", "违禁词"),
        "EXAM": write(tmp_path / "exam.jsonl", json_lines(SAMPLE_TEXTS[:1])),
    }
    rows = [talk("甲", LONG, score=1), talk("甲", OTHER, score=1)]
    expected = shown(chat(rows).dataset())
    folder = chat([*rows, dropped], *(files.get(each, each) for each in flags.split())).dataset()
    assert shown(folder) == expected


def test_a_shared_system_message_makes_no_near_copies(chat):
    rows = [talk(f"问{n}", answer, system=LONG * 9, tools=TOOLS) for n, answer in enumerate("甲乙")]
    assert len(shown(chat(rows, "--dedup", "near", "--sequence_length", 30000).dataset())) == 2


def test_personal_data_is_masked_in_every_part_and_is_in_no_file(chat):
    call = {"name": "timetable", "arguments": {"to": ["li@example.com"], "phone": 13812345678}}
    row = talk("我是li@example.com", "", system="电话138-1234-5678", tools=TOOLS)
    row["messages"][1] |= {"tool_calls": [call], "reasoning_content": "打13812345678"}
    refused = {"messages": [{"role": "judge", "content": "li@example.com"}]}
    flags = "--mask_pii", "--max_rejected", 0.5
    outcome = chat([row, refused], *flags, template="forgets reasoning")
    (text,) = shown(outcome.dataset())
    assert "<call>timetable" in text
    files = [path.read_bytes().decode(errors="replace") for path in outcome.output.glob("*.json*")]
    for each in text, outcome.stdout, outcome.stderr, *files:
        assert not any(secret in each for secret in ("example.com", "12345678", "1234-5678"))


def test_all_samples_of_a_conversation_are_in_one_split(chat):
    flags = "--validation_fraction", 0.3
    folder = chat(conversations(60), *flags, template="forgets reasoning").dataset()
    train, held_out = (
        {text.partition("user\n")[2].partition(".")[0] for text in shown(folder, split)}
        for split in ("train", "validation")
    )
    assert (len(train | held_out), train & held_out) == (60, set())
    assert 5 < len(held_out) < 35


def test_a_recipe_mixes_chat_with_text(kitchen, model, command, tmp_path):
    write(kitchen.folder / "talks.jsonl", as_json_lines(conversations(60)))
    kitchen.sources = {"wiki": {"input": "wiki"}, "talks": {"input": "talks.jsonl", "task": "chat"}}
    assert kitchen.rebuilt(vocab=str(model()), sequence_length=900).keys() == {"wiki", "talks"}
    assert not kitchen.rebuilt()

    def rows(data):
        return sorted(
            json.dumps([row[name].tolist() for name in ("input_ids", "labels", "position_ids")])
            for row in data.to_numpy(None)
        )

    mixture = corpusmill.open(kitchen.output)
    assert rows(mixture) == sorted(row for each in mixture.sources.values() for row in rows(each))
    assert manifest_of(kitchen.output)["format_version"] == 3
    for arguments in ["verify"], ["inspect"], ["report"], ["export", "--output", tmp_path / "e"]:
        assert command(arguments[0], kitchen.output, *arguments[1:]).status == 0
