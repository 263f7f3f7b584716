"""Texts or id sequences with their labels, from tables, JSON, Parquet, Arrow or two pickles."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from corpusmill.articles import without_surrogates
from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import ABSENT, FieldError, TextFields, Wanted, value_at
from corpusmill.reading.formats.plain_text import PlainText
from corpusmill.reading.formats.tables import Delimited, as_lines, read_cells
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_format import InputFormat, ObjectFormat, formats_by_name
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Article, Source
from corpusmill.rows import Row
from corpusmill.tasks.classify.pickles import is_pickle, load_list, plain

MAX_LABEL_LENGTH = 200

_IDS = re.compile(r" *+(?:[0-9]{1,9}+(?: ++|\Z))*+")
_SEPARATORS = str.maketrans(dict.fromkeys("[]()'\",;\t\r\n\u3000\xa0", " "))
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]\d+)?")
_NO_LABEL = ("", "nan", "NaN")  # what pandas writes for a missing one


class _Pair(NamedTuple):
    first: str
    second: str


class _Pickle(InputFormat):
    """Only this task reads pickles, so --format does not offer them."""

    is_binary, has_fields = True, False

    def read(self, source: Source) -> Iterator[Article | Reject]:
        raise InputError(f"{source.path}: a pickle holds labelled rows, and no articles.")


@dataclass(frozen=True)
class LabelledReader(Reader):
    noun: ClassVar[str] = "rows"
    label_field: str
    pair_field: str | None  # with the second text of a pair
    has_vocabulary: bool  # without one, all rows must be ids
    label_files: Mapping[str, InputFile]  # by the pickle of texts that each goes with

    def format_of(self, path: str) -> InputFormat:
        if is_pickle(path) and self.pair_field:
            raise InputError(f"{path}: a pickle has no fields. Leave --text_pair_field out.")
        if is_pickle(path):
            return _Pickle("pickle")
        kind = super().format_of(path)
        if isinstance(kind, PlainText):  # tables are often saved as .txt
            return formats_by_name()["tsv"]
        if not isinstance(kind, ObjectFormat | Delimited):
            raise InputError(f"{path}: {kind.name} has no labels. Pass a table or JSON lines.")
        return kind

    def read(self, source: Source) -> Iterator[Row | Reject]:
        kind = self.format_of(source.path)
        fields = [*self.options.fields, *filter(None, [self.pair_field])]
        if isinstance(kind, ObjectFormat):
            wanted = Wanted(fields, [self.label_field])
            return kind.read_objects(source, partial(self._pick, source), wanted)
        if isinstance(kind, Delimited):
            return read_cells(source, partial(self._pick_cells, source), fields, self.label_field)
        return self._unpickle(source)

    def _pick_cells(self, source: Source, line: int, cells: list[str], row: object) -> Row | Reject:
        *texts, label = cells
        is_pair = self.pair_field is not None
        text = _Pair(as_lines(texts[:-1]), texts[-1]) if is_pair else as_lines(texts)
        return self._checked(source, line, text, label, row)

    def _checked(
        self, source: Source, line: int, content: object, label: object, row: object
    ) -> Row | Reject:
        try:
            return self._row(source, line, content, label, row)
        except FieldError as error:
            excerpt = content if isinstance(content, str) else ""
            return source.reject(line, error.reason, str(error), excerpt)

    def _unpickle(self, source: Source) -> Iterator[Row | Reject]:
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
                yield self._checked(source, number, text, label, None)

    def _pick(self, source: Source, line: int, value: object) -> Row:
        content = value_at(value, self.options.text_field)
        if self.pair_field:
            content = _Pair(source.fields.text(value), _second_text(value, self.pair_field))
        elif not (isinstance(content, list) and content and _is_number(content[0])):
            content = source.fields.text(value)
        return self._row(source, line, content, value_at(value, self.label_field), value)

    def _row(self, source: Source, line: int, content: object, label: object, row: object) -> Row:
        fields = source.values_in(row)
        if isinstance(content, _Pair):
            pair = content if any(map(str.strip, content)) else ()
            return Row(source.path, line, pair, class_of(label), fields)
        if not isinstance(content, str | list):
            raise FieldError("not_text", "neither text nor a list of ids. Mend or remove it.")
        is_ids = isinstance(content, list) or not self.has_vocabulary
        text = self._ids(content) if is_ids else str(content)
        texts = [text] if text and not text.isspace() else []
        return Row(source.path, line, texts, class_of(label), fields, is_ids)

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
