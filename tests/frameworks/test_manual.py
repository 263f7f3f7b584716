"""The commands and code that the manual and the summaries give for training work as they stand.

Each model's name is a folder here, with a tiny model in it.
"""

import re
import shlex

import datasets
import pytest
import transformers
from torch.utils.data import DataLoader

import corpusmill
from tests.chats import TEMPLATES, chat_model, conversations
from tests.corpora import ROOT, as_json_lines, json_lines, made_up_articles, write
from tests.decoders import END, saved, small_bpe
from tests.frameworks.packed import leak_in_batch, leak_under_trainer, tiny
from tests.megatron import blended

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.M | re.S)
QWEN, BERT = "Qwen/Qwen3-8B-Base", "google-bert/bert-base-chinese"


@pytest.fixture
def follow(command, vocab, tmp_path, monkeypatch):
    """Runs the blocks of a page between two of its headings, and gives what was printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    tiny("qwen3").save_pretrained(saved(tmp_path / QWEN, small_bpe(END)))
    write(tmp_path / BERT / "vocab.txt", vocab.read_bytes())
    rows = json_lines(made_up_articles(40)).replace('{"text"', '{"id": 1, "url": "a", "text"')
    write(tmp_path / "corpus/a.jsonl", rows)
    arguments = transformers.TrainingArguments(
        "run", per_device_train_batch_size=2, max_steps=1, save_strategy="no", use_cpu=True
    )

    def run(page, start="", stop="\0", **names):
        names |= {"arguments": arguments, "corpusmill": corpusmill}
        text, printed = (ROOT / page).read_text("utf-8"), []
        for language, code in BLOCK.findall(text[text.index(start) :].partition(stop)[0]):
            if language == "python":
                exec(code, names)
                continue
            for line in code.replace("\\\n", "").splitlines():
                line = line.replace("./run_local.sh", "corpusmill build")
                if words := shlex.split(line, comments=True)[1:]:
                    outcome = command(*words)
                    assert outcome.status == 0, outcome.stderr
                    printed.append(outcome.stdout)
        return printed, names

    return run


def next_step(stdout, label):
    (line,) = [each for each in stdout.splitlines() if each.startswith(f"  {label} ")]
    return line.removeprefix(f"  {label} ").strip()


def test_the_readme_and_the_page_on_decoders(follow):
    _, names = follow("README.md", "To build your own", "To train on several", model=tiny("qwen3"))
    assert names["loss"].isfinite()
    corpusmill.open("out/qwen").path.rename("out/readme")
    (summary,), names = follow("docs/decoders.md")
    assert names["model"].lm_head.weight.grad.any()
    batch = next(iter(eval(next_step(summary, "train on"), names)))
    assert leak_in_batch(names["model"], batch) < 1e-3


def test_the_page_on_trainers(follow, tmp_path):
    printed, names = follow("docs/trainers.md")
    megatrons = [each for each in printed if "--train-data-path" in each]
    assert [len(blended(each, 64, [500, 0])[0]) >= 500 for each in megatrons] == [True, True]
    (export,) = [each for each in printed if "Exported" in each]
    for data in names["data"], eval(next_step(export, "load"), names):
        assert leak_under_trainer(names["model"], data["train"], tmp_path) < 1e-3


def test_the_pages_on_loading_and_mixing(follow, command):
    flags = ["--input", "corpus", "--vocab", BERT, "--sequence_length", 64]
    for name in "wiki", "novel":
        more = ["--masking", "dynamic", "--validation_fraction", 0.2, "--output", f"out/{name}"]
        command("build", "roberta", *flags, *more)
    model = tiny("bert")
    before = model.cls.predictions.bias.clone()
    given = {"data": corpusmill.open("out/wiki"), "model": model, "rank": 0, "world_size": 2}
    given |= {"DataLoader": DataLoader, "Trainer": transformers.Trainer}
    follow("docs/loading.md", "## Arguments", "## TensorFlow", **given)
    assert not model.cls.predictions.bias.equal(before)
    _, names = follow("docs/mixing.md")
    assert model(**names["batch"]).loss.isfinite()


def test_a_mixtures_summary_leads_to_a_loader_and_to_datasets(follow, kitchen, command, tmp_path):
    vocab = str(tmp_path / QWEN)
    summary = kitchen.run(vocab=vocab, sequence_length=512, validation_fraction=0.2).stdout
    names = {"corpusmill": corpusmill, "datasets": datasets, "model": tiny("llama")}
    assert (
        leak_in_batch(names["model"], next(iter(eval(next_step(summary, "train on"), names))))
        < 1e-3
    )
    exported = command(*shlex.split(next_step(summary, "datasets"))[1:]).stdout
    data, mixture = eval(next_step(exported, "load"), names), corpusmill.open(kitchen.output)
    assert {split: len(rows) for split, rows in data.items()} == {
        split: mixture.num_records(split) for split in ("train", "validation")
    }
    assert leak_under_trainer(tiny("llama", use_cache=False), data["train"], tmp_path) < 1e-3


def test_the_page_on_chat(follow, command, tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tiny("llama", vocab_size=1500).save_pretrained(chat_model(tmp_path / name, TEMPLATES["plain"]))
    write(tmp_path / "chats/a.jsonl", as_json_lines(conversations(40)))
    settings = {"per_device_train_batch_size": 1, "max_steps": 1, "use_cpu": True, "bf16": False}
    (summary, inspected), names = follow("docs/chat.md", settings=settings)
    assert eval(next_step(summary, "load"), names).num_rows == names["data"].num_rows
    assert eval(next_step(summary, "trl").replace("(", "(**settings, "), names).max_length is None
    assert "<|stop|>⟧" in inspected
    (recipe,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/chat.md").read_text("utf-8"), re.S)
    assert command("run", write(tmp_path / "recipe.yaml", recipe)).status == 0
    assert command("export", "out/mix", "--output", "out/export").status == 0
    names["data"] = datasets.load_dataset("out/export")
    assert "seq_lengths" in names["data"]["train"].column_names
    follow("docs/chat.md", "With TRL", **names)
