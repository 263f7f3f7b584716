"""The names of the files in a dataset's folder."""

import re

from corpusmill.batch import TRAIN
from corpusmill.settings import Settings
from corpusmill.shards import FORMATS, spec_of
from corpusmill.tokens.sources import TOKENIZER, TOKENIZER_CONFIG, VOCAB
from corpusmill.vocab import COUNTED_VOCAB

MANIFEST = "manifest.json"
CARD = ".huggingface.yaml"  # which tells `datasets.load_dataset` the data files of each split
DROPPED = "dropped.jsonl"
EXPORT = ".corpusmill-export.json"  # in the output of `corpusmill export`
ORIGINS = "origins.json"
REJECTED = "rejected.jsonl"
REJECTED_BY_FAILED_RUN = "rejected-failed-run.jsonl"
REPORT = "report.html"  # not part of the dataset
STAGING = ".corpusmill-staging"
RECIPE_STATE = ".corpusmill-recipe"  # in a mixture's folder: what each source was built from
UNFINISHED = "unfinished"  # a file in that folder, while a run of the recipe is
SHARD_STEM = r"(corpus|validation|test)(\.\d+)?-\d{5,}-of-\d{5,}"  # a pattern

VOCABULARIES = (VOCAB, TOKENIZER, TOKENIZER_CONFIG, COUNTED_VOCAB)
_FIXED = (
    MANIFEST,
    *VOCABULARIES,
    REJECTED,
    REJECTED_BY_FAILED_RUN,
    DROPPED,
    ORIGINS,
    CARD,
    STAGING,
)
_SOURCE_NAME = re.compile(r"\w([\w .+-]{0,58}[\w+-])?")  # which any file system or store takes
_SIGNATURES = re.compile(r"dedup-\d{5,}-of-\d{5,}\.signatures")
_RECORD_ORIGINS = re.compile(r"records-\d{5,}-of-\d{5,}\.origins")
_SHARD = re.compile(rf"{SHARD_STEM}(?P<suffix>\..*)")


def source_name_problem(name: str) -> str | None:
    """Why a source of a mixture cannot have this name, which is also its folder's.

    >>> [source_name_problem(name) for name in ("维基-2024.1", "../wiki")]
    [None, 'is a path']
    """
    if "/" in name or "\\" in name or name in (".", "..", "~"):
        return "is a path"
    if name.lower() in (MANIFEST, REPORT, *VOCABULARIES):
        return "is that of the mixture's own file"
    return None if _SOURCE_NAME.fullmatch(name) else "cannot be a folder's"


def split_stem(split: str) -> str:
    return "corpus" if split == TRAIN else split


def shard_suffix(settings: Settings) -> str:
    return spec_of(settings.output_format).suffixes[settings.compression]


def shard_name(split: str, pass_index: int | None, index: int, count: int, suffix: str) -> str:
    """
    >>> shard_name("train", 3, 0, 8, ".tfrecord"), shard_name("validation", None, 1, 2, ".bin")
    ('corpus.3-00000-of-00008.tfrecord', 'validation-00001-of-00002.bin')
    """
    stem = split_stem(split) + ("" if pass_index is None else f".{pass_index}")
    return f"{stem}-{index:05}-of-{count:05}{suffix}"


def index_name(shard: str, settings: Settings) -> str | None:
    suffix = spec_of(settings.output_format).index_suffix
    return suffix and shard.removesuffix(shard_suffix(settings)) + suffix


def record_origins_name(index: int, count: int) -> str:
    return f"records-{index:05}-of-{count:05}.origins"


def is_shard(name: str, output_format: str) -> bool:
    """Or a shard's index."""
    match, spec = _SHARD.fullmatch(name), spec_of(output_format)
    return match is not None and match["suffix"] in (*spec.suffixes.values(), spec.index_suffix)


def signatures_name(unit: int, count: int) -> str:
    return f"dedup-{unit:05}-of-{count:05}.signatures"


def is_signatures(name: str) -> bool:
    return _SIGNATURES.fullmatch(name) is not None


def is_dataset_file(name: str, output_format: str | None = None) -> bool:
    """Whether a build in this format, or else in any, might write a file of this name.

    No other name is ever opened or deleted. The format matters because downloads, too, have names
    such as test-00000-of-00001.parquet.
    """
    formats = [output_format] if output_format else FORMATS
    is_numbered = is_signatures(name) or _RECORD_ORIGINS.fullmatch(name) is not None
    return name in _FIXED or is_numbered or any(is_shard(name, each) for each in formats)
