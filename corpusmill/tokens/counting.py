"""Counting a character vocabulary from a corpus."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from tokenizers import normalizers

from corpusmill.batch import Batch
from corpusmill.reading.rows import Rows
from corpusmill.text.articles import Articles
from corpusmill.tokens.loading import tokenizer_from_tokens
from corpusmill.tokens.special import SPECIAL_TOKENS
from corpusmill.tokens.tokenizer import Tokenizer


def count_characters(batch: Batch[Articles] | Batch[Rows]) -> Counter[str]:
    articles = batch.data.articles if isinstance(batch.data, Rows) else batch.data
    counts = np.bincount(articles.codes)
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
