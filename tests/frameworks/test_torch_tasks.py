import re
import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM, BertForSequenceClassification

import corpusmill
from pipeline.runners.flink.java import free_port
from tests.corpora import CLAUSES, ROOT, VOCABULARY, as_json_lines, made_up_articles, write
from tests.loading import listed

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "num_labels": 3}


@pytest.mark.parametrize("name", ["dialogues", "labelled"])
def test_workers_give_the_batches_of_to_numpy(request, name):
    data = request.getfixturevalue(name)
    loader = DataLoader(data.to_torch(16), batch_size=None, num_workers=2)
    assert listed(loader) == listed(data.to_numpy(16))


def test_transformers_models_take_the_batches(dialogues, labelled):
    config = BertConfig(vocab_size=len(VOCABULARY), **TINY)
    assert BertForSequenceClassification(config)(**next(iter(labelled.to_torch()))).loss > 0
    batch = next(iter(dialogues.to_torch(steps=1, ignore_index=-100)))
    assert BertForMaskedLM(config)(**batch["masked_inputs"][1], labels=batch["labels"][1]).loss > 0


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_distributed_samplers_tile_the_stream_from_each_epochs_offset(stream, start_method):
    windows = stream.windows(31)
    samplers = [DistributedSampler(windows, 2, rank) for rank in (0, 1)]
    workers = {
        "num_workers": 1,
        "persistent_workers": True,
        "multiprocessing_context": start_method,
    }
    loaders = [DataLoader(windows, 50, sampler=each, **workers) for each in samplers]
    offsets = set()
    for epoch in range(3):
        for each in windows, *samplers:
            each.set_epoch(epoch)
        x, y = map(torch.cat, zip(*(batch for each in loaders for batch in each), strict=True))
        first = windows.offset + 1
        assert x.flatten().sort().values.tolist() == [*range(first, first + len(windows) * 31)]
        assert (y == x + 1).all()
        offsets.add(windows.offset)
    assert len(offsets) > 1


def test_the_rnn_example_learns_on_two_ranks(build, tmp_path):
    source = write(tmp_path / "in.txt", "\n".join(made_up_articles(300)))
    folder = build("windows", input=source, vocab=None).dataset()
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    arguments = [*launcher, f"--master_port={free_port()}", ROOT / "examples/train_rnn.py", folder]
    printed = subprocess.check_output([sys.executable, *arguments], text=True)
    unigram, first, second = map(float, re.findall(r"perplexity (\S+)", printed))
    assert second < min(first, unigram / 4)


def test_pairs_are_those_of_transformers_and_a_model_takes_them(build, tmp_path):
    first, second = CLAUSES[:40], CLAUSES[40:80]
    rows = [{"text": a, "other": b, "label": 0} for a, b in zip(first, second, strict=True)]
    flags = "--text_pair_field", "other", "--sequence_length", 20
    folder = build("classify", *flags, input=write(tmp_path / "a", as_json_lines(rows))).dataset()
    (batch,) = corpusmill.open(folder).to_torch(40, shuffle=False)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    expected = tokenizer(first, second, truncation=True, padding="max_length", max_length=20)
    for name in "input_ids", "token_type_ids", "attention_mask":
        assert batch[name].tolist() == expected[name]
    config = BertConfig(vocab_size=len(VOCABULARY), **TINY)
    assert BertForSequenceClassification(config)(**batch).loss > 0


def test_pytorchs_loss_counts_only_a_dialogues_masked_tokens(dialogues):
    batch = next(iter(dialogues.to_torch(32)))
    labels, ids = batch["labels"][1].flatten(), batch["initial_inputs"][1]["input_ids"].flatten()
    losses = torch.nn.functional.cross_entropy(torch.zeros(len(ids), 999), labels, reduction="none")
    assert 0 < (losses > 0).float().mean() < 0.2
    assert torch.equal(labels[losses > 0], ids[losses > 0])
