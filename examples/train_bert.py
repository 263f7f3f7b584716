"""Train a tiny BertForMaskedLM on a roberta dataset that has a validation split."""

import argparse
import signal
from collections.abc import Iterable
from itertools import islice

import torch
from transformers import BertConfig, BertForMaskedLM, get_linear_schedule_with_warmup

import corpusmill

Batch = dict[str, torch.Tensor]
IGNORED = -100


def masked_losses(model: BertForMaskedLM, batch: Batch) -> torch.Tensor:
    """`model(**batch).loss` is their mean, but scores every position, which is slow on a CPU."""
    masked = batch["labels"] != IGNORED
    hidden = model.bert(batch["input_ids"], batch["attention_mask"]).last_hidden_state
    logits = model.cls(hidden[masked])
    return torch.nn.functional.cross_entropy(logits, batch["labels"][masked], reduction="none")


def unigram_entropy(batches: Iterable[Batch]) -> float:
    """Of the masked tokens: the lowest loss that their frequencies alone allow."""
    counts = torch.cat(
        [batch["labels"][batch["labels"] != IGNORED] for batch in batches]
    ).bincount()
    return float(torch.special.entr(counts / counts.sum()).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--batch_size", type=int, default=64)
    options = parser.parse_args()

    data = corpusmill.open(options.dataset)
    torch.manual_seed(0)
    config = {
        "vocab_size": data.manifest["tokenizer"]["vocab_size"],
        "pad_token_id": data.manifest["tokenizer"]["special_ids"]["pad"],
        "max_position_embeddings": data.manifest["features"]["token_ids"],
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    model = BertForMaskedLM(BertConfig(**config))
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3, betas=(0.9, 0.98), fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, options.steps // 20, options.steps)

    held_out = data.to_torch(options.batch_size, split="validation", shuffle=False)
    print(f"unigram entropy {unigram_entropy(held_out):.3f}")
    batches = islice(data.to_torch(options.batch_size, repeat=True), options.steps)
    for step, batch in enumerate(batches, 1):
        masked_losses(model, batch).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % max(options.steps // 5, 1) == 0:
            with torch.no_grad():
                loss = torch.cat([masked_losses(model, each) for each in held_out]).mean()
            print(f"step {step}: held-out masked loss {loss:.3f}", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it with no traceback
    main()
