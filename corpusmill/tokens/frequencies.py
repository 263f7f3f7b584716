"""Counting tokens in any order of batches, and ranking them as if counted from the top."""

from collections.abc import Sequence

import numpy as np

from corpusmill.batch import Batch
from corpusmill.rows import Rows
from corpusmill.settings import TokenKind
from corpusmill.tokens.vocabulary import Counted
from corpusmill.vocab import UNKNOWN, Vocab
from corpusmill.words.splitting import distinct, split_tokens

Frequencies = dict[str, tuple[int, int]]  # a token's count, and the place where it first appears


def count_tokens(batch: Batch[Rows], kind: TokenKind) -> Frequencies:
    tokens, indexes = distinct(split_tokens(batch.data.parts, kind)[0])
    first = (batch.unit << 32 | batch.path[0]) << 32
    places = range(first, first + len(tokens))
    return dict(zip(tokens, zip(np.bincount(indexes).tolist(), places, strict=True), strict=True))


def add_frequencies(total: Frequencies, part: Frequencies) -> Frequencies:
    for token, (count, place) in part.items():
        known = total.get(token)
        total[token] = (known[0] + count, min(known[1], place)) if known else (count, place)
    return total


def ranked(
    kind: TokenKind, reserved: Sequence[str], min_freq: int, most: int | None, found: Frequencies
) -> Counted:
    """`<unk>`, the reserved tokens, then the commonest. `<unk>` counts all that were left out.

    >>> vocab = ranked("char", ["<pad>"], 2, None, {"a": (2, 7), "b": (2, 3), "c": (1, 0)}).vocab
    >>> vocab.idx_to_token, vocab.counts
    (['<unk>', '<pad>', 'b', 'a'], [1, 0, 2, 2])
    """
    frequent = [token for token, (count, _) in found.items() if count >= min_freq]
    frequent.sort(key=lambda token: (-found[token][0], found[token][1]))
    tokens = [*dict.fromkeys([UNKNOWN, *reserved, *frequent])][:most]
    counts = [found.get(token, (0, 0))[0] for token in tokens]
    counts[0] += sum(count for count, _ in found.values()) - sum(counts)
    return Counted(Vocab(tokens, kind, counts))
