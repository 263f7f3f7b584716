"""Dialogues: a JSON list of rounds, an object with a list of messages, or a row of a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import ABSENT, FieldError, Wanted, no_field, value_at
from corpusmill.reading.formats.json_lines import JsonLines, parse_item
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.tables import Delimited, read_cells
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Source
from corpusmill.rows import Row

# A first line that ends where no JSON value can.
_SPANS_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*+[\[{]([^\r\n]*[\[{,])?[ \t]*+[\r\n]")
_ONE_NESTED_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*+\[\s*+[\[{][^\r\n]*+\s*+")
_JSON_NAME = re.compile(r"\.json(\.\w+)?$", re.IGNORECASE)
_SHAPE = 'Write it as ["...", "..."], or as {"messages": [{"role": "...", "content": "..."}]}.'

_USUAL_FIELDS = "messages", "conversations", "conversation"  # OpenAI's, ShareGPT's and LMSYS's
_SYSTEM_ROLES = "system", "developer"


class DialogueLines(JsonLines):
    def has_one_value_a_line(self, source: Source) -> bool:
        """A line and a whole file's array both begin with `[`, so the first line must tell."""
        options = source.options
        if source.part.start > 0 or options.rows_field or options.format:
            return not options.rows_field
        is_dumped = _JSON_NAME.search(source.path) and _ONE_NESTED_LINE.fullmatch(source.head)
        return not (is_dumped or _SPANS_LINES.match(source.head))


@dataclass(frozen=True)
class DialogueReader(Reader):
    """A row's texts are its utterances, and its value is their number in each round."""

    noun: ClassVar[str] = "dialogues"
    max_rounds: int

    def format_of(self, path: str) -> ObjectFormat | Delimited:
        kind = super().format_of(path)
        if isinstance(kind, JsonLines | PlainText):  # they are often saved as .txt
            return DialogueLines("jsonl")
        if not isinstance(kind, ObjectFormat | Delimited):
            raise InputError(f"{path}: {kind.name} has no dialogues. {_SHAPE}")
        return kind

    @property
    def _names_no_field(self) -> bool:
        return self.options.text_field == _USUAL_FIELDS[0]

    def read(self, source: Source) -> Iterator[Row | Reject]:
        if isinstance(kind := self.format_of(source.path), Delimited):
            return self._read_table(source)
        wanted = Wanted(self.options.fields, ["system"])
        if self._names_no_field:
            wanted = Wanted([], [*_USUAL_FIELDS, "system"])
        return kind.read_objects(source, partial(self._pick, source, None), wanted)

    def _read_table(self, source: Source) -> Iterator[Row | Reject]:
        """Each cell is a round, unless there is one field: then its cell is a dialogue in JSON."""
        fields, names = self.options.fields, self.options.column_names
        if self._names_no_field and names:
            fields = [name for name in names if name in _USUAL_FIELDS][:1] or names

        def pick(line: int, cells: list[str], by_name: object) -> Row | Reject:
            if len(cells) > 1:
                return self._pick(source, by_name, line, [*filter(None, cells)])
            cell = cells[0].strip() or "[]"
            return parse_item(source, line, cell.encode(), partial(self._pick, source, by_name))

        return read_cells(source, pick, fields)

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

    def _pick(self, source: Source, row: object, line: int, dialogue: object) -> Row:
        """The other fields are those of a table's `row`, or else the dialogue's own."""
        prompt = None
        if isinstance(dialogue, dict):
            row = row or dialogue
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
            return Row(source.path, line, (), None, source.values_in(row))
        if len(kept) < len(rounds):
            source.counts.update(rounds_truncated=len(rounds) - len(kept))
        return Row(source.path, line, texts, [*map(len, kept)], source.values_in(row))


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
