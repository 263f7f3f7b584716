"""Conversations, from JSON, tables, Parquet and Arrow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import FieldError, Wanted
from corpusmill.reading.formats.json_lines import JsonLines
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.tables import Delimited, read_cells
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Source
from corpusmill.rows import Row
from corpusmill.tasks.chat.shapes import COLUMNS, LISTS, conversation_in
from corpusmill.tasks.dialogue.reader import DialogueLines

# A cell of a table's header that names the conversation's column.
_TELLING_COLUMN = re.compile(
    rf"""(?im)(?:^|[,;|\t])[ "\ufeff]*({"|".join(LISTS)}|output)[ "]*(?:[,;|\t\r]|$)"""
)


@dataclass(frozen=True)
class ChatReader(Reader):
    """A row's value is its conversation, and its texts as they were read."""

    noun: ClassVar[str] = "conversations"

    def format_of(self, path: str) -> ObjectFormat | Delimited:
        kind = super().format_of(path)
        if isinstance(kind, JsonLines | PlainText):  # they are often saved as .txt
            return DialogueLines("jsonl")
        if not isinstance(kind, ObjectFormat | Delimited):
            raise InputError(f"{path}: {kind.name} has no conversations. Save them as JSON lines.")
        return kind

    def read(self, source: Source) -> Iterator[Row | Reject]:
        kind, named = self.format_of(source.path), self.options.text_field
        field = None if named == LISTS[0] else named
        pick = partial(_pick, source, field, kind.is_binary)
        if isinstance(kind, ObjectFormat):
            return kind.read_objects(source, pick, Wanted([field] if field else [], COLUMNS))
        found = _TELLING_COLUMN.search(self.options.columns or source.head.decode(errors="replace"))
        return read_cells(
            source,
            lambda line, _, by_name: source.picked(pick, line, by_name),
            [field or (found[1] if found else named)],
            by_name_too=True,
        )


def _pick(source: Source, field: str | None, has_struct_nulls: bool, line: int, row: object) -> Row:
    try:
        conversation = conversation_in(row, field, has_struct_nulls=has_struct_nulls)
        texts, preamble = conversation.texts()
    except RecursionError:
        raise FieldError("too_deep", "nested about 1,000 levels deep. Flatten it.") from None
    value = conversation, texts
    return Row(source.path, line, texts, value, source.values_in(row), preamble=preamble)
