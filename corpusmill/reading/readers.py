"""What turns a file into a task's rows, and says where it may be cut between work units."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from corpusmill import extras
from corpusmill.articles import Articles
from corpusmill.batch import Reject
from corpusmill.errors import UsageError, warn
from corpusmill.reading.chunks import CHUNK_BYTES, compression_of
from corpusmill.reading.formats.json_lines import Json
from corpusmill.reading.formats.tables import Delimited
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_format import InputFormat, format_of
from corpusmill.reading.options import InputOptions
from corpusmill.reading.pages import main_texts
from corpusmill.reading.source import Article, Slice, Source
from corpusmill.rows import Row
from corpusmill.storage import BLOCK_BYTES


@dataclass(frozen=True)
class Reader(ABC):
    """Each task has a subclass. `read` gives rejects, and either articles or rows."""

    noun: ClassVar[str] = "articles"
    options: InputOptions
    _: KW_ONLY
    other_fields: tuple[str, ...] = ()  # to read along with the text
    separator: str = "\n"  # between the strings of a list
    copies_fields: bool = False  # to the output, so that even a huge number must stay exact

    def format_of(self, path: str) -> InputFormat:
        return format_of(path, self.options)

    def check_formats(self, files: Sequence[InputFile]) -> None:
        """Refuse archives, and flags that would do nothing, before any work starts."""
        options, formats = self.options, {self.format_of(file.path) for file in files}
        if options.rows_field and not any(isinstance(each, Json) for each in formats):
            raise UsageError(f"--rows_field is for JSON, and {files[0].path} is not. Leave it out.")
        if options.html_field is not None and not isinstance(self, ArticleReader):
            raise UsageError("--html_field is for articles. Leave it out, or build text first.")
        if any(each.holds_pages for each in formats):
            if options.html_field is not None:
                raise UsageError("--html_field is for rows, not for pages in files. Leave it out.")
            extras.require("resiliparse", "Reading pages")
        has_table = any(isinstance(each, Delimited) for each in formats)
        if (options.columns or options.delimiter) and not has_table:
            warn(
                "--columns and --delimiter do nothing, since no file is named as a table. If "
                f"{files[0].path} is one, pass --format csv."
            )

    def reads_pages(self, files: Sequence[InputFile]) -> bool:
        is_in_field = self.options.html_field is not None
        return is_in_field or any(self.format_of(file.path).holds_pages for file in files)

    @contextmanager
    def open(
        self, part: Slice, *, number: int = 0, peek: bool = False, content: bytes | None = None
    ) -> Iterator[Source]:
        """With `peek`, little will be read, so little is fetched ahead from a store.

        `content` is the whole file, if it has been fetched already.
        """
        block_bytes = CHUNK_BYTES if peek else BLOCK_BYTES
        with part.file.open(block_bytes) if content is None else io.BytesIO(content) as raw:
            yield Source(
                part,
                raw,
                number,
                self.options,
                self.other_fields,
                self.separator,
                self.copies_fields,
            )

    @abstractmethod
    def read(self, source: Source) -> Iterator[Article | Row | Reject]: ...

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        """The same for the batcher alone, by a faster way that may take longer to get ready."""
        return self.read(source)

    def read_small_files(self, parts: Sequence[Slice], first: int) -> Articles | None:
        """All that is in some small files, for the batcher. None has them read one by one."""
        return None

    def cut_points(self, file: InputFile, grain: int) -> Sequence[int]:
        """Offsets in a file where a unit may begin. See `InputFormat.cut_points`."""
        with self.open(Slice.whole(file), peek=True) as source:
            if compression_of(file.path):
                return []
            return self.format_of(file.path).cut_points(source, grain)


@dataclass(frozen=True)
class ArticleReader(Reader):
    keep_empty: bool = False  # so that an empty article takes one of the places in its group
    large_batches: bool = False  # which are faster, for a job whose shards are the same with any

    def read(self, source: Source) -> Iterator[Article | Reject]:
        articles = self.format_of(source.path).read(source)
        return main_texts(source, articles) if self.options.html_field else articles

    def read_in_bulk(self, source: Source) -> Iterator[Any]:
        if self.options.html_field:
            return self.read(source)
        return self.format_of(source.path).read_in_bulk(source)

    def read_small_files(self, parts: Sequence[Slice], first: int) -> Articles | None:
        if self.other_fields or self.options.html_field or len(parts) < 2:
            return None
        only, *others = {self.format_of(part.file.path) for part in parts}
        return None if others else only.read_small_files(parts, self.options, first)
