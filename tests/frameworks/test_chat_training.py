"""Trainers take chat's Parquet with our labels, and each sample has the loss that it has alone."""

import datasets
import pytest
import torch
import transformers
import trl

import corpusmill
from tests.chats import TEMPLATES, chat_model, conversations, samples_of
from tests.corpora import as_json_lines, write
from tests.frameworks.packed import tiny

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def chat(build, tmp_path):
    source = write(tmp_path / "in.jsonl", as_json_lines(conversations(12, with_tools=False)))

    def run(*flags, vocab=None):
        vocab = vocab or chat_model(tmp_path / "model", TEMPLATES["forgets reasoning"])
        flags = "--sequence_length", 1100, "--output_format", "parquet", *flags
        return build("chat", *flags, input=source, vocab=vocab, on_beam=False).dataset()

    return run


def trainer_for(kind, model, folder, scratch, **more):
    """For one step on all the rows, which leaves the model as it is."""
    rows = datasets.load_dataset(str(folder), cache_dir=str(scratch))["train"]
    settings = {"per_device_train_batch_size": len(rows), "max_steps": 1, "learning_rate": 0.0}
    settings |= {"save_strategy": "no", "report_to": [], "use_cpu": True, "bf16": False}
    if kind == "Trainer":
        arguments = transformers.TrainingArguments(scratch, **settings)
        return transformers.Trainer(model, arguments, train_dataset=rows)
    return trl.SFTTrainer(
        model,
        trl.SFTConfig(str(scratch), **settings, **more),
        train_dataset=rows,
        processing_class=transformers.AutoTokenizer.from_pretrained(folder),
    )


@torch.no_grad()
def loss_alone(model, samples):
    """The mean over all their labels."""
    counts = [sum(label >= 0 for label in labels) for _, labels in samples]
    losses = [
        model(torch.tensor([ids]), labels=torch.tensor([labels])).loss for ids, labels in samples
    ]
    return float(torch.tensor(losses) @ torch.tensor(counts).float()) / sum(counts)


@pytest.mark.parametrize("has_hook", [True, False])
@pytest.mark.parametrize("packing", ["dense", "none"])
@pytest.mark.parametrize("kind", ["Trainer", "SFTTrainer"])
def test_a_trainers_loss_is_that_of_the_samples_alone(chat, tmp_path, kind, packing, has_hook):
    folder, model = chat("--packing", packing), tiny("qwen3", vocab_size=1500)
    expected = loss_alone(model, samples_of(folder))
    if has_hook:
        corpusmill.keep_articles_apart(model)
    trainer = trainer_for(kind, model, folder, tmp_path / "run", max_length=None)
    (batch,), (stored,) = trainer.get_train_dataloader(), corpusmill.open(folder).to_numpy(999)
    assert sorted(batch["labels"].tolist()) == sorted(stored["labels"].tolist())
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-5)
    if packing == "dense":  # and the measure would show it if they saw each other
        joined = loss_alone(
            model, [*zip(stored["input_ids"].tolist(), stored["labels"].tolist(), strict=True)]
        )
        assert joined != pytest.approx(expected, rel=1e-4)


def test_trls_default_length_is_an_error_and_no_silent_cut(chat, tmp_path):
    trainer = trainer_for("SFTTrainer", tiny("qwen3", vocab_size=1500), chat(), tmp_path / "run")
    with pytest.raises(IndexError, match="1024"):
        trainer.train()


@pytest.mark.network
def test_a_published_models_loss_falls_on_its_batches(chat):
    data = corpusmill.open(chat("--sequence_length", 256, vocab=SMOL))
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    batch, optimizer = (
        next(iter(data.to_torch(1, model=model))),
        torch.optim.Adam(model.parameters(), 1e-4),
    )
    losses = []
    for _ in range(3):
        (loss := model(**batch).loss).backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert losses[2] < 0.8 * losses[0]
