"""--blocklist: dropping the rows that have any word of some lists."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import Batch
from corpusmill.errors import InputError
from corpusmill.flags import flag
from corpusmill.steps.rewrite import AfterRewriting
from corpusmill.storage import location, read_lines

with epy.lazy_imports():
    from corpusmill import articles
    from corpusmill.curating import blocklist as matching

MAX_WORD_CHARACTERS = 500  # which bounds the work at each place of a text
_EMPTY_CELLS = "\t,;|"  # what a spreadsheet leaves around a word
_SEPARATOR = re.compile(f"[{_EMPTY_CELLS}，；、]")
_QUOTED = re.compile(r'^"([^"]+)"$')
_BETWEEN = r"[\s:：=#/]+"
_WITH_A_NUMBER = re.compile(
    rf"""\d+([.)）]\s*|{_BETWEEN})[^\d\s"].*|[^"]*[^\d\s"]({_BETWEEN}\d+(\.\d+)?(\s+[a-z]{{1,4}})?|\s*[(（\[]\d+[)）\]])"""
)
_TWO_PARTS = re.compile(rf'(?=.*[\u4e00-\u9fff])([^\s:：=#/"]+){_BETWEEN}([^\s:：=#/"]+)')


@dataclass(frozen=True)
class DropBlocked(AfterRewriting):
    """Drops each row that has a word of the lists, or what any rewriting has made of one."""

    reasons: ClassVar[Sequence[str]] = ("blocklist",)

    blocklist: list[str] | None = flag(
        None, "drop articles with a word of these files", is_path=True
    )

    def load(self) -> list[str]:
        words = [word for name in self.blocklist or () for word in _read_words(name)]
        if self.rewriting:
            words += self.rewriting.rewritten(articles.Articles.from_texts(words)).texts()
        return sorted({*filter(str.strip, words)})

    def prepare(self, words: list[str]) -> tuple[list[str], matching.Blocker, str]:
        return words, matching.Blocker(words), hashlib.sha256("\n".join(words).encode()).hexdigest()

    def process(self, batch: Batch[Any], prepared: tuple[list[str], Any, str]) -> Batch[Any]:
        words, blocker, digest = prepared
        found = blocker.first_words(batch.judged)
        details = [{"word": words[number]} for number in found[found >= 0].tolist()]
        batch = batch.noting(blocklist_words=len(words), blocklist_sha256=digest)
        return batch.dropping(found >= 0, "blocklist", details=details)


def _read_words(name: str) -> list[str]:
    path = location(name, "--blocklist")
    lines = (line.strip().strip(_EMPTY_CELLS).strip() for line in read_lines(path, "--blocklist"))
    words = {number: line for number, line in enumerate(lines, 1) if line}
    if not words:
        raise InputError(f"{path}: no words. Write one on each line.")
    lists = [n for n, word in words.items() if _SEPARATOR.search(_QUOTED.sub("", word))]
    if 2 * len(lists) > len(words) or words[min(words)] in "[{":
        raise InputError(
            f"{path}:{min(lists or words)}: this looks like a table or a list, which would match "
            "nothing. Write one word on each line, and put double quotes around one with a comma."
        )
    for number, word in words.items():
        if len(word) > MAX_WORD_CHARACTERS:
            raise InputError(
                f"{path}:{number}: over {MAX_WORD_CHARACTERS} characters. Write one word on each "
                "line, or pass long texts to --exclude."
            )
    if line := _first_with_a_remark(words):
        raise InputError(
            f"{path}:{line}: {words[line]!r:.60} has a level, a count or a class beside its "
            "word, as most lines do, and so would match nothing. Keep only the words. If these are "
            "whole phrases, put double quotes around each."
        )
    return [_QUOTED.sub(r"\1", word) for word in words.values()]


def _first_with_a_remark(words: Mapping[int, str]) -> int | None:
    """If most lines have one. Some phrases do hold a number, and English ones share words."""
    numbered = [n for n, word in words.items() if _WITH_A_NUMBER.fullmatch(word)]
    pairs = {
        n: match.groups() for n, word in words.items() if (match := _TWO_PARTS.fullmatch(word))
    }
    has_classes = any(
        3 * len({*column}) <= len(column) for column in zip(*pairs.values(), strict=True)
    )
    lines = max(numbered, [*pairs] if has_classes else [], key=len)
    return lines[0] if 2 * len(lines) > len(words) else None
