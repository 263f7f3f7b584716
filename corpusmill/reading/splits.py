"""Telling a downloaded folder's train split from its test and validation splits, by their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from corpusmill.batch import TEST, TRAIN, VALIDATION
from corpusmill.reading.input_file import InputFile

_SPLITS = {
    **dict.fromkeys(["train", "training", "trainset", "训练集", "训练数据"], TRAIN),
    **dict.fromkeys(["test", "testing", "testset", "testa", "testb", "测试集", "测试数据"], TEST),
    **dict.fromkeys(["val", "valid", "validation", "validset", "dev", "devset"], VALIDATION),
    **dict.fromkeys(["devtest", "eval", "evaluation", "验证集", "开发集"], VALIDATION),
}
_MAY_NAME_A_SPLIT = re.compile("train|test|val|dev|训练|测试|验证|开发", re.IGNORECASE)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|(?:训练|测试|验证|开发)(?:集|数据)|[^\\W\\d_]")
_SAYS_NOTHING = {"of", "part", "data", "set", "split", "v", "gz", "bz", "xz", "zst", "zstd"}
_SAYS_NOTHING |= {"json", "jsonl", "txt", "text", "csv", "tsv", "parquet", "arrow"}


class _Label(NamedTuple):
    split: str
    rest: tuple[str, ...]  # the other words of the name


def other_splits(files: Sequence[InputFile], wanted: str) -> dict[str, str]:
    """The files to leave out, each with its split, from the folders that have the `wanted` one.

    A file of no split stays, and so does one that the user named.
    """
    by_folder = defaultdict(list)
    for file in files:
        if file.in_folder and _MAY_NAME_A_SPLIT.search(
            file.path, len(file.path) - len(file.inner_path)
        ):
            by_folder[file.path.removesuffix(file.inner_path)].append(file)
    left_out: dict[str, str] = {}
    for folder, candidates in by_folder.items():
        labels = {f.path: label for f in candidates if (label := _label_of(f.inner_path))}
        total = sum(file.path.startswith(folder) for file in files) if labels else 0
        splits = _trusted(labels, are_most=2 * len(labels) > total)
        if wanted in splits.values():
            left_out |= {path: f"{each} split" for path, each in splits.items() if each != wanted}
    return left_out


def _trusted(labels: dict[str, _Label], *, are_most: bool) -> dict[str, str]:
    """Among a thousand articles, `test_tube.txt` is one more. Beside `train_tube.txt` it is not."""
    splits_by_rest = defaultdict(set)
    for split, rest in labels.values():
        splits_by_rest[rest].add(split)
    return {
        path: split
        for path, (split, rest) in labels.items()
        if are_most or not rest or len(splits_by_rest[rest]) > 1
    }


def _label_of(inner_path: str) -> _Label | None:
    """A name that is only a split's says most, and after that the outermost.

    >>> _label_of("train_corpus/test/0001.txt"), _label_of("latest/contest.txt")
    (_Label(split='test', rest=()), None)
    """
    labels = [*filter(None, map(_label_of_name, inner_path.split("/")))]
    bare = [label for label in labels if not label.rest]
    return bare[0] if bare else labels[-1] if labels else None


@lru_cache
def _label_of_name(name: str) -> _Label | None:
    """
    >>> _label_of_name("c4-validation.00000-of-00008.json.gz"), _label_of_name("train_test_split")
    (_Label(split='validation', rest=('c',)), None)
    """
    name = re.sub(r"-of-\d+-[0-9a-f]{16}", "", name)  # the hub's fingerprint
    words = [word.lower() for word in _WORD.findall(name)]
    splits = {_SPLITS[word] for word in words if word in _SPLITS}
    rest = tuple(word for word in words if word not in _SPLITS and word not in _SAYS_NOTHING)
    if splits == {TEST, VALIDATION}:
        splits = {TEST}
    return _Label(splits.pop(), rest) if len(splits) == 1 else None
