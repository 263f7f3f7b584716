"""Dialogues: a JSON list of rounds, an object with a list of messages, or a row of a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import ABSENT, FieldError, no_field, value_at
from corpusmill.reading.file_types import COLUMNAR, TABLES
from corpusmill.reading.formats.json_lines import parse_item, read_values
from corpusmill.reading.formats.tables import read_cells
from corpusmill.reading.readers import Reader, read_columns
from corpusmill.reading.source import Source
from corpusmill.rows import Row

# A first line that ends where no JSON value can.
_SPANS_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*+[\[{]([^\r\n]*[\[{,])?[ \t]*+[\r\n]")
_ONE_NESTED_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*+\[\s*+[\[{][^\r\n]*+\s*+")
_JSON_NAME = re.compile(r"\.json(\.\w+)?$", re.IGNORECASE)
_SHAPE = 'Write it as ["...", "..."], or as {"messages": [{"role": "...", "content": "..."}]}.'

_USUAL_FIELDS = "messages", "conversations", "conversation"  # OpenAI's, ShareGPT's and LMSYS's
_SYSTEM_ROLES = "system", "developer"


@dataclass(frozen=True)
class DialogueReader(Reader):
    """A row's texts are its utterances, and its value is their number in each round."""

    noun: ClassVar[str] = "dialogues"
    max_rounds: int

    def format_of(self, path: str) -> str:
        name = super().format_of(path)
        if name in ("wikiextractor", "wet"):
            raise InputError(f"{path}: {name} has no dialogues. {_SHAPE}")
        return "jsonl" if name == "text" else name  # they are often saved as .txt

    @property
    def _names_no_field(self) -> bool:
        return self.options.text_field == _USUAL_FIELDS[0]

    def has_one_value_a_line(self, source: Source) -> bool:
        """A line and a whole file's array both begin with `[`, so the first line must tell."""
        if source.part.start > 0 or self.options.rows_field:
            return not self.options.rows_field
        if self.options.format:
            return self.options.format != "json"
        is_dumped = _JSON_NAME.search(source.path) and _ONE_NESTED_LINE.fullmatch(source.head)
        return not (is_dumped or _SPANS_LINES.match(source.head))

    def read(self, source: Source) -> Iterator[Row | Reject]:
        name, pick = self.format_of(source.path), partial(self._pick, source)
        if name in TABLES:
            return self._read_table(source)
        if name not in COLUMNAR:
            return read_values(source, pick, by_line=self.has_one_value_a_line(source))
        if self._names_no_field:
            return read_columns(source, pick, [], [*_USUAL_FIELDS, "system"])
        return read_columns(source, pick, self.options.fields, ["system"])

    def _read_table(self, source: Source) -> Iterator[Row | Reject]:
        """Each cell is a round, unless there is one field: then its cell is a dialogue in JSON."""
        fields, names = self.options.fields, self.options.column_names
        if self._names_no_field and names:
            fields = [name for name in names if name in _USUAL_FIELDS][:1] or names
        for row in read_cells(source, fields):
            if isinstance(row, Reject):
                yield row
            elif len(fields) > 1:
                yield self._pick(source, row[0], [*filter(None, row[1])])
            else:
                cell = row[1][0].strip() or "[]"
                yield parse_item(source, row[0], cell.encode(), partial(self._pick, source))

    def _turns_in(self, row: dict[str, object]) -> object:
        """The list in the one field, or a turn for each of several."""
        field, fields = self.options.text_field, self.options.fields
        if len(fields) > 1 and field not in row:
            turns = {name: value_at(row, name) for name in fields}
            if missing := [name for name, turn in turns.items() if turn is ABSENT]:
                raise FieldError("no_field", no_field(missing[0], row))
            return [*filter(None, turns.values())]
        found = _first(row, _USUAL_FIELDS if self._names_no_field else [field])
        if found is ABSENT:
            raise FieldError("no_field", no_field(field, row))
        return found

    def _pick(self, source: Source, line: int, dialogue: object) -> Row:
        prompt = None
        if isinstance(dialogue, dict):
            prompt, dialogue = dialogue.get("system"), self._turns_in(dialogue)
        if not isinstance(dialogue, list):
            raise FieldError("not_a_dialogue", f"not a list of rounds. {_SHAPE}")
        spoken = [each for each in dialogue if type(each) is str or not _is_system(each)]
        rounds = [[each] if type(each) is str else _utterances(each) for each in spoken]
        if system_turns := len(dialogue) - len(spoken) + bool(prompt):
            source.counts["system_turns"] += system_turns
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
    content = _first(message, ("content", "text", "value"))
    is_call = content is ABSENT and ("tool_calls" in message or "function_call" in message)
    return "" if content is None or is_call else content  # a message may only call a tool


def _is_system(turn: object) -> bool:
    role = _first(turn, ("role", "from")) if isinstance(turn, dict) else None
    return isinstance(role, str) and role.strip().lower() in _SYSTEM_ROLES


def _first(node: dict[str, object], paths: Sequence[str]) -> object:
    """The first value that is there. Parquet gives a row a null for each field that it lacks."""
    found = ABSENT
    for path in paths:
        value = node[path] if path in node else value_at(node, path)
        if value is not ABSENT and (found := value) is not None:
            break
    return found
