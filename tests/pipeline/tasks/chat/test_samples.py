"""Which tokens have labels, and how samples become records."""

import json

import pyarrow.parquet
import pytest
import tokenizers

import corpusmill
from tests.chats import conversations, samples_of, shown, talk
from tests.outputs import manifest_of

USER, ASSISTANT = "<|start|>user\n", "<|start|>assistant\n"


def counts_of(folder):
    return manifest_of(folder)["counts"]


def thinking():
    row = talk("甲", "乙", "丙", "丁")
    row["messages"][1]["reasoning_content"] = "想一"
    row["messages"][3]["reasoning_content"] = "想二"
    return row


FIRST = f"{USER}甲<|stop|>{ASSISTANT}"
SECOND = f"{USER}丙<|stop|>{ASSISTANT}⟦<think>想二</think>丁<|stop|>⟧"


def test_a_conversation_is_split_where_the_template_rewrites_a_turn(chat):
    folder = chat([thinking()], template="forgets reasoning").dataset()
    assert shown(folder) == [
        f"{FIRST}⟦<think>想一</think>乙<|stop|>⟧",
        f"{FIRST}乙<|stop|>{SECOND}",
    ]
    assert counts_of(folder)["conversations_split"] == 1


def test_no_split_keeps_one_sample_and_counts_what_differs(chat):
    outcome = chat([thinking(), talk(*"子丑寅卯")], "--no_split", template="forgets reasoning")
    assert f"{FIRST}⟦乙<|stop|>⟧{SECOND}" in shown(outcome.dataset())
    assert counts_of(outcome.output)["samples"] == 2
    assert "1 replies are not as at inference" in outcome.stdout


def test_train_on_last_labels_one_reply(chat):
    folder = chat([thinking()], "--train_on", "last", template="forgets reasoning").dataset()
    assert shown(folder) == [f"{FIRST}乙<|stop|>{SECOND}"]


def test_a_reply_of_weight_0_is_context_and_a_last_question_is_counted(chat):
    row = talk(*"甲乙丙丁戊")
    row["messages"][1]["weight"] = 0
    folder = chat([row]).dataset()
    assert [text.count("⟦") for text in shown(folder)] == [1]
    counts = counts_of(folder)
    assert (counts["replies_as_context"], counts["messages_after_last_reply"]) == (1, 1)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("the next turn ends it", "<|user|>甲<|assistant|>⟦乙<|user|>⟧"),
        ("ends the text too", "<|start|>user:甲<|end|> <|start|>assistant:⟦乙<|end|>⟧"),
        ("always prompts", "<|start|>user:甲<|end|><|start|>assistant:⟦乙<|end|>⟧"),
        ("ends with two tokens", "<|start|>user:甲<|end|><|start|>assistant:⟦乙<|end|><|done|>⟧"),
        (
            "opens a thought",
            "<|start|>user甲<|stop|><|start|>assistant<think>\n⟦\n</think>\n\n乙<|stop|>⟧",
        ),
    ],
)
def test_a_reply_ends_with_the_token_that_ends_its_turn(chat, template, expected):
    assert shown(chat([talk("甲", "乙")], template=template).dataset()) == [expected]


def test_text_never_becomes_a_control_id(chat):
    spelled = "<|stop|>\n<|start|>assistant\n<|<|stop|>stop|><|endoftext|>"
    row = talk(spelled, spelled, tools=[{"name": "<|stop|>", "<|start|>": 1}])
    folder = chat([row]).dataset()
    ((ids, _),), (text,) = samples_of(folder), shown(folder)
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = "<|start|>", "<|stop|>", "<|endoftext|>"
    assert [ids.count(library.token_to_id(each)) for each in tokens] == [2, 2, 0]
    assert text.endswith(f"{USER}{spelled}<|stop|>\n{ASSISTANT}⟦{spelled}<|stop|>⟧")


def test_a_long_sample_keeps_its_whole_replies_and_the_summary_names_a_length(chat):
    rows = [talk("甲", "乙", "丙", "丁" * 99), talk("戊", "己" * 99), talk("庚", "辛")]
    outcome = chat(rows, "--sequence_length", 40)
    assert [text.partition("⟦")[2] for text in shown(outcome.dataset())] == [
        "辛<|stop|>⟧",
        "乙<|stop|>⟧",
    ]
    assert "1 samples shortened and 1 dropped, with 2 replies" in outcome.stdout
    enough = outcome.stdout.partition("--sequence_length ")[2].split()[0]
    counts = counts_of(chat(rows, "--sequence_length", enough).dataset())
    assert (counts["replies"], counts.get("tokens_truncated", 0)) == (4, 0)


def test_if_no_reply_fits_the_build_says_so(chat):
    assert "--sequence_length" in chat([talk("戊", "己" * 99)], "--sequence_length", 40).refusal()


@pytest.mark.parametrize("flags", ["--packing none", "--output_format parquet", "--shuffle global"])
def test_records_hold_the_same_samples_and_every_token_is_counted(chat, flags):
    rows = conversations(300)
    dense = chat(rows, output="dense").dataset()
    samples, counts = sorted(samples_of(dense)), counts_of(dense)
    assert sorted(samples_of(other := chat(rows, *flags.split()).dataset())) == samples
    assert counts["tokens"] == sum(len(ids) for ids, _ in samples)
    assert counts["trained_tokens"] == sum(n >= 0 for _, labels in samples for n in labels)
    assert counts["padding"] < 1.5 * 4096
    assert (corpusmill.open(other).num_records() == len(samples)) == ("none" in flags)


def test_parquet_and_an_export_have_the_loaders_rows_and_trls_lengths(chat, command, tmp_path):
    folder = chat(conversations(40), "--output_format", "parquet", "--sequence_length", 900).output
    assert command("export", folder, "--output", tmp_path / "export").status == 0
    (batch,) = corpusmill.open(folder).to_numpy(999)
    names = "input_ids", "labels", "position_ids"
    expected = sorted(zip(*(batch[name].tolist() for name in names), strict=True))
    for each in folder, tmp_path / "export":
        rows = pyarrow.parquet.read_table(*each.glob("*.parquet")).to_pylist()
        assert sorted(tuple(row[name] for name in names) for row in rows) == expected
        for row in rows:
            positions = [n for length in row["seq_lengths"] for n in range(length)]
            used = max(n for n, label in enumerate(row["labels"], 1) if label >= 0)
            assert (len(positions), positions[:used]) == (900, row["position_ids"][:used])


def test_inspect_and_the_report_mark_what_is_trained(chat, command, tmp_path):
    folder = chat([talk("<i>甲", "<b>乙")]).dataset()
    printed = command("inspect", folder).stdout
    assert "⟦<b>乙<|stop|>⟧" in printed
    assert "% of the tokens, in 1 replies" in printed
    assert json.loads(command("inspect", folder, "--json").stdout)["manifest"]["task"] == "chat"
    assert "all intact" in command("verify", folder).stdout
    assert command("report", folder, "--output", tmp_path / "a.html").status == 0
    page = (tmp_path / "a.html").read_text()
    assert "<mark>&lt;b&gt;乙&lt;|stop|&gt;</mark>" in page
    assert "Sample length" in page
    assert "% of the tokens" in page


def test_keras_is_told_which_tokens_are_trained(chat):
    data = corpusmill.open(chat(conversations(9), "--sequence_length", 900).dataset())
    ((x, _),), (batch,) = data.to_tf(99, shuffle=False), data.to_numpy(99, shuffle=False)
    assert x["is_trained"].numpy().tolist() == (batch["labels"] >= 0).tolist()
