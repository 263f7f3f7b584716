"""Small SentencePiece models of many kinds, trained by that library."""

import io
import random
from functools import cache

import sentencepiece

from tests.corpora import CLAUSES, FRAGMENTS, SAMPLE_TEXTS

_AS_LLAMA = {
    "model_type": "bpe",
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "byte_fallback": True,
    "split_digits": True,
}
_OWN = {"user_defined_symbols": ["<think>", "哈哈", "\n", "Ｌ", "s>"], "control_symbols": ["<cls>"]}
KINDS = {
    "llama": _AS_LLAMA,
    "internlm": _AS_LLAMA | _OWN | {"add_dummy_prefix": False},
    "bpe": {"model_type": "bpe", "split_by_whitespace": False},
    "bpe with own symbols": {"model_type": "bpe", "normalization_rule_name": "nfkc_cf", **_OWN},
    "bpe that marks ends": _AS_LLAMA | {"treat_whitespace_as_suffix": True},
    "characters": {"model_type": "char"},
    "unigram": {"bos_id": -1, "pad_id": 1},
    "unigram with bytes": {"byte_fallback": True, **_OWN},
    "unigram as written": _AS_LLAMA | {"model_type": "unigram", "byte_fallback": False},
}


@cache
def trained(kind):
    """The bytes of a tokenizer.model."""
    rng, model = random.Random(0), io.BytesIO()
    words = [
        *CLAUSES,
        *FRAGMENTS,
        *["the", "Linux", "aa", "aaa", "00", "000", "哈哈哈", "it's"],
        "   ",
        "  ",
    ] * 3
    lines = [*SAMPLE_TEXTS, *(" ".join(rng.choices(words, k=8)) for _ in range(300))]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for line in lines if line.isprintable()),
        model_writer=model,
        vocab_size=1200,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **KINDS[kind],
    )
    return model.getvalue()


def processor(data):
    return sentencepiece.SentencePieceProcessor(model_proto=data)
