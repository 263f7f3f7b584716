"""The names of the files in a dataset's folder."""

import re

from corpusmill import shards
from corpusmill.batch import TRAIN
from corpusmill.tokens.sources import TOKENIZER, TOKENIZER_CONFIG, VOCAB
from corpusmill.vocab import COUNTED_VOCAB

MANIFEST = "manifest.json"
DROPPED = "dropped.jsonl"
ORIGINS = "origins.json"
REJECTED = "rejected.jsonl"
REJECTED_BY_FAILED_RUN = "rejected-failed-run.jsonl"
REPORT = "report.html"  # not part of the dataset
STAGING = ".corpusmill-staging"

KNOWN_TO_VERSION_1 = (VOCAB, TOKENIZER, COUNTED_VOCAB, REJECTED)  # of the files beside the shards

_VOCABULARIES = (VOCAB, TOKENIZER, TOKENIZER_CONFIG, COUNTED_VOCAB)
_FIXED = (MANIFEST, *_VOCABULARIES, REJECTED, REJECTED_BY_FAILED_RUN, DROPPED, ORIGINS, STAGING)
_SIGNATURES = re.compile(r"dedup-\d{5,}-of-\d{5,}\.signatures")
_SHARD = re.compile(r"(corpus|validation|test)(\.\d+)?-\d{5,}-of-\d{5,}(?P<suffix>\..*)")


def shard_name(split: str, pass_index: int | None, index: int, count: int, compression: str) -> str:
    """
    >>> shard_name("train", 3, 0, 8, "none"), shard_name("validation", None, 1, 2, "gzip")
    ('corpus.3-00000-of-00008.tfrecord', 'validation-00001-of-00002.tfrecord.gz')
    """
    stem = "corpus" if split == TRAIN else split
    if pass_index is not None:
        stem += f".{pass_index}"
    return f"{stem}-{index:05}-of-{count:05}{shards.SUFFIXES[shards.DEFAULT][compression]}"


def is_shard(name: str) -> bool:
    match = _SHARD.fullmatch(name)
    return any(match and match["suffix"] in each.values() for each in shards.SUFFIXES.values())


def signatures_name(unit: int, count: int) -> str:
    return f"dedup-{unit:05}-of-{count:05}.signatures"


def is_signatures(name: str) -> bool:
    return _SIGNATURES.fullmatch(name) is not None


def is_dataset_file(name: str) -> bool:
    """Whether we might write a file of this name. No other name is ever opened or deleted."""
    return name in _FIXED or is_shard(name) or is_signatures(name)
