"""A web page in a file of its own."""

from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.pages import page_limit, text_of_page
from corpusmill.reading.source import Article, Source


class Html(InputFormat):
    suffixes = ".html", ".htm", ".xhtml", ".shtml"
    is_binary = holds_pages = True  # each page names its own charset

    def read(self, source: Source) -> Iterator[Article | Reject]:
        """Its `url` is its path from the folder, as a mirror of a site has it."""
        page = bytearray()
        for chunk in source.stored_chunks:
            page += chunk
            if len(page) > page_limit(source):
                break
        fields = {"url": source.part.file.inner_path}
        yield source.article(1, text_of_page(source, 1, bytes(page)), fields)
