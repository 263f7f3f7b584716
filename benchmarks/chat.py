"""`build chat` beside bare loops of `apply_chat_template`. See docs/performance.md."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import orjson

from benchmarks import inputs
from benchmarks.timings import Case, Timer
from corpusmill.sizes import MB
from corpusmill.tasks.chat.conversation import Conversation
from corpusmill.tasks.chat.shapes import conversation_in

PEER = Path(__file__).parent / "peers/chat_loop.py"
_PEERS_MB = 24


def read_conversations(paths: Sequence[Path]) -> list[Conversation]:
    rows: list[object] = []
    for path in paths:
        data = path.read_bytes()
        rows += json.loads(data) if path.suffix == ".json" else map(json.loads, data.splitlines())
    return [conversation_in(row, None, has_struct_nulls=False) for row in rows]


def shuffled(conversations: Sequence[Conversation], size_mb: float) -> Iterator[bytes]:
    """A file for each copy, in which each text has its words in a new order, the tools' too."""
    words = [inputs.words_of([f"{text} " for text in each.texts()[0]]) for each in conversations]
    rng, size = np.random.default_rng(0), 0
    while size < size_mb * MB:
        lines = []
        for conversation, own in zip(conversations, words, strict=True):
            for each in own:
                rng.shuffle(each)
            messages, tools, _ = conversation.with_texts(["".join(w).strip() for w in own])
            lines.append(orjson.dumps({"messages": messages, "tools": tools}) + b"\n")
        size += len(file := b"".join(lines))
        yield file


def long_conversations(conversations: Sequence[Conversation], turns: int) -> bytes:
    """Conversations of so many questions and replies, with 10,000 replies in all."""
    pairs = cycle(each.messages for each in conversations if len(each.messages) == 2)
    rows = ([m for pair in islice(pairs, turns) for m in pair] for _ in range(10_000 // turns))
    return b"".join(orjson.dumps({"messages": row}) + b"\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", required=True, nargs="+", type=Path)
    parser.add_argument("--vocab", required=True, help="a model's folder")
    parser.add_argument(
        "--templates", required=True, nargs="+", type=Path, help="each beside a *_training.jinja"
    )
    parser.add_argument("--megabytes", type=float, default=200)
    options = parser.parse_args()
    conversations = read_conversations(options.conversations)
    with tempfile.TemporaryDirectory() as name:
        timer = Timer(scratch := Path(name), options.vocab, 2, 3)
        corpus = inputs.written(scratch / "corpus", shuffled(conversations, options.megabytes))
        part = inputs.first_files(corpus, _PEERS_MB)
        timer.compare(
            timer.build("", "chat", part, "--chat_template", options.templates[0]),
            once=True,
            quietly=True,
        )
        for template in options.templates:
            marked = template.with_stem(f"{template.stem}_training")
            ours, theirs = timer.compare(
                timer.build(template.stem, "chat", corpus, "--chat_template", template),
                Case("bare loops", [sys.executable, PEER, options.vocab, marked, part, 2], part),
            )
            print(f"{ours.rate / theirs.own_rate:.1f} times the loops ({theirs.own_rate:.2f} MB/s)")
        flags = "--chat_template", options.templates[0], "--sequence_length", 262_144
        for turns in 5, 50, 500:
            folder = inputs.written(
                scratch / str(turns), [long_conversations(conversations, turns)]
            )
            timer.compare(timer.build(f"{turns} turns", "chat", folder, *flags), once=True)


if __name__ == "__main__":
    main()
