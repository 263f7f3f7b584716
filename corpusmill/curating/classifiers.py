"""fastText's classifiers: checking their files, and scoring texts with them."""

import mmap
import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpusmill.articles import Articles, is_space
from corpusmill.errors import InputError
from corpusmill.settings import TokenKind
from corpusmill.words.splitting import split_tokens

_MAGIC, _NEWEST_VERSION, _SUPERVISED = 793712314, 12, 3
_HEAD = struct.Struct(
    "<2i 12id 3i2q"
)  # the magic and version, the settings, the dictionary's sizes
_ENTRY_TAIL = 10  # a NUL, a count and a kind
_CENTROIDS = 256
_WORDS_SEEN = 5000  # the commonest Chinese ones
_CHINESE = re.compile("[\u4e00-\u9fff]")
_UNCUT_SHARE = 0.3  # of a model's Chinese words, each of which is several of jieba's


class Contents(NamedTuple):
    labels: list[str]
    chinese_words: list[str]


def read_contents(path: Path, name: str) -> Contents:
    """Checks every size first, since the library crashes or hangs on a file that is cut short."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            magic, version, *settings, size, words, _, _, pruned = _HEAD.unpack_from(data)
            if magic != _MAGIC or version > _NEWEST_VERSION:
                raise ValueError
            if settings[7] != _SUPERVISED:
                raise InputError(f"{name}: word vectors, not a classifier. Check --score.")
            found, at = Contents([], []), _HEAD.size
            for number in range(size):
                if (end := data.find(b"\0", at)) < 0:
                    raise ValueError
                if number >= words:
                    found.labels.append(data[at:end].decode(errors="replace"))
                elif len(found.chinese_words) < _WORDS_SEEN:
                    word = data[at:end].decode(errors="ignore")
                    found.chinese_words.extend([word] * bool(_CHINESE.search(word)))
                at = end + _ENTRY_TAIL
            at += 8 * max(pruned, 0)
            is_packed = bool(data[at])
            at = _after_matrix(data, at + 1, is_packed)
            if _after_matrix(data, at + 1, is_packed and bool(data[at])) != len(data):
                raise ValueError
            return found
    except (ValueError, IndexError, OverflowError, struct.error):
        raise InputError(
            f"{name}: not a whole fastText model. Download it again, or run `git lfs pull`."
        ) from None


def _after_matrix(data: mmap.mmap, at: int, is_packed: bool) -> int:
    if not is_packed:
        rows, columns = struct.unpack_from("<2Q", data, at)
        return int(at + 16 + 4 * rows * columns)
    has_norms, rows, _, code_bytes = struct.unpack_from("<?2QI", data, at)
    at += 21 + code_bytes
    for skipped in (0, rows)[: 1 + has_norms]:
        at += skipped + 16 + 4 * _CENTROIDS * struct.unpack_from("<I", data, at + skipped)[0]
    return int(at)


def cut_in_training(chinese_words: Sequence[str]) -> TokenKind:
    """How the model's Chinese was cut, as its words show.

    >>> [*map(cut_in_training, (["渡船", "的"], ["渡", "船"], ["渡船六点开出。"], []))]
    ['jieba', 'char', 'whitespace', 'whitespace']
    """
    if not chinese_words:
        return "whitespace"
    if all(len(_CHINESE.findall(word)) == 1 for word in chinese_words):
        return "char"
    _, offsets = split_tokens(Articles.from_texts(chinese_words), "jieba")
    return "whitespace" if np.mean(np.diff(offsets) > 2) > _UNCUT_SHARE else "jieba"


def as_lines(texts: Articles, kind: TokenKind) -> list[str]:
    r"""Each text on one line, with a space between its words.

    >>> as_lines(Articles.from_texts(["渡船六点\n开出", ""]), "jieba")
    ['渡船 六点   开出 ', '']
    """
    if kind == "whitespace":
        is_break = is_space(texts.codes) & (texts.codes < 0x80)  # the library knows no others
        return Articles(np.where(is_break, np.uint32(ord(" ")), texts.codes), texts.offsets).texts()
    words, firsts = split_tokens(texts, kind)
    spaced = np.insert(words.codes, words.offsets[1:], ord(" "))
    return Articles(spaced, words.offsets[firsts] + firsts).texts()


class Classifier:
    def __init__(self, path: Path) -> None:
        import fasttext

        self._model = fasttext.load_model(os.fspath(path))

    def probabilities(self, lines: list[str], label: str) -> list[float]:
        """To four places, since further ones depend on the processor."""
        if not lines:
            return []
        labels, scores = self._model.predict(lines, k=-1, on_unicode_error="replace")
        # A hierarchical model leaves out the labels that have next to no chance.
        found = (dict(zip(*each, strict=True)) for each in zip(labels, scores, strict=True))
        return [min(round(float(each.get(label, 0.0)), 4), 1.0) for each in found]
