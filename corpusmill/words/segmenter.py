"""Word boundaries for a batch of articles."""

import hashlib
import os
import threading
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from corpusmill.arrays import BoolArray
from corpusmill.storage import location
from corpusmill.text.articles import Articles
from corpusmill.user_cache import cached_arrays
from corpusmill.words.hmm import Hmm, hmm_cut, import_jieba, load_hmm
from corpusmill.words.trie import Trie, build_trie, dictionary_cut, split_forbidden
from corpusmill.words.user_dict import read_user_dict

_LOADING = threading.Lock()  # or each thread of a worker would build its own tables


class Segmenter:
    """Finds the words that `jieba.lcut` finds, with an optional user dictionary.

    It holds the user's words, not their path, so it can be sent to workers.
    """

    def __init__(self, user_dict: str | os.PathLike[str] | None = None) -> None:
        entries = [] if user_dict is None else read_user_dict(location(user_dict, "--user_dict"))
        self._hold("".join(f"{word}\n{frequency}\n" for word, frequency in entries))

    def _hold(self, user_words: str) -> None:
        self._user_words = user_words
        self._forbids_words = "0" in user_words.split("\n")[1::2]
        self.user_dict_sha256 = (
            hashlib.sha256(user_words.encode()).hexdigest() if user_words else None
        )

    def word_starts(self, articles: Articles) -> BoolArray:
        """For each character, whether a word starts there.

        >>> Segmenter().word_starts(Articles.from_texts(["渡船六点开出"])).astype(int)
        array([1, 0, 1, 0, 1, 0])
        """
        with _LOADING:
            trie, hmm = _tables(self._user_words)
        starts, unknown = dictionary_cut(trie, articles.codes, articles.offsets)
        hmm_cut(hmm, articles.codes, unknown, starts)
        if self._forbids_words:
            split_forbidden(trie, articles.codes, unknown, starts)
        return starts


def segmenter_to_text(segmenter: Segmenter) -> str:
    return segmenter._user_words


def segmenter_from_text(text: str) -> Segmenter:
    segmenter = Segmenter()
    segmenter._hold(text)
    return segmenter


@lru_cache(maxsize=2)
def _tables(user_words: str) -> tuple[Trie, Hmm]:
    if user_words:  # not kept on disk, where each edit of a dictionary would leave a file behind
        return _make_trie(user_words), load_hmm()
    jieba = Path(str(distribution("jieba").locate_file("jieba")))  # importing it takes a while
    sources = [
        jieba / "dict.txt",
        *jieba.glob("finalseg/prob_*"),
        *Path(__file__).parent.glob("*.py"),
    ]
    slots, weights, *hmm = cached_arrays(
        "jieba", sorted(sources, key=lambda path: path.name), lambda: [*_make_trie(""), *load_hmm()]
    )
    return Trie(slots, weights), Hmm(*hmm)


def _make_trie(user_words: str) -> Trie:
    with import_jieba().get_dict_file() as file:
        stock = file.read().decode().split()  # word, frequency, tag
    added = user_words.split("\n")[:-1]  # word, frequency
    return build_trie(stock[::3] + added[::2], np.array(stock[1::3] + added[1::2], np.int64))
