"""The flags that say how input files are read."""

import codecs
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from corpusmill.errors import UsageError
from corpusmill.flags import Checked, flag
from corpusmill.reading.formats import FORMATS
from corpusmill.sizes import MB

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[*FORMATS]
TextUnit = Literal["line", "paragraph", "file"]
MAX_ARTICLE_MB = 1000
# What people mean by a name, where Python's codec of that name is narrower.
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "utf-8-sig": "utf-8"}
_DELIMITER_NAMES = {
    "tab": "\t",
    r"\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


@dataclass(frozen=True, kw_only=True)
class InputOptions(Checked):
    """How input files are read."""

    format: Format | None = flag(None, "format of all input files (default: by extension)")
    text_field: str = flag("text", "fields with the text, such as title,content or meta.body")
    html_field: str | None = flag(None, "field with a page's HTML, whose main text is read")
    text_unit: TextUnit = flag("line", "what makes one article in plain text")
    encoding: str = flag("utf-8", "encoding of the input; gbk is read as GB18030")
    max_article_mb: float = flag(
        64.0, "larger articles are rejected", within=(0.0001, MAX_ARTICLE_MB)
    )
    rows_field: str | None = flag(None, "where in a JSON object its array of rows is: data.train")
    columns: str | None = flag(None, "names for a table that has no header, such as text,label")
    delimiter: str | None = flag(None, "what separates a table's cells, such as ';' or tab")

    def check(self) -> None:
        if self.html_field is not None and self.text_field != InputOptions.text_field:
            raise UsageError("--html_field takes the place of --text_field. Leave one out.")
        if not all(self.fields):
            raise UsageError(f"--text_field has an empty name: {self.text_field!r}")
        if self.rows_field is not None and not self.rows_field.strip():
            raise UsageError("--rows_field is empty. Name the array, as in --rows_field data.")
        if self.delimiter is not None and (not self.delimiter or {*self.delimiter} & {*'"\r\n'}):
            raise UsageError(
                f"--delimiter must not be empty, a quote or a line end, got {self.delimiter!r}"
            )
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise UsageError(
                f"--encoding must name a text encoding, such as utf-8 or gbk, got {self.encoding!r}"
            ) from None

    @property
    def fields(self) -> list[str]:
        return [name.strip() for name in (self.html_field or self.text_field).split(",")]

    @property
    def column_names(self) -> list[str]:
        return [name.strip() for name in self.columns.split(",")] if self.columns else []

    @property
    def cell_separator(self) -> str | None:
        return self.delimiter and _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)

    @cached_property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding).name
        return _SUPERSETS.get(name, name)

    @property
    def max_article_bytes(self) -> int:
        return int(self.max_article_mb * MB)
