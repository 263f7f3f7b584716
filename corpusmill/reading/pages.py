"""A page to its main text, or to a reject. The formats of pages and --html_field share this."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from etils import epy

from corpusmill.batch import Reject
from corpusmill.reading.fields import NoFieldError
from corpusmill.reading.source import TOO_LONG, Article, Source
from corpusmill.sizes import MB

with epy.lazy_imports():
    from corpusmill.pages import charsets, main_text, markup

_MAX_PAGE_BYTES = 10 * MB  # twice what Common Crawl keeps of one
_GLANCE = 1024


def page_limit(source: Source) -> int:
    return min(source.options.max_article_bytes, _MAX_PAGE_BYTES)


def text_of_page(
    source: Source, line: int, page: bytes | str, charset: str | None = None
) -> str | Reject:
    """Of a longer page than the limit, one byte more is enough."""
    data: bytes | None = page.encode(errors="ignore") if isinstance(page, str) else page
    if len(data or b"") > page_limit(source):
        if page_limit(source) < _MAX_PAGE_BYTES:
            return source.too_long(line)
        return source.reject(
            line, TOO_LONG, f"a page of over {_MAX_PAGE_BYTES // MB} MB. Split it."
        )
    if isinstance(page, bytes):
        given = source.options.codec
        data = charsets.as_utf8(page, charset if given == "utf-8" else given)
    if data is None or b"\0\0" in data[:_GLANCE]:
        message = "a page that is not text in any charset. Fetch it again, or remove it."
        return source.reject(line, "encoding", message)
    try:
        return main_text.main_text(data)
    except markup.TooDeepError:
        message = f"a page whose tags nest over {markup.MAX_DEPTH:,} deep. Mend it, or remove it."
        return source.reject(line, "too_deep", message)
    except ValueError:
        message = "a page with an entity of thousands of digits. Mend it, or remove it."
        return source.reject(line, "broken_page", message)


def main_texts(source: Source, rows: Iterable[Article | Reject]) -> Iterator[Article | Reject]:
    """For --html_field, which is read as the text's field is, and must be named in its place."""
    flags = "--text_field", "--html_field"
    try:
        for row in rows:
            if isinstance(row, Reject):
                yield replace(row, message=row.message.replace(*flags))
            else:
                text = text_of_page(source, row.line, row.text)
                yield row._replace(text=text) if isinstance(text, str) else text
    except NoFieldError as error:
        raise NoFieldError(str(error).replace(*flags)) from None
