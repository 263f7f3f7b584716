"""A packed article gets the logits that it gets alone.

./run_framework_tests.sh runs this with the oldest `transformers` that we support, and the newest.
"""

import copy
import subprocess
import sys
from itertools import pairwise

import datasets
import pytest
import torch
import transformers
from accelerate.data_loader import prepare_data_loader
from accelerate.state import PartialState
from torch.utils.data import DataLoader
from transformers import modeling_flash_attention_utils as flash

import corpusmill
from pipeline.runners.flink.java import HOST, free_port
from tests.corpora import CLAUSES, ROOT, json_lines, write
from tests.decoders import END, saved, small_bpe
from tests.frameworks.packed import leak, leak_in_batch, leak_under_trainer, tiny

TOLERANCE = 1e-3
DECODERS = "llama", "mistral", "gemma3_text"
DENSE, PARQUET = ("--packing", "dense"), ("--output_format", "parquet")
IS_OLDEST = transformers.__version__.startswith("4.")


@pytest.fixture(scope="module")
def packed(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    source = write(folder / "in.jsonl", json_lines(CLAUSES[:60]))
    vocabs = {
        "gpt": saved(folder / "gpt", small_bpe(END)),
        "roberta": saved(folder / "roberta", small_bpe("<s>", "<pad>", "</s>", "<unk>", "<mask>")),
    }
    shared = "--input", source, "--sequence_length", 96
    return lambda task, *flags: built(task, *shared, "--vocab", vocabs[task], *flags)


def first(loader):
    return next(iter(loader))


def rows_of(data, tmp_path):
    return datasets.load_dataset(str(data.path), split="train", cache_dir=str(tmp_path / "cache"))


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("flags", [(), DENSE, ("--packing", "greedy")], ids=str)
def test_a_decoder_that_is_called_directly(packed, kind, attention, flags):
    model, data = tiny(kind, attention), packed("gpt", *flags)
    moved = {name: values.to("cpu") for name, values in first(data.to_torch(3)).items()}
    assert leak_in_batch(model, moved) < TOLERANCE
    assert leak_in_batch(model, first(DataLoader(data.to_torch(None), 3))) < TOLERANCE
    assert leak_in_batch(model, first(data.to_torch(3, model=model))) < TOLERANCE


def test_the_measure_sees_plain_concatenation(packed):
    model, data = tiny("llama").eval(), packed("gpt")
    batch = first(data.to_torch(3, article_mask=False))
    positions = first(data.to_torch(3))["position_ids"]
    assert leak(model, batch["input_ids"], positions, model(**batch).logits) > 1


def test_a_square_mask_works_on_a_stream_too(packed):
    batch = first(packed("gpt").to_torch(3, article_mask=True))
    assert leak_in_batch(tiny("llama"), batch) < TOLERANCE


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("is_given", [False, True])
def test_a_decoder_under_trainer(packed, tmp_path, kind, is_given):
    model = tiny(kind)
    records = packed("gpt").to_torch(None, model=model if is_given else None)
    assert leak_under_trainer(model, records, tmp_path) < TOLERANCE


def test_under_trainer_in_two_processes(packed, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2"]
    launcher += [f"--master_addr={HOST}", f"--master_port={free_port()}"]
    program = ["-m", "tests.frameworks.run_packed", packed("gpt").path, tmp_path]
    subprocess.run([*launcher, *program], check=True, timeout=600, cwd=ROOT)
    assert len([*tmp_path.glob("passed-*")]) == 2


def test_a_collator_that_pads_needs_the_model(packed, tmp_path):
    model, data = tiny("llama"), packed("gpt")
    tokenizer = {"processing_class": transformers.AutoTokenizer.from_pretrained(data.path)}
    with pytest.raises(corpusmill.UsageError, match="Pass model=model"):
        leak_under_trainer(tiny("llama"), data.to_torch(None), tmp_path, **tokenizer)
    records = data.to_torch(None, model=model)
    assert leak_under_trainer(model, records, tmp_path, **tokenizer) < TOLERANCE


def test_batches_pass_through_accelerates_dispatching_loader(packed):
    PartialState(cpu=True)
    loader = DataLoader(packed("gpt").to_torch(3), batch_size=None)
    dispatching = prepare_data_loader(loader, put_on_device=True, dispatch_batches=True)
    assert leak_in_batch(tiny("llama"), first(dispatching)) < TOLERANCE


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("flags", [(), DENSE], ids=str)
def test_parquet_rows_need_only_the_cache_turned_off(packed, tmp_path, kind, flags):
    rows, model = rows_of(packed("gpt", *flags, *PARQUET), tmp_path), tiny(kind, use_cache=False)
    assert leak_in_batch(model, rows.with_format("torch")[:3]) < TOLERANCE
    assert leak_under_trainer(model, rows, tmp_path) < TOLERANCE


@pytest.mark.parametrize(
    ("task", "kind"), [("gpt", "llama"), ("gpt", "gpt2"), ("gpt", "opt"), ("roberta", "roberta")]
)
def test_parquet_rows_suit_any_model_that_is_told_to_keep_them_apart(packed, tmp_path, task, kind):
    rows, model = rows_of(packed(task, *DENSE, *PARQUET), tmp_path), tiny(kind)
    corpusmill.keep_articles_apart(model)
    assert leak_under_trainer(copy.deepcopy(model), rows, tmp_path) < TOLERANCE


@pytest.mark.skipif(IS_OLDEST, reason="its encoders take neither positions nor an added mask")
def test_roberta_needs_no_argument_to_count_positions_from_2(packed, tmp_path):
    batch = first(packed("roberta", *DENSE).to_torch(3))
    assert batch["position_ids"].min() == 2
    assert leak_in_batch(tiny("roberta"), batch) < TOLERANCE
    rows = rows_of(packed("roberta", *DENSE, *PARQUET), tmp_path)
    assert leak_under_trainer(tiny("roberta"), rows, tmp_path) < TOLERANCE


@pytest.mark.parametrize(
    "kind", ["bert", "roberta", *["distilbert", "modernbert"] * (not IS_OLDEST)]
)
def test_an_encoder_gets_its_own_positions_window_and_arguments(packed, kind):
    model = tiny(kind)
    batch = first(packed("roberta", *DENSE).to_torch(3, model=model))
    assert batch["position_ids"].min() == (2 if kind == "roberta" else 0)
    assert ("token_type_ids" in batch) == (kind in ("bert", "roberta"))
    assert model.training
    assert leak_in_batch(model, batch) < TOLERANCE


@pytest.mark.parametrize("kind", ["qwen3_next", "bloom"])
def test_a_model_that_cannot_is_told_the_packing_to_use_and_trains_on_that(packed, kind):
    model = tiny(kind)
    with pytest.raises(corpusmill.UsageError, match=r"cannot keep.*--packing none"):
        packed("gpt").to_torch(model=model)
    batch = first(packed("gpt", "--packing", "none").to_torch(3, model=model))
    assert ((batch["labels"] == 0).sum(dim=1) == 1).all()  # one end token in each
    plain = first(packed("gpt").to_torch(3, model=model, article_mask=False))
    assert all(model(**each, use_cache=False).loss.isfinite() for each in (batch, plain))


def test_a_model_that_leaks_by_a_way_that_no_config_shows_is_refused(packed):
    model = tiny("llama")
    model.model.norm.register_forward_hook(lambda _, __, states: states + states.roll(1, dims=1))
    with pytest.raises(corpusmill.UsageError, match="in a trial"):
        packed("gpt").to_torch(model=model)


def test_a_model_with_no_weights_yet_is_trusted_aloud_and_a_config_is_refused(packed):
    with torch.device("meta"):
        model = tiny("llama")
    with pytest.warns(corpusmill.CorpusmillWarning, match="cannot be tried out yet"):
        packed("gpt").to_torch(model=model)
    with pytest.raises(corpusmill.UsageError, match="got LlamaConfig"):
        packed("gpt").to_torch(model=model.config)


def test_generation_stays_as_it_was():
    model, ids = tiny("llama").eval(), torch.tensor([[1, 1, 7, 8], [5, 6, 7, 8]])
    prompt = {"input_ids": ids, "attention_mask": (ids != 1).long(), "max_new_tokens": 5}
    before = model.generate(**prompt)
    corpusmill.keep_articles_apart(model)
    assert torch.equal(model.generate(**prompt), before)


def test_flash_attention_is_told_where_the_articles_of_all_rows_begin(packed, monkeypatch):
    """The library's own code calls the kernels, which need a GPU, so plain ones stand in."""

    def whole(q, k, v, **_):
        heads_first = (each.transpose(1, 2) for each in (q, k, v))
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(*heads_first, is_causal=True).transpose(1, 2)

    def in_parts(q, k, v, cu_seqlens_q, cu_seqlens_k, **_):
        assert cu_seqlens_q.dtype == torch.int32
        assert torch.equal(cu_seqlens_q, cu_seqlens_k)
        parts = pairwise(cu_seqlens_q.tolist())
        return torch.cat([whole(q[None, a:b], k[None, a:b], v[None, a:b])[0] for a, b in parts])

    def no_arguments(**_):
        return {}

    kernels = (whole, in_parts, None, None), no_arguments
    if not IS_OLDEST:
        kernels = (whole, in_parts, None, None, None), (no_arguments, no_arguments)
    monkeypatch.setattr(flash, "lazy_import_flash_attention", lambda *_, **__: kernels)
    model, data = tiny("llama"), packed("gpt")
    model.config._attn_implementation = "flash_attention_2"
    assert leak_in_batch(model, first(data.to_torch(3))) > 1
    assert leak_in_batch(model, first(data.to_torch(3, model=model))) < TOLERANCE
