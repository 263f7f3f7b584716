"""The rule for labels, judged by calling `apply_chat_template` for each reply."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest
import transformers
import trl

from corpusmill.tasks.chat.sandbox import TODAY
from tests.chats import TEMPLATES, chat_model, conversations, samples_of
from tests.corpora import SHARED, as_json_lines, write
from tests.outputs import manifest_of, rejects_of

PUBLISHED = {
    path.stem: path
    for folder in (Path(trl.__file__).parent / "chat_templates", SHARED / "data/chat/templates")
    for path in sorted(folder.glob("*.jinja"))
    if "training" not in path.stem
}


class Today(datetime):
    now = classmethod(lambda _: TODAY)


def prompts_of(tokenizer, row):
    """For each reply: its message, its prompt's ids, and the text with and without it."""
    messages, tools = row["messages"], row.get("tools")
    parts = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
    if "Qq" not in tokenizer.apply_chat_template(
        [{"role": "user", "content": "Qq"}], tokenize=False
    ):
        messages = parts

    def text(stop, **flags):
        try:
            return tokenizer.apply_chat_template(
                messages[:stop], tools=tools, tokenize=False, **flags
            )
        except TypeError:  # it adds the arguments to a string
            quoted = json.loads(json.dumps(messages[:stop]))
            for call in (call for each in quoted for call in each.get("tool_calls", ())):
                call["function"]["arguments"] = json.dumps(
                    call["function"]["arguments"], ensure_ascii=False
                )
            return tokenizer.apply_chat_template(quoted, tools=tools, tokenize=False, **flags)

    for number, message in enumerate(row["messages"]):
        if message["role"] == "assistant":
            prompt = text(number, add_generation_prompt=True)
            yield (
                message,
                tokenizer.encode(prompt, add_special_tokens=False),
                prompt,
                text(number + 1),
            )


def judge(build, tmp_path, template, *, decodes=True, **kinds):
    """Gives the share of the conversations that were not rejected."""
    model, rows = chat_model(tmp_path / "model", template, **kinds), conversations(40)
    source = write(tmp_path / "in.jsonl", as_json_lines(rows))
    return judge_file(build, model, source, rows, decodes=decodes)


def judge_file(build, model, source, rows, *, decodes=True):
    flags = "--max_rejected", 1, "--sequence_length", 8192
    folder = build("chat", *flags, input=source, vocab=model, on_beam=False).dataset()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    special = {n for n, token in tokenizer.added_tokens_decoder.items() if token.special}
    rejected = (
        {each["line"] for each in rejects_of(folder)} if manifest_of(folder)["rejects"] else ()
    )

    trained, samples = {}, samples_of(folder)  # each run of labels, by all the ids before it
    for ids, labels in samples:
        assert all(label in (-100, own) for label, own in zip(labels, ids, strict=True))
        assert labels[-1] in special
        for start in (n for n in range(1, len(ids)) if labels[n] >= 0 > labels[n - 1]):
            assert tuple(ids[:start]) not in trained
            trained[tuple(ids[:start])] = ids[start : [*labels, -100].index(-100, start)]

    due = 0
    for row in (row for line, row in enumerate(rows, 1) if line not in rejected):
        so_far = None
        for message, prompt_ids, prompt, whole in prompts_of(tokenizer, row):
            reply = trained.pop(tuple(prompt_ids))
            assert reply[-1] in special
            due += so_far is None or prompt_ids[: len(so_far)] != so_far
            so_far = prompt_ids + reply
            if not decodes:
                continue
            text, end = tokenizer.decode(reply), tokenizer.decode(reply[-1:])
            assert message["content"].strip() in text
            assert all(each["function"]["name"] in text for each in message.get("tool_calls", ()))
            assert text.count(end) == 1
            if whole.startswith(prompt):
                assert (whole + end).startswith(prompt + text)
                rest = whole[len(prompt + text) :].strip()
                assert rest in ("", tokenizer.eos_token) or prompt.strip().endswith(rest)
    assert not trained
    assert len(samples) == due
    saved = transformers.AutoTokenizer.from_pretrained(folder)
    plain = {"messages": [{"role": role, "content": "甲"} for role in ("user", "assistant")]}
    assert [*prompts_of(saved, plain)] == [*prompts_of(tokenizer, plain)]
    return 1 - len(rejected) / len(rows)


@pytest.fixture(autouse=True)
def _on_our_date(monkeypatch):
    monkeypatch.setattr(transformers.utils.chat_template_utils, "datetime", Today)


@pytest.mark.parametrize("kinds", [{}, {"spaced": True}, {"strips": True}], ids=str)
@pytest.mark.parametrize("name", TEMPLATES)
def test_each_reply_is_trained_once_right_after_its_prompt(build, tmp_path, name, kinds):
    kept = judge(build, tmp_path, TEMPLATES[name], decodes=not kinds, **kinds)
    assert kept == 1 or ("tools" not in TEMPLATES[name] and kept > 0.3)


@pytest.mark.parametrize("name", PUBLISHED)
def test_so_it_is_with_published_templates(build, tmp_path, name):
    assert judge(build, tmp_path, PUBLISHED[name].read_text("utf-8")) > 0.4


def in_openais_form(row):
    """Of a row of ShareGPT."""
    roles, messages = {"human": "user", "gpt": "assistant", "observation": "tool"}, []
    for each in row["conversations"]:
        if each["from"] in roles:
            messages.append({"role": roles[each["from"]], "content": each["value"]})
        else:
            call = {"type": "function", "function": json.loads(each["value"])}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
    tools = [{"type": "function", "function": each} for each in json.loads(row["tools"])]
    return {"messages": messages, "tools": tools or None}


@pytest.mark.skipif(not (SHARED / "data/chat").is_dir(), reason="there is no data/chat")
@pytest.mark.parametrize("name", ["qwen2_5", "qwen3"])
def test_so_it_is_with_real_conversations_and_qwens_tokenizer(build, tmp_path, name):
    model = shutil.copytree(
        SHARED / "data/tokenizers/qwen", tmp_path / "model", copy_function=shutil.copyfile
    )
    model.chmod(0o700)
    write(model / "chat_template.jinja", PUBLISHED[name].read_bytes())
    real = json.loads((SHARED / "data/chat/glaive_toolcall_zh_demo.json").read_bytes())
    # The judge finds a reply by its prompt, so no two conversations may begin alike.
    rows = [*{row["conversations"][0]["value"]: row for row in real}.values()]
    source = write(tmp_path / "in.json", json.dumps(rows))
    assert judge_file(build, model, source, [*map(in_openais_form, rows)]) == 1
