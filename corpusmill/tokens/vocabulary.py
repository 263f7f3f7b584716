"""Either kind of vocabulary: a pretrained model's tokenizer, or one counted from the input."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from tokenizers import normalizers

from corpusmill.arrays import Ragged
from corpusmill.articles import Articles
from corpusmill.batch import Batch, Data
from corpusmill.errors import UsageError
from corpusmill.histograms import UNKNOWN_CHARACTERS
from corpusmill.rows import Rows
from corpusmill.settings import TokenKind
from corpusmill.storage import exists, location, open_file
from corpusmill.text.sentences import Paragraphs, Sentences
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.loading import read_tokenizer, tokenizer_from_tokens
from corpusmill.tokens.options import TokenizerOptions
from corpusmill.tokens.special import SPECIAL_TOKENS
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.vocab import COUNTED_VOCAB, FORMAT, UNKNOWN, Vocab, vocab_to_text
from corpusmill.words.splitting import distinct, split_tokens


@dataclass(frozen=True)
class Counted:
    """A Vocab, with what a build asks of a Tokenizer."""

    vocab: Vocab

    @cached_property
    def files(self) -> dict[str, str]:
        return {COUNTED_VOCAB: vocab_to_text(self.vocab)}

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.files[COUNTED_VOCAB].encode()).hexdigest()

    @property
    def vocab_size(self) -> int:
        return len(self.vocab)

    @property
    def settings(self) -> dict[str, Any]:
        facts = {"sha256": self.sha256, "vocab_size": self.vocab_size}
        return {"tokenizer": facts, "token": self.vocab.token}


Vocabulary = Tokenizer | Counted


def load_vocabulary(name: str, lower_case: bool | None, flags: TokenizerOptions) -> Vocabulary:
    if not _is_counted(name):
        return read_tokenizer(name, lower_case, flags)
    flags.refuse_any(f"{name} has no special tokens")
    if lower_case:
        raise UsageError(f"{name} was counted from text in its own case. Leave --lower_case out.")
    return Counted(Vocab.load(name))


def _is_counted(name: str) -> bool:
    path = location(name, "--vocab")
    with suppress(OSError):  # read_tokenizer explains those
        if exists(path / COUNTED_VOCAB):
            return True
        with open_file(path) as file:
            return FORMAT.encode() in file.read(200)
    return False


class IdEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._settings = vocabulary.settings
        self._encoder = vocabulary if isinstance(vocabulary, Counted) else Encoder(vocabulary)

    def encode(self, batch: Batch[Data], texts: Articles) -> tuple[Batch[Data], Ragged]:
        """The batch with the tokens counted, and each text's ids."""
        batch = batch.noting(**self._settings)
        if isinstance(self._encoder, Encoder):
            whole = Paragraphs(Sentences(texts, texts.offsets), np.array([0, len(texts)]))
            tokens = self._encoder.encode_whole(whole)
            batch = batch.with_histograms({UNKNOWN_CHARACTERS: tokens.unknown_characters})
            return batch.counting(tokens.counts()), Ragged(tokens.ids, tokens.sentence_offsets)
        vocab = self._encoder.vocab
        pieces, offsets = split_tokens(texts, vocab.token)
        found, indexes = distinct(pieces)
        ids = np.array(vocab[found], np.int32)[indexes]
        counts = {"tokens": len(ids), "unknown_tokens": int(np.count_nonzero(ids == vocab.unk))}
        return batch.counting(counts), Ragged(ids, offsets)


def count_characters(batch: Batch[Articles] | Batch[Rows]) -> Counter[str]:
    counts = np.bincount(batch.data.parts.codes)
    seen = np.flatnonzero(counts)
    return Counter(dict(zip(map(chr, seen.tolist()), counts[seen].tolist(), strict=True)))


def character_tokenizer(counts: Mapping[str, int], *, lower_case: bool) -> Tokenizer:
    tokens = character_vocabulary(counts, lower_case=lower_case)
    return tokenizer_from_tokens(tokens, "the counted vocabulary", lower_case)


def character_vocabulary(counts: Mapping[str, int], *, lower_case: bool) -> list[str]:
    """Special tokens, the characters as the tokenizer will see them, then their ## forms.

    >>> character_vocabulary({"码": 3, "A": 2, "á": 2, " ": 9}, lower_case=True)[5:]
    ['a', '码', '##a', '##码']
    """
    normalizer = normalizers.BertNormalizer(lowercase=lower_case)
    normalized: Counter[str] = Counter()
    for character, count in counts.items():
        for result in normalizer.normalize_str(character).replace(" ", ""):
            normalized[result] += count
    characters = sorted(normalized, key=lambda character: (-normalized[character], character))
    characters = characters or ["a"]  # with no text, let the main pass say why there was none
    return [*SPECIAL_TOKENS, *characters, *(f"##{character}" for character in characters)]


# Counting tokens in any order of batches, and ranking them as if counted from the top.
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
