"""Sogou Labs' news. A `<doc>` has a line for each field. Nothing is escaped, so it is no XML."""

import re
from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.reading.formats.tables import as_lines
from corpusmill.reading.formats.text_shapes import SOGOU
from corpusmill.reading.formats.wikiextractor import read_docs
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source

_FIELD = re.compile(r"^[ \t]*<(url|docno|contenttitle|content)>", re.MULTILINE)
_PARAGRAPH_END = "\ue40c"  # a private character, which stands for a line break in these files


class Sogou(InputFormat):
    opening = SOGOU

    def read(self, source: Source) -> Iterator[Article | Reject]:
        """`text` is the title and the content."""

        def pick(line: int, _opening: bytes, text: str) -> Article | Reject:
            _, *parts = _FIELD.split(text.replace(_PARAGRAPH_END, "\n"))
            row = {
                name: value.strip().removesuffix(f"</{name}>").strip()
                for name, value in zip(parts[::2], parts[1::2], strict=True)
            }
            if "content" in row:
                row["text"] = as_lines([row.get("contenttitle", ""), row["content"]])
            return source.picked(source.pick_article, line, row, text)

        return read_docs(source, pick)
