"""Word boundaries for a batch of articles, as jieba finds them.

Its dictionary becomes a trie in one hash table, and its HMM three arrays, which the user's cache
keeps. The kernels do jieba's arithmetic in jieba's order, so even ties fall the same way.
"""

import hashlib
import os
import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from corpusmill import hash_tables
from corpusmill.arrays import BoolArray
from corpusmill.articles import Articles
from corpusmill.errors import InputError, warn
from corpusmill.storage import Location, location, read_lines
from corpusmill.user_cache import cached_arrays
from corpusmill.words.hmm import Hmm, hmm_cut, import_jieba, load_hmm
from corpusmill.words.trie import Trie, build_trie, dictionary_cut, split_forbidden

Name = str | os.PathLike[str]

_LOADING = threading.Lock()  # or each thread of a worker would build its own tables
MAX_WORD_LENGTH = 100  # the cost of a character grows with the longest word
MAX_CHARACTERS = 10_000_000  # what the trie's keys can address, with room to spare

_ENTRY = re.compile(r"(.+?)(?:[\s,;]+([0-9]{1,15}))?(?:[\s,;]+[A-Za-z]+)?[\s,;]*")
_JOINABLE = re.compile(r"[\u4e00-\u9fd5a-zA-Z0-9+#&._%\-]+")


class Segmenter:
    """Finds the words that `jieba.lcut` finds, with any user dictionaries.

    It holds the user's words, not their path, so it can be sent to workers.
    """

    def __init__(self, user_dict: Name | Sequence[Name] | None = None) -> None:
        names = [user_dict] if isinstance(user_dict, str | os.PathLike) else user_dict
        entries = (
            read_user_dicts([location(name, "--user_dict") for name in names]) if names else []
        )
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
        Path(hash_tables.__file__),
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


def read_user_dicts(paths: Sequence[Location]) -> list[tuple[str, int]]:
    """Each line has a word, then maybe a frequency and a tag. jieba suggests a missing one."""
    files = [(path, [line.strip() for line in read_lines(path, "--user_dict")]) for path in paths]
    if sum(len(line) for _, lines in files for line in lines) > MAX_CHARACTERS:
        raise InputError(f"{paths[-1]}: over {MAX_CHARACTERS:,} characters. Keep fewer words.")
    jieba = import_jieba().Tokenizer()
    # Not initialize(), which trusts a cache file in the shared temporary folder.
    jieba.FREQ, jieba.total = jieba.gen_pfdict(jieba.get_dict_file())
    jieba.initialized = True
    return [entry for path, lines in files for entry in _entries(jieba, path, lines)]


def _entries(jieba: Any, path: Location, lines: Sequence[str]) -> list[tuple[str, int]]:
    entries = []
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_WORD_LENGTH:
            raise InputError(
                f"{path}:{number}: over {MAX_WORD_LENGTH} characters. Give one word a line."
            )
        if entry := _ENTRY.fullmatch(line):
            word = entry[1]
            frequency = int(entry[2]) if entry[2] else jieba.suggest_freq(word)
            if frequency:
                jieba.add_word(word, frequency)
            else:  # add_word would forbid it for every other jieba user in this process
                jieba.FREQ[word] = 0
            entries.append((word, frequency))

    if unusable := [word for word, _ in entries if len(word) > 1 and not _JOINABLE.fullmatch(word)]:
        warn(
            f"{path}: {len(unusable)} words, such as {unusable[0]!r}, can never match: jieba joins "
            "only Chinese characters, ASCII letters, digits and +#&._%-"
        )
    return entries
