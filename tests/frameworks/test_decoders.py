"""`transformers` loads our tokenizers, and its models take our batches."""

import pytest
import torch
from tokenizers import AddedToken
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Config,
    LlamaConfig,
)

import corpusmill
from tests.corpora import CLAUSES, SAMPLE_TEXT, SAMPLE_TEXTS, json_lines, write
from tests.decoders import (
    END,
    ids_of_each,
    saved,
    small_bpe,
    starting_with,
    tiktoken_file,
    two_files,
)
from tests.judges import library_ids
from tests.loading import column
from tests.sentencepieces import trained

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [{"role": "user", "content": "你好"}]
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
        ("eager", {"article_mask": True}),
        ("sdpa", {"article_mask": True, "mask_dtype": torch.bool}),
        ("eager", {"article_mask": "positions"}),
        ("sdpa", {"article_mask": "positions"}),
    ],
)
def test_a_decoder_keeps_packed_articles_apart(dense, config, attention, arguments):
    torch.manual_seed(0)
    settings = config(vocab_size=1200, bos_token_id=0, eos_token_id=0, **TINY)
    model = AutoModelForCausalLM.from_config(settings, attn_implementation=attention).eval()
    assert_articles_are_apart(model, next(iter(dense.to_torch(2, **arguments))))


@pytest.mark.parametrize("is_in_a_file", [False, True])
def test_the_saved_tokenizer_chats_and_pads_as_the_models_own(kitchen, tmp_path, is_in_a_file):
    template = "\n{{ bos_token + messages[0].content + eos_token }}"
    settings = {"model_max_length": 77, "padding_side": "left"}
    roles = {"eos_token": "<|im_end|>", "bos_token": "<|im_start|>"}
    library = small_bpe(END, "<|im_end|>", "<|im_start|>")
    chat = {} if is_in_a_file else {"chat_template": template}
    vocab = saved(tmp_path / "chat", library, **roles, **settings, **chat)
    if is_in_a_file:
        write(vocab / "chat_template.jinja", template)
    kitchen.run(vocab=str(vocab))
    for folder in kitchen.output, kitchen.output / "wiki":
        loaded = AutoTokenizer.from_pretrained(folder)
        assert {name: getattr(loaded, name) for name in settings} == settings
        assert loaded.eos_token == END
        assert loaded.apply_chat_template(CHAT, tokenize=False) == "\n<|im_start|>你好<|im_end|>"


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
    assert outcome.stderr == ""
    data = corpusmill.open(outcome.dataset())
    loaded, own = map(AutoTokenizer.from_pretrained, [data.path, SMOL])
    assert (loaded.eos_token_id, data.manifest["tokenizer"]["special_ids"]["sep"]) == (0, 0)
    assert loaded.apply_chat_template(CHAT) == own.apply_chat_template(CHAT)
    assert loaded.model_max_length == own.model_max_length
    assert loaded(SAMPLE_TEXT) == own(SAMPLE_TEXT)

    model = AutoModelForCausalLM.from_pretrained(SMOL)
    for arguments in {}, {"article_mask": True, "mask_dtype": model.dtype}, {"model": model}:
        with torch.no_grad():
            assert model(**next(iter(data.to_torch(1, **arguments)))).loss < 6  # chance is 10.8
    for mask in True, "positions":
        batch = next(iter(data.to_torch(1, article_mask=mask)))
        assert_articles_are_apart(model.float(), batch, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["llama", "internlm", "unigram", "tiktoken", "vocab.json"])
def test_a_tokenizer_from_any_kind_of_file_is_saved_for_auto_tokenizer(build, tmp_path, kind):
    flags = []
    if kind == "tiktoken":
        tiktoken_file(tmp_path)
        flags = ["--split_rule", "o200k", "--special_ids", f"{END}=5000"]
    elif kind == "vocab.json":
        two_files(tmp_path, END, tokenizer_class="GPT2Tokenizer")
    else:
        (tmp_path / "tokenizer.model").write_bytes(trained(kind))
    data = corpusmill.open(build("gpt", *flags, vocab=tmp_path).dataset())
    saved = AutoTokenizer.from_pretrained(data.path)
    expected = [n for ids in saved(SAMPLE_TEXTS)["input_ids"] for n in (*ids, saved.eos_token_id)]
    batches = [*data.to_numpy(shuffle=False, article_mask=False)]
    assert column(batches)[column(batches, "attention_mask") == 1].tolist() == expected
