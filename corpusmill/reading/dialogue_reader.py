"""Dialogues: a JSON list of rounds, or an object with a list of messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import ABSENT, FieldError, no_field, value_at
from corpusmill.reading.json_lines import read_values
from corpusmill.reading.readers import Reader
from corpusmill.reading.rows import Row
from corpusmill.reading.source import Source

# A first line that ends where no JSON value can.
_SPANS_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*+[\[{]([^\r\n]*[\[{,])?[ \t]*+[\r\n]")
_ONE_NESTED_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*+\[\s*+[\[{][^\r\n]*+\s*+")
_JSON_NAME = re.compile(r"\.json(\.\w+)?$", re.IGNORECASE)
_SHAPE = 'Write it as ["...", "..."], or as {"messages": [{"role": "...", "content": "..."}]}.'


@dataclass(frozen=True)
class DialogueReader(Reader):
    """A row's texts are its utterances, and its value is their number in each round."""

    noun: ClassVar[str] = "dialogues"
    max_rounds: int

    def format_of(self, path: str) -> str:
        name = super().format_of(path)
        if name not in ("jsonl", "json", "parquet", "text"):
            raise InputError(
                f"{path}: dialogues are read from JSON or Parquet, not {name}. {_SHAPE}"
            )
        return "jsonl" if name == "text" else name  # they are often saved as .txt

    def has_one_value_a_line(self, source: Source) -> bool:
        """A line and a whole file's array both begin with `[`, so the first line must tell."""
        if source.part.start > 0:
            return True
        if self.options.format:
            return self.options.format != "json"
        is_dumped = _JSON_NAME.search(source.path) and _ONE_NESTED_LINE.fullmatch(source.head)
        return not (is_dumped or _SPANS_LINES.match(source.head))

    def read(self, source: Source) -> Iterator[Row | Reject]:
        pick = partial(self._pick, source)
        if self.format_of(source.path) == "parquet":
            from corpusmill.reading.parquet import read_records

            return read_records(source, pick)
        return read_values(source, pick, by_line=self.has_one_value_a_line(source))

    def _pick(self, source: Source, line: int, dialogue: object) -> Row:
        if isinstance(dialogue, dict):
            field, whole = self.options.text_field, dialogue
            if (dialogue := value_at(whole, field)) is ABSENT:
                raise FieldError("no_field", no_field(field, whole))
        if not isinstance(dialogue, list):
            raise FieldError("not_a_dialogue", f"not a list of rounds. {_SHAPE}")
        rounds = [[each] if type(each) is str else _utterances(each) for each in dialogue]
        kept = rounds[: self.max_rounds]
        texts = [*chain.from_iterable(kept)]
        if not any(map(str.strip, texts)):
            return Row(source.path, line, ())
        if len(kept) < len(rounds):
            source.counts.update(rounds_truncated=len(rounds) - len(kept))
        return Row(source.path, line, texts, [*map(len, kept)])


def _utterances(one_round: object) -> list[str]:
    """
    >>> _utterances(["甲", "乙"]), _utterances({"role": "user", "content": [{"text": "丙"}]})
    (['甲', '乙'], ['丙'])
    """
    parts = _content(one_round)
    utterances = [_content(part) for part in parts] if isinstance(parts, list) else [parts]
    if not all(isinstance(each, str) for each in utterances):
        raise FieldError("not_a_round", f"a round is not text, or a list of texts. {_SHAPE}")
    return [*map(str, utterances)]


def _content(message: object) -> object:
    if not isinstance(message, dict):
        return message
    content = value_at(message, "content")
    content = value_at(message, "text") if content is ABSENT else content
    return "" if content is None else content  # as in a message that only calls a tool
