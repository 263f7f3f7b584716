"""Train a small GRU language model on a windows dataset. Under torchrun, ranks share the work."""

import argparse
import math
import os
import signal

import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler

import corpusmill


class LanguageModel(nn.Module):
    def __init__(self, vocab_size: int, width: int = 128) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, width)
        self.rnn = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, vocab_size)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.output(self.rnn(self.embedding(x))[0])
        return logits


def continuation(model: nn.Module, vocab: corpusmill.Vocab, ids: list[int], length: int) -> str:
    with torch.no_grad():
        for _ in range(length):
            chances = (model(torch.tensor([ids]))[0, -1] / 0.7).softmax(0)
            ids = [*ids, int(torch.multinomial(chances, 1))]
    return vocab.decode(ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch_size", type=int, default=32)
    parser.add_argument("--num_steps", type=int, default=35)
    options = parser.parse_args()
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    vocab = corpusmill.Vocab.load(options.dataset)
    windows = corpusmill.open(options.dataset).windows(options.num_steps)
    sampler: DistributedSampler[int] = DistributedSampler(windows, ranks, rank)
    loader = DataLoader(windows, options.batch_size, sampler=sampler)
    torch.manual_seed(0)
    model = LanguageModel(len(vocab))
    trained: nn.Module = model
    if ranks > 1:
        torch.distributed.init_process_group("gloo")
        trained = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)

    report = print if rank == 0 else lambda _: None
    shares = torch.tensor(vocab.counts) / sum(vocab.counts)
    report(f"unigram perplexity {torch.special.entr(shares).sum().exp():.1f}")
    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)  # a new order
        windows.set_epoch(epoch)  # a new offset
        total = 0.0
        for x, y in loader:
            loss = nn.functional.cross_entropy(trained(x).flatten(0, 1), y.flatten())
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            total += loss.item()
        report(f"epoch {epoch}: training perplexity {math.exp(total / len(loader)):.1f}")
    report(repr(continuation(model, vocab, windows[len(windows) // 2][0][:8].tolist(), 40)))


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it with no traceback
    main()
