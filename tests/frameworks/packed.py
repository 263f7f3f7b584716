"""Tiny models, and the measure of how much their packed articles see of each other."""

import torch
import transformers

VOCAB_SIZE, WINDOW = 1200, 4
_SIZE = {
    "vocab_size": VOCAB_SIZE,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "head_dim": 16,
    "initializer_range": 0.3,  # so that a leak is far above the tolerance
    "pad_token_id": 1,
}
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
_SETTINGS = {
    "mistral": {"sliding_window": WINDOW},
    "gemma3_text": {
        "sliding_window": WINDOW,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "gpt2": {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0},
    "opt": {"word_embed_proj_dim": 32, "ffn_dim": 32, "dropout": 0.0},
    "qwen3_next": {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8},
    "modernbert": {"local_attention": WINDOW},
    "bert": _NO_DROPOUT,
    "roberta": _NO_DROPOUT,
    "distilbert": {"dropout": 0.0, "attention_dropout": 0.0},
}


def tiny(kind, attention=None, **settings):
    """With its config's default of use_cache=True, as a downloaded model has."""
    torch.manual_seed(0)
    size = {name: n for name, n in _SIZE.items() if kind != "bloom" or name != "head_dim"}
    config = transformers.AutoConfig.for_model(kind, **size | _SETTINGS.get(kind, {}) | settings)
    auto = (
        transformers.AutoModelForMaskedLM if "bert" in kind else transformers.AutoModelForCausalLM
    )
    return auto.from_config(config, attn_implementation=attention)


@torch.no_grad()
def leak(model, ids, positions, logits):
    """The largest difference between an article's logits in its row and alone."""
    differences = []
    for row_ids, row_positions, row_logits in zip(ids, positions, logits, strict=True):
        starts = (row_positions == positions.min()).nonzero()[:, 0].tolist()
        for start, stop in zip(starts, [*starts[1:], len(row_ids)], strict=True):
            if stop - start > 1:  # and so is no padding
                alone = model(input_ids=row_ids[None, start:stop]).logits[0]
                differences.append(float((row_logits[start:stop] - alone).abs().max()))
    assert len(differences) > len(ids) >= 2
    return max(differences)


def leak_in_batch(model, batch):
    return leak(model.eval(), batch["input_ids"], batch["position_ids"], model(**batch).logits)


def leak_under_trainer(model, rows, folder, **more):
    """In one step, whose learning rate of 0 leaves the model as it is."""
    seen = []
    hook = model.register_forward_hook(
        lambda _, __, batch, output: seen.append((batch, output.logits.detach())), with_kwargs=True
    )
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=3,
        max_steps=1,
        learning_rate=0.0,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    assert transformers.Trainer(model, arguments, train_dataset=rows, **more).train().training_loss
    hook.remove()
    ((batch, logits),) = seen
    return leak(model, batch["input_ids"], batch["position_ids"], logits)
