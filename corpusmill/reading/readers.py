"""What turns a file into a task's rows, and says where it may be cut between work units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from etils import epy

from corpusmill.articles import Articles
from corpusmill.batch import Batch, Reject
from corpusmill.errors import UsageError, warn
from corpusmill.reading.batchers import Article, Batcher, RowBatcher
from corpusmill.reading.encoding import has_byte_newlines
from corpusmill.reading.fields import Item, Pick
from corpusmill.reading.file_types import COLUMNAR, TABLES, compression_of, format_of
from corpusmill.reading.formats.json_lines import (
    has_one_article_a_line,
    read_json,
    read_json_in_bulk,
)
from corpusmill.reading.formats.plain_text import read_plain_text
from corpusmill.reading.formats.small_files import read_small_files
from corpusmill.reading.formats.sogou import read_sogou
from corpusmill.reading.formats.tables import read_table
from corpusmill.reading.formats.wikiextractor import read_wikiextractor
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.options import Format, InputOptions
from corpusmill.reading.source import Slice, Source
from corpusmill.rows import Row

with epy.lazy_imports():  # their libraries take a while to import
    from corpusmill.reading.formats import arrow, columnar, parquet, wet


def columnar_format(source: Source) -> ModuleType:
    return arrow if format_of(source.path, source.options) == "arrow" else parquet


def read_columns(
    source: Source, pick: Pick[Item], required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Item | Reject]:
    """From Parquet or Arrow. `pick` is shown the columns of these fields, and no others."""
    batches = columnar_format(source).read_batches(source, columnar.Wanted(required, optional))
    return columnar.read_rows(source, batches, pick)


def _read_columns_in_bulk(source: Source) -> Iterator[Articles | Article | Reject]:
    if source.other_fields:
        return _read_text_columns(source)
    batches = columnar_format(source).read_batches(source, columnar.Wanted(source.options.fields))
    return columnar.read_rows_in_bulk(source, batches)


def _read_text_columns(source: Source) -> Iterator[Article | Reject]:
    return read_columns(source, source.pick_article, source.options.fields, source.other_fields)


_READERS: dict[Format, Callable[[Source], Iterator[Article | Reject]]] = {
    "jsonl": read_json,
    "json": read_json,
    "text": read_plain_text,
    "wikiextractor": read_wikiextractor,
    "sogou": read_sogou,
    "csv": read_table,
    "tsv": read_table,
    "parquet": _read_text_columns,
    "arrow": _read_text_columns,
    "wet": lambda source: wet.read_wet(source),
}
_BULK_READERS: dict[Format, Callable[[Source], Iterator[Articles | Article | Reject]]] = {
    **_READERS,
    "jsonl": read_json_in_bulk,
    "parquet": _read_columns_in_bulk,
    "arrow": _read_columns_in_bulk,
}


def read_articles(source: Source) -> Iterator[Article | Reject]:
    return _READERS[format_of(source.path, source.options)](source)


@dataclass(frozen=True)
class Reader(ABC):
    """Each task has a subclass. `read` gives rejects, and what the task's `batcher` takes."""

    noun: ClassVar[str] = "articles"
    options: InputOptions

    def format_of(self, path: str) -> str:
        return format_of(path, self.options)

    def check_formats(self, files: Sequence[InputFile]) -> None:
        """Refuse archives, and flags that would do nothing, before any work starts."""
        options, formats = self.options, {self.format_of(file.path) for file in files}
        if options.rows_field and formats.isdisjoint(["json", "jsonl"]):
            raise UsageError(f"--rows_field is for JSON, and {files[0].path} is not. Leave it out.")
        if (options.columns or options.delimiter) and formats.isdisjoint(TABLES):
            warn(
                "--columns and --delimiter do nothing, since no file is named as a table. If "
                f"{files[0].path} is one, pass --format csv."
            )

    @abstractmethod
    def read(self, source: Source) -> Iterator[Article | Row | Reject]: ...

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        """The same for the batcher alone, by a faster way that may take longer to get ready."""
        return self.read(source)

    def read_small_files(self, parts: Sequence[Slice], first: int) -> Any:
        """All that is in some small files, for the batcher. None has them read one by one."""
        return None

    def batcher(self, unit: Batch[None]) -> Any:
        return RowBatcher(unit)

    def has_one_value_a_line(self, source: Source) -> bool:
        return has_one_article_a_line(source)

    def cut_points(self, source: Source, grain: int) -> Sequence[int]:
        """Offsets in a file where a unit may begin. For lines, any will do: one every `grain`."""
        options, size = self.options, source.part.file.size
        name = self.format_of(source.path)
        if compression_of(source.path):
            return []
        if name in COLUMNAR:
            return [at for at in columnar_format(source).cut_points(source) if 0 < at < size]
        by_line = (name == "text" and options.text_unit == "line") or (
            name == "jsonl" and self.has_one_value_a_line(source)
        )
        by_line = by_line and has_byte_newlines(options.codec)
        return range(grain, size - grain, grain) if by_line else []


@dataclass(frozen=True)
class ArticleReader(Reader):
    keep_empty: bool = False  # so that an empty article takes one of the places in its group
    separator: str = "\n"  # between the strings of a list
    other_fields: tuple[str, ...] = ()  # to read along with the text
    copies_fields: bool = False  # to the output, so that even a huge number must stay exact

    def read(self, source: Source) -> Iterator[Article | Reject]:
        self._prepare(source)
        return read_articles(source)

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        self._prepare(source)
        return _BULK_READERS[format_of(source.path, self.options)](source)

    def read_small_files(self, parts: Sequence[Slice], first: int) -> Any:
        return None if self.other_fields else read_small_files(parts, self.options, first)

    def batcher(self, unit: Batch[None]) -> Batcher:
        return Batcher(unit, keep_empty=self.keep_empty, fields=self.other_fields)

    def _prepare(self, source: Source) -> None:
        source.fields.separator = self.separator
        source.other_fields, source.copies_fields = self.other_fields, self.copies_fields
