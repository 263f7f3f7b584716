"""The files in which tokenizers come. Each becomes a tokenizer.json, which a dataset saves."""

import re
from typing import Literal

Kind = Literal["vocab.txt", "tokenizer.json", "vocab.json", "tiktoken", "sentencepiece", "pointer"]

_START = rb"(\xef\xbb\xbf)?\s*"
_POINTER = re.compile(rb"version https://git-lfs")
_RANKS = re.compile(_START + rb"[A-Za-z0-9+/]{2}==[ \t]+[0-9]+\s")  # of one byte, to begin with
_PIECES = re.compile(rb"\n.\n.{2,100}\x15", re.DOTALL)
_IDS = re.compile(_START + rb'\{\s*("(\\.|[^"\\])*"\s*:\s*[0-9]+\s*,\s*){3}')
_NOT_IDS = re.compile(rb'"model"\s*:\s*\{|"format"\s*:\s*"')  # a tokenizer.json, or a counted one


def kind_of(file_name: str, data: bytes) -> Kind:
    """By what it holds, since Llama 2's tokenizer.model is SentencePiece's and Llama 3's is not.

    >>> kind_of("tokenizer.model", b"IQ== 0\\n"), kind_of("vocab.txt", b"[PAD]\\n")
    ('tiktoken', 'vocab.txt')
    """
    suffix = file_name.lower().rpartition(".")[2]
    if _POINTER.match(data):
        return "pointer"
    if suffix == "json":
        is_so_named = file_name.lower() == "vocab.json" and not _NOT_IDS.search(data)
        return "vocab.json" if is_so_named or _IDS.match(data) else "tokenizer.json"
    if _RANKS.match(data) or suffix == "tiktoken":
        return "tiktoken"
    return "sentencepiece" if _PIECES.match(data) or suffix == "model" else "vocab.txt"
