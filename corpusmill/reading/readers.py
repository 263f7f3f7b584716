"""What turns a file into a task's rows, and says where it may be cut between work units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from corpusmill.batch import Batch, Reject
from corpusmill.reading.batches import Batcher
from corpusmill.reading.encoding import has_byte_newlines
from corpusmill.reading.formats import compression_of, format_of
from corpusmill.reading.json_lines import has_one_article_a_line, read_json, read_json_in_bulk
from corpusmill.reading.plain_text import read_plain_text
from corpusmill.reading.rows import Row, RowBatcher
from corpusmill.reading.source import Slice, Source
from corpusmill.reading.tables import read_table
from corpusmill.reading.together import read_together
from corpusmill.reading.wikiextractor import read_wikiextractor
from corpusmill.settings import Format, InputOptions


def _read_parquet(source: Source) -> Iterator[str | Reject]:
    from corpusmill.reading.parquet import read_parquet  # importing Arrow takes a while

    return read_parquet(source)


_READERS: dict[Format, Callable[[Source], Iterator[str | Reject]]] = {
    "jsonl": read_json,
    "json": read_json,
    "text": read_plain_text,
    "wikiextractor": read_wikiextractor,
    "csv": read_table,
    "tsv": read_table,
    "parquet": _read_parquet,
}


def read_articles(source: Source) -> Iterator[str | Reject]:
    return _READERS[format_of(source.path, source.options.format)](source)


@dataclass(frozen=True)
class Reader(ABC):
    """Each task has a subclass. `read` gives rejects, and what the task's `batcher` takes."""

    noun: ClassVar[str] = "articles"
    options: InputOptions

    def format_of(self, path: str) -> str:
        return format_of(path, self.options.format)

    @abstractmethod
    def read(self, source: Source) -> Iterator[str | Row | Reject]: ...

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        """The same for the batcher alone, by a faster way that may take longer to get ready."""
        return self.read(source)

    def read_together(self, parts: Sequence[Slice]) -> Any:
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
        if name == "parquet":
            from corpusmill.reading.parquet import row_group_starts

            return [start for start in row_group_starts(source)[1:] if 0 < start < size]
        by_line = (name == "text" and options.text_unit == "line") or (
            name == "jsonl" and self.has_one_value_a_line(source)
        )
        by_line = by_line and has_byte_newlines(options.codec)
        return range(grain, size - grain, grain) if by_line else []


@dataclass(frozen=True)
class ArticleReader(Reader):
    keep_empty: bool = False  # so that an empty article takes one of the places in its group
    separator: str = "\n"  # between the strings of a list

    def read(self, source: Source) -> Iterator[str | Reject]:
        source.fields.separator = self.separator
        return read_articles(source)

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        source.fields.separator = self.separator
        read = _READERS[format_of(source.path, self.options.format)]
        return read_json_in_bulk(source) if read is read_json else read(source)

    def read_together(self, parts: Sequence[Slice]) -> Any:
        return read_together(parts, self.options)

    def batcher(self, unit: Batch[None]) -> Batcher:
        return Batcher(unit, keep_empty=self.keep_empty)
