"""Keeping a template's control tokens apart from text that only spells one.

Before rendering, such text is broken by a character that Unicode keeps out of all texts. After it,
each control token that is whole gets a stand-in, and the breaks go. The tokenizer is changed to
give ids for the stand-ins, and none for the tokens' own spellings.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import orjson

from corpusmill.tokens.sources import TOKENIZER
from corpusmill.tokens.tokenizer import Tokenizer

MARK, BREAK = "\ufdd0", "\ufdd1"  # a stand-in is the mark and one more character
_FIRST_NUMBER = 0x100000
_BARRED = re.compile("<[|｜].+[|｜]>")

Control = Mapping[str, Any]  # an entry of a tokenizer.json's added_tokens


def controls_of(tokenizer: Tokenizer, opening: str) -> list[Control]:
    """The special tokens, and those that serve as such without saying so, as DeepSeek's do.

    `opening` is the template's text for a lone question. A word such as <think> is not in that.
    """
    return [
        each
        for each in orjson.loads(tokenizer.content(TOKENIZER))["added_tokens"]
        if len(word := each["content"].strip()) > 1
        and (each["special"] or _BARRED.fullmatch(word) or (word[0] in "<[" and word in opening))
    ]


def stand_in(number: int) -> str:
    return MARK + chr(_FIRST_NUMBER + number)


def with_stand_ins(tokenizer: Tokenizer, controls: Sequence[Control]) -> Tokenizer:
    document, ids = orjson.loads(tokenizer.content(TOKENIZER)), {each["id"] for each in controls}
    for each in document["added_tokens"]:
        each["special"] |= each["id"] in ids
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    document["added_tokens"] += [
        {"id": tokenizer.vocab_size + number, "content": stand_in(number), **plain}
        for number in range(len(controls))
    ]
    return tokenizer.with_document(document)


class Controls:
    def __init__(self, controls: Sequence[Control]) -> None:
        self._stand_ins = {each["content"]: stand_in(n) for n, each in enumerate(controls)}
        self.pattern = re.compile(f"({_any_of(sorted(self._stand_ins)) or '(?!)'})")
        self._in_json = re.compile(f"{self.pattern.pattern}|{MARK}|{BREAK}")
        self._first_characters = {MARK, BREAK, *(each[0] for each in self._stand_ins)}
        left, right = (
            "|".join(stand_in(n) for n, each in enumerate(controls) if each[side]) or "(?!)"
            for side in ("lstrip", "rstrip")
        )
        self._swallowed = None  # the white space that a token takes with it
        if any(each["lstrip"] or each["rstrip"] for each in controls):
            self._swallowed = re.compile(
                rf"(?<!\s)\s++(?={left})|(?<={right.replace('(?!)', MARK * 2)})\s+"
            )

    def are_spelled_in(self, text: str) -> bool:
        is_suspect = any(map(text.__contains__, self._first_characters))
        return is_suspect and self._in_json.search(text) is not None

    def broken(self, text: str) -> str:
        while self.pattern.search(text):  # one may lie inside another
            text = self.pattern.sub(lambda found: found[0][0] + BREAK + found[0][1:], text)
        return text

    def marked(self, text: str, before: str = "") -> str:
        """`before` is marked already, and the result begins with it.

        >>> controls = Controls([{"content": "<s>", "lstrip": False, "rstrip": True}])
        >>> controls.marked("<s> a " + controls.broken("<s>")) == stand_in(0) + "a <s>"
        True
        """
        parts = self.pattern.split(text)
        parts[1::2] = map(self._stand_ins.__getitem__, parts[1::2])
        text = before + "".join(parts)
        if self._swallowed:
            text = self._swallowed.sub("", text)
        return text.replace(BREAK, "")


def _any_of(words: Iterable[str]) -> str:
    """A regex for the longest of these sorted words. As a trie it stays quick with thousands.

    >>> _any_of(["ab", "abc", "ad"])
    'a(?:b(?:c|)|d)'
    """
    branches = [
        re.escape(first) + _any_of(word[1:] for word in group) if first else ""
        for first, group in groupby(words, lambda word: word[:1])
    ]
    branches.sort(key=lambda branch: not branch)
    return f"(?:{'|'.join(branches)})" if branches[1:] else "".join(branches)
