"""`transformers` loads our tokenizers, and its models take our batches."""

import pytest
import torch
from tokenizers import AddedToken
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Config,
    LlamaConfig,
    RobertaConfig,
    RobertaForMaskedLM,
    Trainer,
    TrainingArguments,
)

import corpusmill
from tests.corpora import CLAUSES, SAMPLE_TEXT, json_lines, write
from tests.decoders import END, ids_of_each, saved, small_bpe, starting_with
from tests.judges import library_ids

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DENSE = "--packing", "dense", "--sequence_length", 96
TINY = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
}


@pytest.fixture
def short_articles(tmp_path):
    return write(tmp_path / "in.jsonl", json_lines(CLAUSES[:40]))


@pytest.fixture
def dense(build, short_articles, tmp_path):
    vocab = saved(tmp_path, small_bpe(END))
    return corpusmill.open(build("gpt", *DENSE, input=short_articles, vocab=vocab).dataset())


@torch.no_grad()
def assert_articles_are_apart(model, batch, first_position=0, **tolerance):
    """Each article of the first record gets the logits that it gets alone."""
    positions, output = batch["position_ids"][0], model(**batch)
    starts = (positions == first_position + 1).nonzero()[:, 0] - 1
    assert len(starts) > 1
    assert output.loss.isfinite()
    for start in starts.tolist():
        steps = torch.arange(len(positions) - start) + first_position
        article = slice(start, start + int((positions[start:] == steps).cumprod(0).sum()))
        alone = model(input_ids=batch["input_ids"][:1, article]).logits
        torch.testing.assert_close(output.logits[:1, article], alone, **tolerance)


@pytest.mark.parametrize("config", [LlamaConfig, GPT2Config])
@pytest.mark.parametrize(
    ("attention", "arguments"),
    [
        ("eager", {}),
        ("sdpa", {"mask_dtype": torch.bool}),
        ("eager", {"article_mask": "positions"}),
        ("sdpa", {"article_mask": "positions"}),
    ],
)
def test_a_decoder_keeps_packed_articles_apart(dense, config, attention, arguments):
    torch.manual_seed(0)
    settings = config(vocab_size=1200, bos_token_id=0, eos_token_id=0, **TINY)
    model = AutoModelForCausalLM.from_config(settings, attn_implementation=attention).eval()
    assert_articles_are_apart(model, next(iter(dense.to_torch(2, **arguments))))


def test_trainer_keeps_articles_apart_by_their_positions(dense, tmp_path):
    model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=1200, **TINY)).eval()
    size = dense.num_records()
    expected = model(**next(iter(dense.to_torch(size)))).loss.item()
    arguments = TrainingArguments(tmp_path / "run", per_device_train_batch_size=size, max_steps=1)
    records = dense.to_torch(None, article_mask="positions")
    loss = Trainer(model, arguments, train_dataset=records).train().training_loss
    assert loss == pytest.approx(expected, rel=1e-6)


def test_roberta_counts_a_packed_articles_positions_as_it_would_alone(
    build, short_articles, tmp_path
):
    vocab = saved(tmp_path, small_bpe("<s>", "<pad>", "</s>", "<unk>", "<mask>"))
    outcome = build("roberta", *DENSE, input=short_articles, vocab=vocab)
    assert "position_offset=2" in outcome.stdout
    loader = corpusmill.open(outcome.dataset()).to_torch(2, position_offset=2, token_type_ids=False)
    model = RobertaForMaskedLM(RobertaConfig(vocab_size=1200, max_position_embeddings=98, **TINY))
    assert_articles_are_apart(model.eval(), next(iter(loader)), first_position=2)


@pytest.mark.parametrize(("flags", "start"), [([], [1]), (["--bos_token", "none"], [])])
def test_auto_tokenizer_loads_the_dataset_with_the_same_ids_and_roles(
    build, tmp_path, flags, start
):
    library = starting_with(small_bpe(END, "<s>", "<|a|>"), "<s>")
    library.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    folder = build("gpt", "--pad_token", "<|a|>", *flags, vocab=saved(tmp_path, library)).dataset()
    loaded = AutoTokenizer.from_pretrained(folder)
    assert (loaded.eos_token_id, loaded.pad_token_id, loaded.bos_token_id) == (
        0,
        2,
        *(start or [None]),
    )
    assert len(loaded) == library.get_vocab_size()
    assert loaded(SAMPLE_TEXT)["input_ids"] == start + ids_of_each(library, [SAMPLE_TEXT])[0]
    assert loaded.tokenize("a <mask>") == ["a", " <mask>"]


def test_auto_tokenizer_loads_a_word_piece_dataset(data):
    dataset = data("roberta")
    loaded, special = (
        AutoTokenizer.from_pretrained(dataset.path),
        dataset.manifest["tokenizer"]["special_ids"],
    )
    assert {role: getattr(loaded, f"{role}_token_id") for role in special} == special
    expected = [special["cls"], *library_ids([SAMPLE_TEXT]), special["sep"]]
    assert loaded(SAMPLE_TEXT)["input_ids"] == expected


@pytest.mark.network
def test_smollm2_takes_our_batches_as_they_are(build, short_articles):
    outcome = build("gpt", *DENSE, input=short_articles, vocab=SMOL)
    assert "pass --eos_token '<|endoftext|>'" in outcome.stderr
    data = corpusmill.open(outcome.dataset())
    loaded, own = map(AutoTokenizer.from_pretrained, [data.path, SMOL])
    assert loaded.special_tokens_map == own.special_tokens_map
    assert loaded(SAMPLE_TEXT) == own(SAMPLE_TEXT)

    model = AutoModelForCausalLM.from_pretrained(SMOL)
    for arguments in {}, {"mask_dtype": model.dtype}:
        with torch.no_grad():
            assert model(**next(iter(data.to_torch(1, **arguments)))).loss < 6  # chance is 10.8
    for mask in True, "positions":
        batch = next(iter(data.to_torch(1, article_mask=mask)))
        assert_articles_are_apart(model.float(), batch, atol=1e-3, rtol=1e-3)
