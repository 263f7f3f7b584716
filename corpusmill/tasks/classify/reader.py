"""Texts or id sequences with their labels, from tables, JSON, Parquet, Arrow or two pickles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from corpusmill.articles import without_surrogates
from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import ABSENT, FieldError, TextFields, value_at
from corpusmill.reading.file_types import COLUMNAR
from corpusmill.reading.formats.json_lines import read_values
from corpusmill.reading.formats.tables import as_lines, read_cells
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.readers import Reader, read_columns
from corpusmill.reading.source import Source
from corpusmill.rows import Row
from corpusmill.tasks.classify.pickles import is_pickle, load_list, plain

MAX_LABEL_LENGTH = 200

_IDS = re.compile(r" *+(?:[0-9]{1,9}+(?: ++|\Z))*+")
_SEPARATORS = str.maketrans(dict.fromkeys("[]()'\",;\t\r\n\u3000\xa0", " "))
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]\d+)?")
_NO_LABEL = ("", "nan", "NaN")  # what pandas writes for a missing one


class Labelled(NamedTuple):
    label: int | str | None
    is_ids: bool  # and so the row's text is numbers, each with a space after it


class _Pair(NamedTuple):
    first: str
    second: str


@dataclass(frozen=True)
class LabelledReader(Reader):
    noun: ClassVar[str] = "rows"
    label_field: str
    pair_field: str | None  # with the second text of a pair
    has_vocabulary: bool  # without one, all rows must be ids
    label_files: Mapping[str, InputFile]  # by the pickle of texts that each goes with

    def format_of(self, path: str) -> str:
        if is_pickle(path) and self.pair_field:
            raise InputError(f"{path}: a pickle has no fields. Leave --text_pair_field out.")
        if is_pickle(path):
            return "pickle"
        name = super().format_of(path)
        if name in ("wikiextractor", "wet"):
            raise InputError(f"{path}: {name} has no labels. Pass a table or JSON lines.")
        return "tsv" if name == "text" else name  # they are often saved as .txt

    def read(self, source: Source) -> Iterator[Row | Reject]:
        name, pick = self.format_of(source.path), partial(self._pick, source)
        fields = [*self.options.fields, *filter(None, [self.pair_field])]
        if name in COLUMNAR:
            return read_columns(source, pick, fields, [self.label_field])
        if name in ("jsonl", "json"):
            return read_values(source, pick, by_line=self.has_one_value_a_line(source))
        if name == "pickle":
            return self._checked(source, self._unpickle(source))
        return self._checked(source, self._cells(source, fields))

    def _cells(
        self, source: Source, fields: Sequence[str]
    ) -> Iterator[tuple[int, object, object] | Reject]:
        for row in read_cells(source, fields, self.label_field):
            if isinstance(row, Reject):
                yield row
            else:
                line, cells, label = row
                is_pair = self.pair_field is not None
                text = _Pair(as_lines(cells[:-1]), cells[-1]) if is_pair else as_lines(cells)
                yield line, text, label

    def _checked(
        self, source: Source, rows: Iterator[tuple[int, object, object] | Reject]
    ) -> Iterator[Row | Reject]:
        for row in rows:
            if isinstance(row, Reject):
                yield row
                continue
            try:
                yield self._row(source, *row)
            except FieldError as error:
                excerpt = row[1] if isinstance(row[1], str) else ""
                yield source.reject(row[0], error.reason, str(error), excerpt)

    def _unpickle(self, source: Source) -> Iterator[tuple[int, object, object] | Reject]:
        texts, partner = load_list(source.part.file), self.label_files.get(source.path)
        labels = load_list(partner) if partner else [None] * len(texts)
        if partner and len(labels) != len(texts):
            raise InputError(
                f"{partner.path}: {len(labels):,} labels for the {len(texts):,} rows of "
                f"{source.path}. Pass the two pickles that belong together."
            )
        for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1):
            text = plain(text)
            if isinstance(text, str | list) and len(text) > self.options.max_article_bytes:
                yield source.too_long(number)
            else:
                yield number, text, label

    def _pick(self, source: Source, line: int, value: object) -> Row:
        content = value_at(value, self.options.text_field)
        if self.pair_field:
            content = _Pair(source.fields.text(value), _second_text(value, self.pair_field))
        elif not (isinstance(content, list) and content and _is_number(content[0])):
            content = source.fields.text(value)
        return self._row(source, line, content, value_at(value, self.label_field))

    def _row(self, source: Source, line: int, content: object, label: object) -> Row:
        if isinstance(content, _Pair):
            pair = content if any(map(str.strip, content)) else ()
            return Row(source.path, line, pair, Labelled(class_of(label), is_ids=False))
        if not isinstance(content, str | list):
            raise FieldError("not_text", "neither text nor a list of ids. Mend or remove it.")
        is_ids = isinstance(content, list) or not self.has_vocabulary
        text = self._ids(content) if is_ids else str(content)
        texts = [text] if text and not text.isspace() else []
        return Row(source.path, line, texts, Labelled(class_of(label), is_ids))

    def _ids(self, content: str | list[object]) -> str:
        if isinstance(content, str):
            text = content.translate(_SEPARATORS) + " "
        elif set(map(type, content)) <= {int, str, float}:
            text = (" ".join(map(str, content)) + " ").replace(".0 ", " ")
        else:
            text = "?"
        if not _IDS.fullmatch(text):
            advice = "Mend it." if self.has_vocabulary else "Pass --vocab if it is text."
            raise FieldError("not_ids", f"not a sequence of ids from 0 to 999,999,999. {advice}")
        return text


def _second_text(row: object, field: str) -> str:
    try:
        return TextFields([field]).text(row)
    except FieldError as error:
        message = str(error).replace("--text_field", "--text_pair_field")
        raise FieldError(error.reason, message) from None


def _is_number(item: object) -> bool:
    return isinstance(item, int | float) or (isinstance(item, str) and item.strip().isdecimal())


def class_of(label: object) -> int | str | None:
    """A whole number, a name, or None for a row that has no label.

    >>> [class_of(label) for label in (" 3", 3.0, "3.00e+00", "sport ", True, "", None)]
    [3, 3, 3, 'sport', 'true', None, None]
    """
    if label is None or label is ABSENT:
        return None
    if not isinstance(label, str | int | float) or len(name := str(label)) > MAX_LABEL_LENGTH:
        raise FieldError("bad_label", "the label is not one number or name. Check --label_field.")
    name = without_surrogates(name.lower() if isinstance(label, bool) else name.strip())
    if _NUMBER.fullmatch(name) and float(name).is_integer() and abs(float(name)) < 1e9:
        return int(float(name))
    return None if name in _NO_LABEL else name
